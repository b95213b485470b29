"""Time each feature through the API, the command line and HTTP, at a usual size and ten times that."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import pyarrow.compute as pc
from common import arguments, fresh_index, prepare, print_table, read_queries, run_watched, seconds

from shardrank.cluster import Index, evaluate, fuse, serve, skew, tune

SEARCHES = {
    "plain": {},
    "stored fields": {"show": "title"},
    "filter": {"filter": "source:dict-gcide"},
    "BM25F": {"weights": "title=3"},
    "dismax": {"combine": "dismax"},
    "syntax": {"syntax": True},
    "group by": {"group_by": "title"},
    "RM3": {"rm3": True},
}


class Job(NamedTuple):
    name: str
    call: Callable[[], object]
    command: list[Any]
    request: tuple[str, Any] | None = None  # a path, and a body to post
    reset: Callable[[], object] = lambda: None


class Setting(NamedTuple):
    """A corpus and queries, a tenth of them or all."""

    work: Path
    folder: Path
    corpus: Path
    texts: list[str]


def flags(options: dict[str, Any]) -> list[str]:
    names = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    return [name if value is True else f"{name}={value}" for name, value in names.items()]


def write_lines(path: Path, lines: Any) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def corpus_jobs(index: Index, setting: Setting) -> Iterator[Job]:
    """These grow with the corpus, or not at all."""
    work, folder, corpus, texts = setting
    copy, query = work / "copy", texts[0]
    doc = index.search(query)[0].id

    def on_copy(action: Callable[[Index], object]) -> None:
        with Index.open(copy, quiet=True) as opened:
            action(opened)

    def restore() -> None:
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder, copy)

    def thin_out() -> None:
        restore()
        on_copy(lambda opened: opened.delete(doc))

    build = ["index", copy, corpus, "--shards=2", "--overwrite"]
    yield Job("index", lambda: fresh_index(copy, corpus).close(), build)
    yield Job("check", index.check, ["check", folder])
    yield Job("compact", partial(on_copy, Index.compact), ["compact", copy], reset=thin_out)
    reshard = partial(on_copy, lambda opened: opened.reshard(4))
    yield Job("reshard", reshard, ["reshard", copy, "--shards=4"], reset=restore)
    yield Job(
        "search", partial(index.search, query), ["search", folder, query], ("/search", {"q": query})
    )
    request = "/explain", {"q": query, "id": doc}
    yield Job(
        "explain", partial(index.explain, query, doc), ["explain", folder, query, doc], request
    )
    yield Job("stats", index.stats, ["stats", folder], ("/stats", None))
    yield Job("get", partial(index.get, doc), ["get", folder, doc], (f"/documents/{doc}", None))


def query_jobs(index: Index, setting: Setting) -> Iterator[Job]:
    """These grow with the queries."""
    work, folder, _, texts = setting
    queries = write_lines(work / "queries.tsv", (f"{n}\t{text}" for n, text in enumerate(texts)))
    for name, options in SEARCHES.items():
        command = ["run", folder, queries, "-o", work / "run.parquet", "-k100", *flags(options)]
        request = "/search/batch", {"queries": texts, "k": 100, "show": [], **options}
        yield Job(
            f"batch, {name}", partial(index.search_batch, texts, 100, **options), command, request
        )
    runs = [work / f"run.{suffix}" for suffix in ("trec", "jsonl", "parquet")]
    for run in runs:
        yield Job(
            f"run to {run.suffix}",
            partial(index.run, queries, run),
            ["run", folder, queries, "-o", run],
        )

    best = index.search_batch(texts, 3).filter(pc.field("rank") != 2).to_pylist()
    qrels = write_lines(work / "qrels", (f"{row['query_id']} 0 {row['doc_id']} 1" for row in best))
    yield Job("evaluate", partial(evaluate, runs[0], qrels), ["evaluate", runs[0], qrels])
    fused = work / "fused.trec"
    yield Job("fuse", partial(fuse, runs[::2], fused), ["fuse", *runs[::2], "-o", fused])
    judged, rows = [folder, queries, f"--qrels={qrels}"], work / "rows.jsonl"
    yield Job(
        "negatives",
        partial(index.negatives, queries, qrels, rows),
        ["negatives", *judged, "-o", rows],
    )
    grid, layouts = {"k1": "0.6,1.2,2", "b": "0.4,0.75,1"}, {"shards": "8,64"}
    yield Job("tune", partial(tune, index, queries, qrels, **grid), ["tune", *judged, *flags(grid)])
    yield Job(
        "skew", partial(skew, index, queries, qrels, **layouts), ["skew", *judged, *flags(layouts)]
    )


def change_jobs(index: Index, setting: Setting) -> Iterator[Job]:
    """These grow with the documents that change: ten for each query."""
    work, folder, corpus, texts = setting
    with corpus.open("rb") as lines:
        records = [
            json.loads(line) | {"_id": f"n{n}"}
            for n, line in enumerate(islice(lines, 10 * len(texts)))
        ]
    ids = [record["_id"] for record in records]
    added, listed = (
        write_lines(work / "added.jsonl", map(json.dumps, records)),
        write_lines(work / "ids", ids),
    )
    add, delete = partial(index.add, records), partial(index.delete, ids)
    yield Job("add", add, ["add", folder, added], ("/documents", {"documents": records}), delete)
    yield Job(
        "delete",
        delete,
        ["delete", folder, "--ids-file", listed],
        ("/documents/delete", {"ids": ids}),
        add,
    )


def send(url: str, path: str, body: Any) -> None:
    data = body and json.dumps(body).encode()
    request = Request(url + path, data, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as reply:
        reply.read()


def measure(job: Job, url: str) -> list[float | None]:
    """Seconds through the API (warm), HTTP and the command, and the command's peak in MB."""

    def timed(action: Callable[[], Any]) -> Any:
        job.reset()
        return action()

    api = min(timed(partial(seconds, job.call)) for _ in range(2))
    http = job.request and timed(partial(seconds, send, url, *job.request))
    return [api, http, *timed(partial(run_watched, *job.command))]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="the jobs whose names start so")
    args = parser.parse_args()
    corpus, query_sets = prepare(args)
    work, texts = args.work / "interfaces", read_queries(next(iter(query_sets.values()))[0], 1000)
    work.mkdir(exist_ok=True)
    with corpus.open("rb") as lines, (tenth := work / "tenth.jsonl").open("wb") as out:
        out.writelines(islice(lines, 0, None, 10))

    figures: dict[str, list[list[float | None]]] = {}
    plans = {
        tenth: [(corpus_jobs, texts)],
        corpus: [(corpus_jobs, texts)]
        + [(jobs, some) for jobs in (query_jobs, change_jobs) for some in (texts[:100], texts)],
    }
    for source, plan in plans.items():
        with (
            fresh_index(folder := work / "index", source, filter_fields="source") as index,
            serve(index, port=0, writable=True, wait=False) as service,
        ):
            for jobs, some in plan:
                for job in jobs(index, Setting(work, folder, source, some)):
                    if job.name.startswith(tuple(args.only)):
                        figures.setdefault(job.name, []).append(measure(job, service.url))

    def cell(usual: float | None, large: float | None) -> str:
        return " → ".join(f"{float(f'{x:.2g}'):,g}" for x in (usual, large) if x)

    rows = ([name, *map(cell, *sizes)] for name, sizes in figures.items())
    headers = ["", "API, s", "HTTP, s", "command, s", "its peak, MB"]
    print_table("A usual size → ten times that", headers, rows)


if __name__ == "__main__":
    main()
