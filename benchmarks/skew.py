"""How long do 12 virtual layouts take, against building and searching 3 real ones?"""

import shutil
import time
from pathlib import Path

from common import CORES, arguments, prepare, print_table, read_queries, seconds

from shardrank.cluster import Index, skew

QUERIES, K = 1000, 10
SHARDS, ROUTES = (2, 8, 64, 512), ("hash", "range", "topic")
REAL = (("hash", 2), ("range", 2), ("hash", 8))  # The cheapest three: each real shard is an actor.


def build_and_search(
    folder: Path, corpus: Path, queries: list[str], route: str, shards: int
) -> None:
    with Index.build(folder, corpus, route=route, shards=shards, lean=True, quiet=True) as index:
        index.search_batch(queries, K, stats="local")


def main() -> None:
    args = arguments(__doc__).parse_args()
    corpus, query_sets = prepare(args)
    folder = args.work / f"{corpus.stem}-skew"
    shutil.rmtree(folder, ignore_errors=True)
    rows = []
    # This index keeps Ray up for both sides.
    with Index.build(folder / "index", corpus, shards=CORES, lean=True, quiet=True) as index:
        skew(index, read_queries(next(iter(query_sets.values()))[0], 10))  # Compiles its kernels.
        for name, (path, limit) in query_sets.items():
            queries, started = read_queries(path, min(limit, QUERIES)), time.perf_counter()
            study = skew(index, queries, k=K, shards=SHARDS, route=ROUTES, repeats=1)
            whole, clustering = time.perf_counter() - started, study.settings["clustering_seconds"]
            real = [
                seconds(
                    build_and_search,
                    folder / f"{name}-{route}-{shards}",
                    corpus,
                    queries,
                    route,
                    shards,
                )
                for route, shards in REAL
            ]
            virtual = whole - clustering
            rows.append([
                f"{len(queries):,} {name}", f"{virtual:.1f}", " + ".join(f"{s:.1f}" for s in real),
                f"{sum(real) / virtual:.2f}x", f"{clustering:.1f}",
            ])  # fmt: skip
    shutil.rmtree(folder)
    headers = ["Queries", "12 virtual layouts", "3 real ones", "Real / virtual", "Topic clustering"]
    print_table(
        f"Seconds for {corpus.stem}, on Ray, k = {K}; real times include starting actors",
        headers,
        rows,
    )


if __name__ == "__main__":
    main()
