"""Queries an index without pause. For each line of input, reports on the time since the last.

Usage: query_stream.py INDEX REFERENCE_INDEX
"""

import dataclasses
import itertools
import json
import select
import sys
import time

from shardrank.cluster import Index
from support import DATA
from support.workload import comparable

lines = (DATA / "scifact/queries.jsonl").read_text().splitlines()[:50]
queries = [json.loads(line)["text"] for line in lines]
with Index.open(sys.argv[2], runtime="threads") as reference:
    expected = [comparable(reference.search(query)) for query in queries]

with Index.open(sys.argv[1], address="auto", replicas=2, quiet=True) as index:
    index.status()
    answered, pause = 0, 0.0
    for query, right in itertools.cycle(zip(queries, expected, strict=True)):
        started = time.monotonic()
        assert comparable(index.search(query)) == right
        answered, pause = answered + 1, max(pause, time.monotonic() - started)
        if select.select([sys.stdin], [], [], 0.01)[0]:
            if not sys.stdin.readline():
                break
            status = [dataclasses.asdict(replica) for replica in index.status()]
            print(json.dumps({"answered": answered, "pause": pause, "status": status}), flush=True)
            answered, pause = 0, 0.0
