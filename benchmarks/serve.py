"""Load `shardrank serve` and OpenSearch in turn with wrk: single searches, k = 10, stored fields.

wrk, the server and its shards share 2 cores. OpenSearch needs root: see opensearch.sh.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urlencode

import psutil
from common import CORES, HERE, arguments, prepare, print_table, read_queries
from peers import OpenSearch

from shardrank.cluster import Index, ShardrankError

K, CONNECTIONS = 10, 32
MOST_QUERIES = 20_000
# A Ray that was up before the index opened counts as the caller's, and gets no sockets.
ON_THE_CALLERS_RAY = f"""
from shardrank.cluster.cli.main import main
from shardrank.cluster.ray_runtime.private import OwnRay
ray = OwnRay(None, {CORES})
try:
    main()
finally:
    ray.stop()
"""


class Target(NamedTuple):
    url: str
    requests: Path  # A line each: method, path and body, between tabs.


class Load(NamedTuple):
    rate: float
    p50: float
    p99: float
    failed: int


def wrk(target: Target, seconds: int) -> Load:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=30s"]
    command += ["-s", HERE / "serve.lua", target.url, "--", target.requests]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return Load(**json.loads(output.splitlines()[-1]))


@contextmanager
def shardrank_server(
    args: argparse.Namespace, corpus: Path
) -> Iterator[tuple[str, psutil.Process]]:
    folder = args.work / f"{corpus.stem}-shardrank-stored"
    try:
        with Index.open(folder, runtime="threads") as index:
            index.check()
    except ShardrankError:
        shutil.rmtree(folder, ignore_errors=True)
        Index.build(folder, corpus, shards=CORES, no_positions=True).close()
    program = ["-c", ON_THE_CALLERS_RAY] if args.through_ray else ["-m", "shardrank.cluster"]
    command = [sys.executable, *program, "serve", folder, "--port=0", f"--runtime={args.runtime}"]
    environment = {name: text for name, text in os.environ.items() if name != "SHARDRANK_API_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            for line in server.stderr or ():
                print(line, end="", file=sys.stderr)
                if url := re.search(r"http://\S+", line):
                    yield url[0], psutil.Process(server.pid)
                    return
            sys.exit("shardrank serve did not start.")
        finally:
            server.terminate()


def opensearch_index(corpus: Path) -> str:
    """As in peers.py, but with the records stored. It is kept for the next run."""
    name, call = f"serve-{corpus.stem}-{corpus.stat().st_size}".lower(), OpenSearch().call
    if name in call("GET", "/_alias") and call("GET", f"/{name}/_mapping")[name]["mappings"].get(
        "_meta"
    ):
        call("GET", f"/_cluster/health/{name}?wait_for_status=green&timeout=300s")
        return name
    print("Indexing into OpenSearch.", file=sys.stderr)
    call("DELETE", f"/{name}")
    settings = {"number_of_shards": CORES, "number_of_replicas": 0, "refresh_interval": -1}
    copied = {"type": "keyword", "index": False, "doc_values": False, "copy_to": "all"}
    searched = {"type": "text", "analyzer": "english", "index_options": "freqs"}
    mappings = {"dynamic": False, "properties": {"title": copied, "text": copied, "all": searched}}
    call("PUT", f"/{name}", {"settings": settings, "mappings": mappings})
    with corpus.open("rb") as lines:
        while batch := list(map(json.loads, islice(lines, 5000))):
            pairs = (({"index": {"_id": record.pop("_id")}}, record) for record in batch)
            url = f"/{name}/_bulk?filter_path=errors,error"
            call("POST", url, *(line for pair in pairs for line in pair))
    for step in "_refresh", "_forcemerge?max_num_segments=1", "_flush", "_refresh":
        call("POST", f"/{name}/{step}")
    call("PUT", f"/{name}/_mapping", {"_meta": {"complete": True}})
    return name


def shardrank_request(query: str) -> str:
    return f"GET\t/search?{urlencode({'q': query, 'k': K})}\t"


def opensearch_request(name: str, query: str) -> str:
    path = f"/{name}/_search?search_type=dfs_query_then_fetch&request_cache=false"
    body = {"size": K, "track_total_hits": False, "query": {"match": {"all": query}}}
    return f"POST\t{path}\t{json.dumps(body)}"


def compare(targets: dict[str, Target], args: argparse.Namespace) -> list[list[Any]]:
    for target in targets.values():
        wrk(target, args.warm)
    rounds = [[wrk(target, args.seconds) for target in targets.values()] for _ in range(3)]
    runs = dict(zip(targets, zip(*rounds, strict=True), strict=True))
    ours = median(load.rate for load in runs["shardrank"])
    rows = []
    for name, loads in runs.items():
        rates, p50s, p99s, failed = zip(*loads, strict=True)
        spread = f"{median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
        ratio = "" if name == "shardrank" else f"**{ours / median(rates):.2f}x**"
        rows.append(
            [name, spread, f"{median(p50s):.1f}", f"{median(p99s):.1f}", sum(failed), ratio]
        )
    return rows


def watch_memory(server: psutil.Process, target: Target, minutes: float) -> None:
    def private_megabytes(processes: list[psutil.Process]) -> str:
        memory = [process.memory_info() for process in processes]
        return f"{sum(info.rss - info.shared for info in memory) / 1e6:,.0f}"

    rows, started = [], time.monotonic()
    for _ in range(10):
        load = wrk(target, max(1, round(minutes * 6)))
        memory = map(private_megabytes, ([server], server.children(recursive=True)))
        rows.append(
            [f"{time.monotonic() - started:.0f}", *memory, f"{load.rate:,.0f}", load.failed]
        )
    headers = ["seconds", "server, MB", "Ray and the actors, MB", "requests a second", "failed"]
    print_table("Private memory under load", headers, rows)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="for each of three rounds")
    parser.add_argument("--warm", type=int, default=120, help="seconds of load first, for the JVM")
    parser.add_argument("--runtime", choices=["ray", "threads"], default="ray")
    parser.add_argument("--through-ray", action="store_true", help="call actors as on a cluster")
    parser.add_argument("--no-peer", action="store_true", help="leave OpenSearch out")
    parser.add_argument(
        "--memory", type=float, nargs="?", const=10, metavar="MINUTES",
        help="instead, watch shardrank's memory under load, by default for 10 minutes",
    )  # fmt: skip
    args = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("This needs wrk: apt-get install wrk")
    corpus, query_sets = prepare(args)
    with_peer = not (args.no_peer or args.memory)
    if with_peer and not os.environ.get("ISOLATED"):  # The script sets it, and runs us again.
        script = (HERE / "opensearch.sh").resolve()
        os.execv(script, [script, args.work / "opensearch", sys.executable, *sys.argv])
    if not args.queries:
        query_sets.pop("long", None)  # Whole passages are not what people type.

    def target(url: str, name: str, lines: list[str]) -> Target:
        path = args.work / f"serve-{name}.requests"
        path.write_text("\n".join(lines) + "\n")
        return Target(url, path)

    sets = {name: read_queries(path, MOST_QUERIES) for name, (path, _) in query_sets.items()}
    peer_index = opensearch_index(corpus) if with_peer else None
    with shardrank_server(args, corpus) as (url, server):
        if args.memory:
            lines = [shardrank_request(query) for queries in sets.values() for query in queries]
            watch_memory(server, target(url, "shardrank", lines), args.memory)
            return
        for name, queries in sets.items():
            targets = {"shardrank": target(url, "shardrank", list(map(shardrank_request, queries)))}
            if peer_index:
                lines = [opensearch_request(peer_index, query) for query in queries]
                targets["OpenSearch"] = target("http://127.0.0.1:9200", "opensearch", lines)
            print_table(
                f"{len(queries):,} {name} queries, {CONNECTIONS} connections; median of 3 rounds",
                ["", "requests a second", "p50, ms", "p99, ms", "failed", "shardrank's speed"],
                compare(targets, args),
            )


if __name__ == "__main__":
    main()
