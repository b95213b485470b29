"""Which commands judge rankings? Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..api.options import RuntimeOptions
from ..evaluation.options import ComparisonOptions, TuneOptions, TuneScoring
from ..formats.options import QueryOptions
from ..skew_lab.options import SkewOptions, SkewScoring
from .declare import AsJson, IndexPath, K, takes

Queries = Annotated[Path, typer.Argument(metavar="QUERIES")]


@takes(ComparisonOptions)
def evaluate(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...")],
    qrels: Annotated[Path, typer.Argument(metavar="QRELS")],
    measures: Annotated[
        str | None, typer.Option(help="As ir-measures names them: nDCG@10,AP.")
    ] = None,
    per_query: Annotated[bool, typer.Option("--per-query", help="Show each query too.")] = False,
    baseline: Annotated[
        Path | None, typer.Option(help="The run to test the others against. By default, the first.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score a run against relevance judgements, or compare several.

    Example: shardrank evaluate run.trec qrels/test.tsv --measures nDCG@10,AP

    Example: shardrank evaluate bm25.trec tuned.trec local.trec qrels/test.tsv
    """
    from ..evaluation.evaluate import evaluate
    from .output import print_json
    from .study_output import print_comparison, print_evaluation

    run = runs if len(runs) > 1 else runs[0]
    result = evaluate(run, qrels, measures, per_query, baseline=baseline, **options)
    (print_json if as_json else print_comparison if "runs" in result else print_evaluation)(result)


@takes(TuneOptions, TuneScoring, QueryOptions, RuntimeOptions)
def tune(
    path: IndexPath,
    queries: Queries,
    qrels: Annotated[Path, typer.Option(help="Relevance judgements.")],
    k: Annotated[
        int | None, typer.Option("-k", help="Hits for each query: the measure's cutoff, or 1000.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Save the heat map: .svg, .pdf or .png.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find the best k1 and b, with cross-validation and no reindexing.

    Example: shardrank tune papers queries.jsonl --qrels qrels/train.tsv -o grid.svg
    """
    from ..evaluation.tune import tune
    from .output import print_json
    from .study_output import print_tuning

    tuning = tune(path, queries, qrels, k=k, output=output, **options)
    if as_json:
        print_json(vars(tuning) | {"grid": tuning.grid.to_pylist()})
    else:
        print_tuning(tuning)


@takes(SkewOptions, SkewScoring, QueryOptions, RuntimeOptions)
def skew(
    path: IndexPath,
    queries: Queries,
    qrels: Annotated[Path | None, typer.Option(help="Relevance judgements.")] = None,
    k: K = 10,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A folder for the tables and report.html.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure what shard-local statistics do to rankings, on any layout, with no rebuild.

    Example: shardrank skew papers queries.jsonl --shards 2,8,64 --route hash,topic -o study
    """
    from ..skew_lab.study import skew
    from .output import print_json
    from .study_output import print_study

    study = skew(path, queries, qrels, k=k, output=output, **options)
    if as_json:
        tables = {
            name: getattr(study, name).to_pylist() for name in ("overview", "summary", "worst")
        }
        print_json(
            {name: getattr(study, name) for name in ("verdict", "prepass", "settings")} | tables
        )
    else:
        print_study(study, output)


COMMANDS = [evaluate, tune, skew]
