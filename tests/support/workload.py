"""A seeded corpus and queries, for comparing one way of running with another."""

import json
import random

QUERIES = [f"w{n} w{n * 7 % 90} w{n * 13 % 400}" for n in range(1, 25)]


def documents(count):
    chance, words = random.Random(count), [f"w{n}" for n in range(500)]
    return [
        {"id": f"d{n}", "text": " ".join(chance.choices(words, k=chance.randint(5, 80)))}
        for n in range(count)
    ]


def write_corpus(path, count):
    """About 230 bytes for each document."""
    path.write_text("".join(json.dumps(record) + "\n" for record in documents(count)))
    return path


def comparable(hits):
    return [(hit.id, hit.score, hit.fields) for hit in hits]


def answers(index):
    found = index.search_many(QUERIES, k=20)
    return len(index), list(map(comparable, found))
