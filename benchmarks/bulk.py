"""What do output formats, exclusions and input formats cost, and does memory stay flat?"""

import random
from functools import partial
from itertools import cycle, islice

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
from common import (
    arguments,
    fresh_index,
    prepare,
    print_rows,
    read_queries,
    run_watched,
    seconds,
    speeds_in_turn,
    warm_ray,
)


def main() -> None:
    args = arguments(__doc__).parse_args()
    corpus, query_sets = prepare(args)
    work, folder, rng = args.work, args.work / "bulk", random.Random(1)
    queries = read_queries(next(iter(query_sets.values()))[0], 5000)

    table = pyarrow.json.read_json(corpus)
    files = {"JSONL": corpus} | {
        name: work / f"bulk.{name.lower()}" for name in ("TSV", "CSV", "Parquet")
    }
    pyarrow.parquet.write_table(table, files["Parquet"])
    pyarrow.csv.write_csv(table, files["CSV"])
    with files["TSV"].open("w", encoding="utf-8") as out:
        for row in [table.column_names, *zip(*table.to_pydict().values(), strict=True)]:
            out.write("\t".join(" ".join(cell.split()) for cell in row) + "\n")

    with warm_ray(work):
        builds = [
            {
                name: seconds(lambda p=path: fresh_index(folder, p, lean=True).close())
                for name, path in files.items()
            }
            for _ in range(2)
        ]
        took = {name: min(build[name] for build in builds) for name in files}
        print_rows(
            "Indexing by format",
            {n: f"{t:.2f} s, {t / min(took.values()):.2f}x the fastest" for n, t in took.items()},
        )

        with fresh_index(folder, corpus, lean=True) as index:
            best = (
                index.search_batch(queries, 20).group_by("query_id").aggregate([("doc_id", "list")])
            )
            exclude = {
                q: rng.sample(ids, min(3, len(ids)))
                for q, ids in zip(*best.to_pydict().values(), strict=True)
            }
            for k in 10, 1000:
                actions = {"search_batch": partial(index.search_batch, queries, k)}
                actions["with 3 exclusions a query"] = partial(
                    index.search_batch, queries, k, exclude=exclude
                )
                for format in ("parquet", "trec") if k == 1000 else ():
                    actions[f"run to .{format}"] = partial(
                        index.run, queries, work / f"run.{format}", k
                    )
                speeds = speeds_in_turn(len(queries), actions)
                print_rows(
                    f"Queries a second, k = {k}",
                    {n: f"{s:,.0f}, {s / speeds['search_batch']:.0%}" for n, s in speeds.items()},
                )

    peaks = {}
    for count in 20_000, 200_000:
        lines = (f"{n}\t{query}\n" for n, query in enumerate(islice(cycle(queries), count)))
        (work / "many.tsv").write_text("".join(lines), "utf-8")
        peaks[count] = run_watched(
            "run", folder, work / "many.tsv", "-o", work / "run.parquet", "-k", 100
        )[1]
    print_rows(
        "Peak memory of `run`, all processes, k = 100",
        {f"{n:,} queries": f"{mb:,.0f} MB, {mb / peaks[20_000]:.2f}x" for n, mb in peaks.items()},
    )


if __name__ == "__main__":
    main()
