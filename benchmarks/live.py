"""What do adds, deletes and reshards cost beside a rebuild, and what do they leave of the speed?"""

import json
import random
from functools import partial

from common import (
    arguments,
    fresh_index,
    prepare,
    print_rows,
    print_table,
    read_queries,
    seconds,
    speeds_in_turn,
    warm_ray,
)


def main() -> None:
    args = arguments(__doc__).parse_args()
    corpus, query_sets = prepare(args)
    rng, lines = random.Random(1), corpus.read_bytes().splitlines()

    def sample(count: int) -> list[dict[str, str]]:
        return [json.loads(line) for line in rng.sample(lines, count)]

    with warm_ray(args.work):
        rebuild = min(
            seconds(lambda: fresh_index(args.work / "still", corpus, lean=True).close())
            for _ in range(2)
        )
        still, live = (
            fresh_index(args.work / name, corpus, lean=True) for name in ("still", "live")
        )
        changes = {
            "add 1,000 new": lambda: partial(
                live.add, [d | {"_id": f"n{rng.random()}"} for d in sample(1000)]
            ),
            "replace 1,000": lambda: partial(live.add, sample(1000)),
            "delete 1,000": lambda: partial(live.delete, [d["_id"] for d in sample(1000)]),
        }
        took = {
            name: sorted(seconds(change()) for _ in range(5))[2] for name, change in changes.items()
        }

        live.delete([d["_id"] for d in sample(len(lines) // 10)])
        for commit in range(100):
            live.add([d | {"_id": f"c{commit}-{d['_id']}"} for d in sample(100)])
        rows = []
        for name, (path, limit) in query_sets.items():
            queries = read_queries(path, limit)
            for k in 10, 1000:
                searches = {
                    index: partial(index.search_batch, queries, k) for index in (still, live)
                }
                before, after = speeds_in_turn(len(queries), searches).values()
                rows.append(
                    [f"{name}, {k}", f"{before:,.0f}", f"{after:,.0f}", f"{after / before:.0%}"]
                )
        title = f"Queries a second with 10% deleted and after 100 commits ({live.stats().segments} segments)"
        print_table(title, ["queries, k", "as built", "changed", "kept"], rows)

        took["compact"] = seconds(live.compact)
        for shards in 8, 2:
            took[f"reshard to {shards}"] = seconds(still.reshard, shards)
        costs = {
            name: f"{value:.2f} s, {value / rebuild:.0%} of a rebuild"
            for name, value in took.items()
        }
        print_rows(
            "Changes (the median of 5 for the first three)", {"rebuild": f"{rebuild:.2f} s"} | costs
        )
        still.close()
        live.close()


if __name__ == "__main__":
    main()
