"""Filters beside a slow twin that looks at every value of every document."""

import operator
import random

# What each value is, written out: its number, and its first and last day counted from 2020.
VALUES = {
    "-1": (-1, None),
    "2": (2, None),
    "2.0": (2, None),
    "10": (10, None),
    "2020": (2020, (0, 365)),
    "2021": (2021, (366, 730)),
    "2020-02": (None, (31, 59)),
    "2020-02-01": (None, (31, 31)),
    "2020-02-29": (None, (59, 59)),
    "2021-01-01": (None, (366, 366)),
    "007": (None, None),
    "apple": (None, None),
    "Zebra": (None, None),
    "é": (None, None),
}


def is_within(value, low, high, closed):
    (number, days), given = VALUES[value], [VALUES[b] for b in (low, high) if b != "*"]
    as_numbers, as_dates = (all(bound[kind] is not None for bound in given) for kind in (0, 1))
    if not given or not (as_numbers or as_dates):
        own, spans = value, [(low, low), (high, high)]
    elif as_numbers and number is not None:
        own, spans = number, [(bound[0], bound[0]) for bound in given]
    elif as_dates and days:
        own, spans = days[0], [bound[1] for bound in given]
    else:
        return False
    above = low == "*" or (own >= spans[0][0] if closed[0] else own > spans[0][1])
    return above and (high == "*" or (own <= spans[-1][1] if closed[1] else own < spans[-1][0]))


def random_filter(rng, documents, depth):
    """Its text, and the ids that pass."""
    if depth and rng.random() < 0.6:
        (left, some), (right, others) = (random_filter(rng, documents, depth - 1) for _ in "ab")
        word, combine = rng.choice(
            [("AND", operator.and_), ("OR", operator.or_), ("AND NOT", operator.sub)]
        )
        return f"({left}) {word} ({right})", combine(some, others)
    low, high = rng.choices([*VALUES, "*", "*", "*"], k=2)
    closed = rng.choices([False, True], k=2)
    text = f"v:{'{['[closed[0]]}{low} TO {high}{'}]'[closed[1]]}"
    if rng.random() < 0.3:
        text, high, closed = f"v:{low}", low, [True, True]
    return text, {
        doc_id
        for doc_id, values in documents.items()
        if any(is_within(value, low, high, closed) for value in values)
    }


def test_filters_keep_what_their_twin_keeps_as_documents_go(build):
    rng = random.Random(7)
    documents = {str(n): rng.sample(list(VALUES), rng.choice([0, 1, 1, 3])) for n in range(120)}
    records = [{"id": i, "text": "x " * rng.randint(1, 9), "v": v} for i, v in documents.items()]
    index = build(records, filter_fields="v", shards=2, lean=True)
    for _ in range(3):
        for _ in range(150):
            text, expected = random_filter(rng, documents, 2)
            assert {hit.id for hit in index.search("x", 200, filter=text)} == expected, text
        index.delete(gone := rng.sample(sorted(documents), 8))
        documents = {i: values for i, values in documents.items() if i not in gone}
