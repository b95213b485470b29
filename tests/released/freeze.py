"""Freeze small indexes of the current format, with their results: python tests/released/freeze.py

Run it once for each new format. A folder that exists is never written again.
"""

import json
import random
import shutil
from pathlib import Path

from shardrank.cluster import Index
from shardrank.coordinator.commits.manifest import FORMAT_VERSION

WORDS = "tide power wind turbines the of coal barrage lagoon Café 北京市 getUserById".split()
PLAIN = ["tide power", "turbine of coal", "cafe 北京", "user lagoon wind wind"]


def records(rng, numbers):
    def text(most):
        return " ".join(rng.choices(WORDS, range(len(WORDS), 0, -1), k=rng.randint(0, most)))

    return [
        {
            "id": f"{n:03}",
            "title": text(3),
            "text": text(30),
            "year": 2000 + n % 9,
            "tags": ["ab"[n % 2], "é"],
        }
        for n in numbers
    ]


def vectors(rng, numbers):
    return [
        {"id": n, "vector": {word: 3 * rng.random() for word in rng.sample(WORDS, 4)}}
        for n in numbers
    ]


# For each index: its documents, its build options, and searches.
PLANS = {
    "everything": (
        records,
        {"shards": 3, "route": "field:year", "filter_fields": "year,tags"},
        [(query, {}) for query in PLAIN]
        + [
            ('"tide power" title:wind^2 -coal', {"syntax": True}),
            ('+"power of tide"~2 lagoon', {"syntax": True}),
            ("tide wind", {"filter": "year:[2002 TO 2005] AND tags:a"}),
            ("tide wind", {"weights": "title=3", "model": "bm25plus"}),
            ("tide wind", {"combine": "dismax", "stats": "local"}),
            ("coal", {"group_by": "year"}),
        ],
    ),
    "lean": (
        records,
        {"shards": 2, "lean": True, "analyzer": "code", "stopwords": ["of"]},
        [(query, {"model": "lucene"}) for query in PLAIN],
    ),
    "vectors": (
        vectors,
        {"shards": 2, "route": "range", "vectors": True, "max_weight": 3},
        [({"tide": 2, "coal": 0.5}, {"model": "impact"}), ({"wind": 1}, {})],
    ),
}


def freeze(folder, make, options, searches):
    rng = random.Random(folder.name)
    with Index.build(folder, make(rng, range(60)), runtime="threads", **options) as index:
        index.add(make(rng, range(55, 70)))
        index.delete([record["id"] for record in make(rng, (3, 10, 58))])
        results = [
            {
                "query": query,
                "options": given,
                "hits": list(map(vars, index.search(query, 8, **given))),
            }
            for query, given in searches
        ]
        recorded = {"documents": len(index), "searches": results}
    for unneeded in "leases", "scratch":
        shutil.rmtree(folder / unneeded)
    folder.with_suffix(".json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    (home := Path(__file__).with_name(f"format-{FORMAT_VERSION}")).mkdir()
    for name, plan in PLANS.items():
        freeze(home / name, *plan)
