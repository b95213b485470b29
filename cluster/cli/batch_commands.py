"""Which commands work through many queries? Each imports what it needs when it runs."""

import json
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ...shard.scoring.options import Scoring
from ..api.negative_options import NegativeOptions
from ..api.options import RuntimeOptions
from ..api.search_options import BatchOptions, ResultOptions
from ..formats.options import QueryOptions
from .declare import AsJson, IndexPath, K, takes
from .opening import opened

QueryFile = Annotated[Path, typer.Argument(metavar="QUERIES")]
RunFile = Annotated[Path, typer.Option("-o", "--output", help="A .trec, .jsonl or .parquet file.")]


@takes(Scoring, BatchOptions, ResultOptions, QueryOptions, RuntimeOptions)
def run(
    path: IndexPath,
    queries: QueryFile,
    output: RunFile,
    k: K = 1000,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on where an earlier run stopped.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Search for a file of queries.

    Example: shardrank run papers queries.jsonl -o run.trec
    """
    from .output import print_json, print_profile

    started, quiet = time.monotonic(), options["quiet"]
    with opened(path, options) as index:
        settings = index.run(queries, output, k, resume, **options)
    if as_json:
        print_json(settings)
    elif "profile" in settings:
        print_profile(settings["profile"])
    if not quiet:
        count, seconds = settings["query_count"], time.monotonic() - started
        print(f"Wrote {output}: {count:,} queries in {seconds:.1f} s.", file=sys.stderr)


@takes(NegativeOptions, Scoring, BatchOptions, QueryOptions, RuntimeOptions)
def negatives(
    path: IndexPath,
    queries: QueryFile,
    qrels: Annotated[Path, typer.Option(help="Judgements. Grade 1 or more is a positive.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="A .jsonl or .parquet file.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Mine hard negatives for training.

    Example: shardrank negatives papers queries.jsonl --qrels train.tsv -o rows.jsonl --ranks 30-200
    """
    from .output import print_json

    with opened(path, options) as index:
        report = json.loads(
            index.negatives(queries, qrels, output, **options).schema.metadata[b"report"]
        )
    if as_json:
        print_json(report)


def fuse(
    runs: Annotated[list[Path], typer.Argument(metavar="RUNS...")],
    output: RunFile,
    method: Annotated[str, typer.Option(help="rrf, minmax or zscore.")] = "rrf",
    weights: Annotated[str | None, typer.Option(help="One for each run, as 0.7,0.3.")] = None,
    rrf_k: Annotated[float, typer.Option(help="The constant of reciprocal rank fusion.")] = 60,
    k: K = 1000,
) -> None:
    """Fuse several runs into one.

    Example: shardrank fuse bm25.trec dense.trec -o hybrid.trec
    """
    from ..api.fusion import fuse

    fuse(runs, output, method, weights, rrf_k, k)


COMMANDS = [run, negatives, fuse]
