"""Which commands judge rankings? Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated

import typer

from .declare import AsJson


def evaluate(
    run: Annotated[Path, typer.Argument(metavar="RUN")],
    qrels: Annotated[Path, typer.Argument(metavar="QRELS")],
    measures: Annotated[
        str | None, typer.Option(help="As ir-measures names them: nDCG@10,AP.")
    ] = None,
    per_query: Annotated[bool, typer.Option("--per-query", help="Show each query too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score a run against relevance judgements.

    Example: shardrank evaluate run.trec qrels/test.tsv --measures nDCG@10,AP
    """
    from ..evaluation.evaluate import evaluate
    from .output import print_json
    from .study_output import print_evaluation

    (print_json if as_json else print_evaluation)(evaluate(run, qrels, measures, per_query))


COMMANDS = [evaluate]
