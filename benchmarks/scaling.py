"""How does retrieval fare as shards outnumber cores, and when would the coordinator be the limit?"""

from functools import partial

import psutil
from common import (
    arguments,
    best_of_three,
    fresh_index,
    megabytes,
    prepare,
    print_table,
    read_queries,
    warm_ray,
)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--shards", type=int, nargs="+", default=[1, 2, 8, 32])
    args = parser.parse_args()
    corpus, query_sets = prepare(args)
    queries, rows, sizes = read_queries(*next(iter(query_sets.values()))), [], []
    with warm_ray(args.work):
        for shards in args.shards:
            with fresh_index(args.work / "scaling", corpus, lean=True, shards=shards) as index:
                actors = [psutil.Process(replica.pid) for replica in index.status()]
                for k in 10, 1000:
                    search = partial(index.search_batch, queries, k)
                    search()
                    before = cpu_seconds([psutil.Process()]), cpu_seconds(actors)
                    took = min(best_of_three(search) for _ in range(2))
                    ours, theirs = (
                        cpu_seconds([psutil.Process()]) - before[0],
                        cpu_seconds(actors) - before[1],
                    )
                    share = ours / (ours + theirs)
                    # A coordinator that is held to one core is saturated when the job has 1 / share.
                    rows.append(
                        [
                            shards,
                            k,
                            f"{len(queries) / took:,.0f}",
                            f"{share:.0%}",
                            f"{1 / share:.0f}",
                        ]
                    )
                private = (
                    sum(m.rss - m.shared for m in (actor.memory_info() for actor in actors)) / 1e6
                )
                sizes.append([shards, f"{megabytes(args.work / 'scaling'):.0f}", f"{private:,.0f}"])
    headers = [
        "shards",
        "k",
        "queries a second",
        "coordinator's share of the CPU",
        "cores that one can feed",
    ]
    print_table("Retrieval by shard count", headers, rows)
    print_table("Size by shard count", ["shards", "MB on disk", "MB private to the actors"], sizes)


if __name__ == "__main__":
    main()
