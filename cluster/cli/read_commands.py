"""Which commands search and inspect? Each imports what it needs when it runs."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ...shard.errors import InputError
from ...shard.scoring.options import Scoring
from ..api.content_options import field_keys
from ..api.options import RuntimeOptions
from ..formats.options import QueryOptions
from .declare import AsJson, IndexPath, K, takes
from .opening import opened

Query = Annotated[str, typer.Argument(metavar="QUERY")]


def demo(
    query: Annotated[str | None, typer.Argument(metavar="[QUERY]")] = None,
    runtime: Annotated[str, typer.Option(help="ray or threads.")] = "ray",
) -> None:
    """Index Python's own docstrings, and compare local with global statistics.

    Example: shardrank demo "parse a date header"
    """
    from .demonstration import demo

    demo(query, runtime)


@takes(Scoring, RuntimeOptions)
def search(
    path: IndexPath,
    query: Query,
    k: K = 10,
    show: Annotated[str | None, typer.Option(help="Stored fields to show, as a,b.")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Search for one query.

    Example: shardrank search papers "tidal power" -k 5
    """
    from .output import print_hits, print_json

    shown = None if show is None else field_keys(show)
    with opened(path, options, one_shot=True) as index:
        hits, statistics = index.search(query, k, show=shown, **options), index.stats(query)
    if not statistics.df:
        print("The query has no terms: only stop words or punctuation.", file=sys.stderr)
    if as_json:
        print_json({"hits": hits})
    else:
        print_hits(hits, statistics, shown)


@takes(Scoring, QueryOptions, RuntimeOptions)
def run(
    path: IndexPath,
    queries: Annotated[Path, typer.Argument(metavar="QUERIES")],
    output: Annotated[
        Path, typer.Option("-o", "--output", help="A .trec, .jsonl or .parquet file.")
    ],
    k: K = 1000,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Search for a file of queries.

    Example: shardrank run papers queries.jsonl -o run.trec
    """
    from .output import print_json

    started, quiet = time.monotonic(), options["quiet"]
    with opened(path, options) as index:
        settings = index.run(queries, output, k, **options)
    if as_json:
        print_json(settings)
    elif not quiet:
        seconds = time.monotonic() - started
        print(
            f"Wrote {output}: {settings['query_count']:,} queries in {seconds:.1f} s.",
            file=sys.stderr,
        )


@takes(Scoring, RuntimeOptions)
def explain(
    path: IndexPath,
    query: Query,
    doc_id: Annotated[str, typer.Argument(metavar="DOC_ID")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Show how a document's score is made.

    Example: shardrank explain papers "tidal power" 4983
    """
    from .output import print_explanation, print_json

    with opened(path, options, one_shot=True) as index:
        explanation = index.explain(query, doc_id, **options)
    (print_json if as_json else print_explanation)(explanation)


@takes(RuntimeOptions)
def stats(
    path: IndexPath,
    terms: Annotated[list[str] | None, typer.Argument(metavar="[TERMS]...")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Show N, avgdl and df, for each shard and global.

    Example: shardrank stats papers tidal power
    """
    from .output import print_json, print_statistics

    with opened(path, options, one_shot=True) as index:
        statistics = index.stats(terms or ())
    (print_json if as_json else print_statistics)(statistics)


@takes(RuntimeOptions)
def get(
    path: IndexPath,
    ids: Annotated[list[str], typer.Argument(metavar="IDS...")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Print documents' stored fields, as a line of JSON each.

    Example: shardrank get papers 4983
    """
    from .output import print_json

    with opened(path, options, one_shot=True) as index:
        found = dict(zip(ids, index.get(ids), strict=True))
    documents = [
        {"id": key, "fields": fields} for key, fields in found.items() if fields is not None
    ]
    missing = [key for key, fields in found.items() if fields is None]
    for printed in [{"documents": documents, "missing": missing}] if as_json else documents:
        print_json(printed)
    if missing:
        raise InputError(f"there is no document with the id {', '.join(map(repr, missing[:20]))}")


COMMANDS = [demo, search, run, explain, stats, get]
