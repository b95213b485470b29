"""The scoring rules, written as plainly as possible and sharing no code with the product.

Texts are words between spaces, of which "the" is a stop word.
"""

import math
import random
from collections import Counter

from shardrank.cluster import Bool, Phrase, Term

FIELDS = ("text", "title")
WORDS = [*"abcdefghijkl", "the"]
# How to build an index that analyses as this module does.
ANALYSIS = {"analyzer": "whitespace", "stopwords": ["the"]}


def random_text(rng, longest):
    size = rng.choice([0, 1, 2, 3, 3, 4, rng.randint(0, longest)])
    return " ".join(rng.choices(WORDS, [1 / n for n in range(1, len(WORDS))] + [0.3], k=size))


def random_documents(seed, count, longest=60):
    """Few words and many short texts, so that ties and empty fields are common."""
    rng = random.Random(seed)
    names = rng.sample(
        [f"{prefix}{n}" for prefix in ("", "é", "a/long/shared/prefix/") for n in range(count)],
        count,
    )
    return [
        {
            "id": name,
            "title": random_text(rng, 5),
            "text": random_text(rng, longest),
            "part": rng.choice("xyzw"),
        }
        for name in names
    ]


def random_queries(seed, count):
    rng = random.Random(seed)
    return [
        " ".join(rng.choices([*WORDS, "unseen"], k=rng.choice([1, 2, 3, 9]))) for _ in range(count)
    ]


def one_byte(length):
    if length < 24 + 16:
        return length
    shift = (length - 24).bit_length() - 4
    return 24 + ((length - 24) >> shift << shift)


def placed(text):
    return [(word, place) for place, word in enumerate(text.split()) if word != "the"]


class Naive:
    def __init__(
        self, documents, model="bm25", k1=1.2, b=0.75, delta=None, k3=None, weights=None,
        field_b=None, combine=None, tie_breaker=0.0, min_should_match=0, synonyms=(),
    ):  # fmt: skip
        self.docs = {d["id"]: {name: placed(d.get(name, "")) for name in FIELDS} for d in documents}
        self.model, self.k1, self.b, self.k3, self.combine = model, k1, b, k3, combine
        self.delta = {"bm25plus": 1, "bm25l": 0.5}.get(model) if delta is None else delta
        self.bm25f = bool(weights or field_b) and not combine
        self.weights = dict.fromkeys(FIELDS, 1) | (weights or {})
        self.field_b = dict.fromkeys(FIELDS, b) | (field_b or {})
        self.tie = tie_breaker if combine == "dismax" else 1
        self.min_should_match = min_should_match
        self.synonyms = {group[0]: group for group in synonyms}
        self.lengths, self.df = {}, {}
        for field in None, *FIELDS:
            words = [
                [w for f in FIELDS if field in (None, f) for w, _ in d[f]]
                for d in self.docs.values()
            ]
            self.lengths[field] = dict(zip(self.docs, map(len, words), strict=True))
            self.df[field] = Counter(word for text in words for word in set(text))
        self.filled = {f: sum(map(bool, sizes.values())) for f, sizes in self.lengths.items()}
        self.total = {f: sum(sizes.values()) for f, sizes in self.lengths.items()}

    def scores(self, query):
        """Of every document that matches."""
        node = query if isinstance(query, Bool) else Bool(should=[query])
        found = {doc: self.group(node, doc, self.min_should_match) for doc in self.docs}
        return {doc: score for doc, score in found.items() if score is not None}

    def n(self, field):
        return self.filled[field] if self.model == "lucene" else len(self.docs)

    def idf(self, word, field):
        n, df = self.n(field), self.df[field][word]
        odds = (n - df + 0.5) / (df + 0.5)
        return math.log(
            {"robertson": odds, "atire": n / df, "bm25plus": (n + 1) / df}.get(self.model, 1 + odds)
        )

    def norm(self, doc, field):
        length, b = self.lengths[field][doc], self.field_b[field] if field else self.b
        average = self.total[field] / (self.filled[field] if field else self.n(None))
        return 1 - b + b * (one_byte(length) if self.model == "lucene" else length) / average

    def factor(self, c):
        """Of tf / B."""
        c += self.delta if self.model == "bm25l" else 0
        height = 1 if self.model == "lucene" else self.k1 + 1
        return height * c / (self.k1 + c) + (self.delta if self.model == "bm25plus" else 0)

    def count(self, phrase, slop, words):
        def completes(index, place, spare):
            if index == len(phrase):
                return True
            due = place + phrase[index][1] - phrase[index - 1][1]
            later = (p for w, p in words if w == phrase[index][0] and 0 <= p - due <= spare)
            return any(completes(index + 1, p, spare - (p - due)) for p in later)

        return sum(completes(1, place, slop) for word, place in words if word == phrase[0][0])

    def leaf(self, phrases, slop, field, doc):
        tfs = {f: sum(self.count(p, slop, self.docs[doc][f]) for p in phrases) for f in FIELDS}
        if field:
            c = tfs[field] and tfs[field] / self.norm(doc, field)
        elif self.bm25f:
            c = sum(self.weights[f] * tfs[f] / self.norm(doc, f) for f in FIELDS if tfs[f])
        else:
            c = any(tfs.values()) and sum(tfs.values()) / self.norm(doc, None)
        if not c:
            return None
        seen = [phrase for phrase in phrases if all(self.df[field][word] for word, _ in phrase)]
        return min(sum(self.idf(word, field) for word, _ in p) for p in seen) * self.factor(c)

    def leaves(self, members):
        """Each distinct one, with its weight."""
        found = Counter()
        for node in members:
            words = [] if isinstance(node, Bool) else placed(node.text)
            if isinstance(node, Phrase) and words:
                phrase = tuple((word, place - words[0][1]) for word, place in words)
                found[(phrase,), node.slop * (len(words) > 1), node.field, node.boost] += 1
            for word, _ in words if isinstance(node, Term) else ():
                meanings = tuple(tuple(placed(text)) for text in self.synonyms.get(word, [word]))
                found[meanings, 0, node.field, node.boost] += 1
        k3 = self.k3
        return [
            (leaf[:3], leaf[3] * (q if k3 is None else (k3 + 1) * q / (k3 + q)))
            for leaf, q in found.items()
        ]

    def together(self, leaves, doc):
        """The sum of some leaves, taken field by field under `combine`."""
        sums = []
        for name in FIELDS if self.combine and not leaves[0][0][2] else [None]:
            scale = self.weights[name] if name else 1
            parts = [(self.leaf(p, slop, name or field, doc), w) for (p, slop, field), w in leaves]
            if scale and (matched := [score * w for score, w in parts if score is not None]):
                sums.append(scale * sum(matched))
        return max(sums) + self.tie * (sum(sums) - max(sums)) if sums else None

    def group(self, node, doc, at_least=0):
        def members(nodes, joint=False):
            leaves = self.leaves(nodes)
            bundles = [[leaf] for leaf in leaves if leaf[0][2] or not joint]
            bundles += filter(None, [[leaf for leaf in leaves if not leaf[0][2] and joint]])
            inner = [self.group(member, doc) for member in nodes if isinstance(member, Bool)]
            return inner + [self.together(bundle, doc) for bundle in bundles]

        needed = max(node.min_should_match, min(at_least, len(members(node.should))))
        musts = members(node.must)
        shoulds = [score for score in members(node.should, joint=needed <= 1) if score is not None]
        if None in musts or any(score is not None for score in members(node.must_not)):
            return None
        return node.boost * sum(musts + shoulds) if len(shoulds) >= max(needed, not musts) else None


def assert_agrees(hits, expected, k):
    """The hits are the best k, in order, as far as float64 can tell."""
    pairs = [(hit.id, hit.score) for hit in hits]
    assert pairs == sorted(pairs, key=lambda pair: (-pair[1], pair[0].encode()))
    assert len(pairs) == min(k, len(expected)) == len(dict(pairs))
    for doc, score in pairs:
        assert math.isclose(score, expected[doc], rel_tol=1e-7, abs_tol=1e-7), (
            doc,
            score,
            expected[doc],
        )
    left_out = [score for doc, score in expected.items() if doc not in dict(pairs)]
    assert not left_out or max(left_out) <= pairs[-1][1] + 1e-7 * (1 + abs(pairs[-1][1]))
