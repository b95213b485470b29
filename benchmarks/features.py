"""How fast are AND, phrase and filtered queries and single searches beside Tantivy, and the models?"""

import json
import shutil
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import orjson
import ray
import tantivy
from common import (
    CORES,
    SHARED,
    arguments,
    fresh_index,
    megabytes,
    prepare,
    print_rows,
    print_table,
    read_queries,
    seconds,
    speeds_in_turn,
    warm_ray,
)
from peers import english_analyzer
from tantivy import Occur, Query

from shardrank.cluster import Index


class FullTantivy:
    """With positions, the stored text and a field to filter by."""

    def __init__(self, path: Path, corpus: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        schema = tantivy.SchemaBuilder()
        for name in "id", "source":
            schema.add_text_field(name, stored=True, tokenizer_name="raw", index_option="basic")
        schema.add_text_field(
            "text", stored=True, tokenizer_name="english", index_option="position"
        )
        self.analyzer, self.engine = (
            english_analyzer(),
            tantivy.Index(schema.build(), path=str(path)),
        )
        self.engine.register_tokenizer("english", self.analyzer)
        writer = self.engine.writer(2_000_000_000, CORES)
        with corpus.open("rb") as lines:
            for doc in map(orjson.loads, lines):
                text = f"{doc['title']} {doc['text']}"
                writer.add_document(
                    tantivy.Document(id=doc["_id"], source=doc["source"], text=text)
                )
        writer.commit()
        writer.wait_merging_threads()
        self.engine.reload()
        self.searcher = self.engine.searcher()

    def parsed(self, text: str) -> Query:
        # Lenient, since it refuses a query that is all stop words.
        return self.engine.parse_query_lenient(text, ["text"])[0]

    def plain(self, text: str, source: str | None = None) -> Query:
        term = partial(Query.term_query, self.engine.schema)
        words = Query.boolean_query(
            [(Occur.Should, term("text", t, "freq")) for t in self.analyzer.analyze(text)]
        )
        if source is None:
            return words
        only = Query.const_score_query(term("source", source, "basic"), 0.0)
        return Query.boolean_query([(Occur.Must, words), (Occur.Must, only)])

    def search(self, queries: list[str], k: int, parse: Callable[[str], Query]) -> None:
        parsed = list(map(parse, queries))
        with ThreadPoolExecutor(CORES) as pool:
            parts = (parsed[start::CORES] for start in range(CORES))
            list(
                pool.map(
                    lambda part: [self.searcher.search(q, k, count=False) for q in part], parts
                )
            )


def median_microseconds(
    queries: list[str], actions: dict[str, Callable[[str], object]]
) -> dict[str, str]:
    for _ in range(2):  # The first time round warms up.
        times = {
            name: [seconds(action, query) for query in queries] for name, action in actions.items()
        }
    return {name: f"{1e6 * statistics.median(taken):,.0f} µs" for name, taken in times.items()}


class Echo:
    def echo(self) -> None:
        pass


def main() -> None:
    args = arguments(__doc__).parse_args()
    corpus, query_sets = prepare(args)
    folder, plain, made = args.work / "features", read_queries(*next(iter(query_sets.values()))), []
    took = seconds(lambda: made.append(FullTantivy(args.work / "features-tantivy", corpus)))
    peer = made[0]
    with warm_ray(args.work):
        ours = min(
            seconds(lambda: fresh_index(folder, corpus, filter_fields="source").close())
            for _ in range(2)
        )
        print_table(
            "A default build, with positions and stored text",
            ["", "seconds", "MB"],
            [
                ["shardrank", f"{ours:.2f}", f"{megabytes(folder):.0f}"],
                ["Tantivy", f"{took:.2f}", f"{megabytes(args.work / 'features-tantivy'):.0f}"],
            ],
        )
        with (
            Index.open(folder, quiet=True) as index,
            Index.open(folder, runtime="threads") as threads,
        ):
            compare_queries(index, peer, plain)
            compare_models(index, plain)
            echoes = [ray.remote(num_cpus=0)(Echo).remote() for _ in range(CORES)]
            print_rows(
                "One query at a time, k = 10: the median",
                median_microseconds(
                    plain[:1000],
                    {
                        "Tantivy, without ids": lambda q: peer.searcher.search(
                            peer.plain(q), 10, count=False
                        ),
                        "shardrank on threads, without stored fields": partial(
                            threads.search, show=[]
                        ),
                        "Tantivy, with stored fields": lambda q: [
                            peer.searcher.doc(at).to_dict()
                            for _, at in peer.searcher.search(peer.plain(q), 10, count=False).hits
                        ],
                        "shardrank on threads, with stored fields": threads.search,
                        "shardrank on Ray, with stored fields": index.search,
                        "three bare rounds of actor calls": lambda _: [
                            ray.get([e.echo.remote() for e in echoes]) for _ in range(3)
                        ],
                    },
                ),
            )


def compare_queries(index: Index, peer: FullTantivy, plain: list[str]) -> None:
    lines = (SHARED / "data/queries/search-benchmark-game.queries.jsonl").read_text().splitlines()
    tagged, cells, rows = list(map(json.loads, lines)), [], []
    for name, tag in ("AND", "intersection"), ("phrase", "phrase"):
        queries = [entry["query"] for entry in tagged if tag in entry["tags"]]
        cells.append((name, queries, {"syntax": True}, peer.parsed))
    for source in "dict-gcide", "perl-doc", "debian-handbook":
        share = peer.searcher.search(peer.parsed(f'source:"{source}"'), 1).count / len(index)
        cells.append(
            (
                f"filter keeping {share:.1%}",
                plain,
                {"filter": f"source:{source}"},
                partial(peer.plain, source=source),
            )
        )
    for name, queries, options, parse in cells:
        for k in 10, 1000:
            actions = {
                "ours": partial(index.search_batch, queries, k, **options),
                "theirs": partial(peer.search, queries, k, parse),
            }
            ours, theirs = speeds_in_turn(len(queries), actions).values()
            rows.append([f"{name}, {k}", f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.2f}x"])
    print_table("Queries a second", ["queries, k", "Tantivy", "shardrank", "ratio"], rows)


def compare_models(index: Index, queries: list[str]) -> None:
    variants = {
        name: {"model": name}
        for name in ("bm25", "lucene", "atire", "bm25plus", "bm25l", "robertson")
    }
    variants |= {"BM25F, title=3": {"weights": "title=3"}, "dismax": {"combine": "dismax"}}
    columns = [
        speeds_in_turn(
            len(queries),
            {n: partial(index.search_batch, queries, k, **o) for n, o in variants.items()},
        )
        for k in (10, 1000)
    ]
    rows = (
        [name, *(f"{c[name]:,.0f} ({c[name] / c['bm25']:.0%})" for c in columns)]
        for name in variants
    )
    print_table("Queries a second, by model", ["", "k = 10", "k = 1000"], rows)


if __name__ == "__main__":
    main()
