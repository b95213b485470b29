"""What the tests of the skew lab share."""

import random

from shardrank.cluster import skew
from shardrank.cluster.skew_lab import folder


def collection(seed, size=150):
    """Documents on five subjects, with ties and empty texts among them, and queries."""
    draw = random.Random(seed)

    def text(subject, length):
        return " ".join(
            f"s{subject}w{draw.randrange(4)}" if draw.random() < 0.7 else f"w{draw.randrange(6)}"
            for _ in range(length)
        )

    numbers, subjects = draw.sample(range(size), size), sorted(draw.choices(range(5), k=size))
    documents = [
        {"id": f"d{n}", "text": text(s, draw.choice([0, 2, 2, 9, 20, 70])), "kind": f"k{s}"}
        for n, s in zip(numbers, subjects, strict=True)
    ]
    queries = {f"q{n}": text(draw.randrange(5), draw.randint(1, 6)) for n in range(20)}
    return documents, queries | {"blank": "", "unseen": "zebra"}


def rows_of(table):
    return list(
        zip(*(table[name].to_pylist() for name in ("query_id", "doc_id", "score")), strict=True)
    )


def virtual_rankings(monkeypatch, tmp_path, index, queries, **options):
    """The study, and the rows of its global run and of each trial's, with scores in full."""
    runs, encode = [], folder.trec_lines
    with monkeypatch.context() as patch:
        patch.setattr(
            folder, "trec_lines", lambda table: runs.append(rows_of(table)) or encode(table)
        )
        patch.setattr(folder.Folder, "finish", lambda *_: None)  # The charts are slow to draw.
        study = skew(
            index, queries, runs=True, output=tmp_path / "runs", **{"repeats": 1} | options
        )
    return study, runs
