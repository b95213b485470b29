"""What does a run score on the usual measures, and how do several runs compare?"""

import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

from ...shard.errors import InputError
from ...shard.kernels.jit import Array
from ..api.keywords import split_options
from .judgements import Qrels, read_qrels
from .measures import DEFAULT_MEASURES, Judge, Measures
from .options import ComparisonOptions
from .rankings import RunHits, read_hits
from .significance import corrected, paired_difference


def evaluate(
    run: Any,
    qrels: Any,
    measures: Measures | None = None,
    per_query: bool = False,
    *,
    baseline: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Each measure's mean over all judged queries, with `judged_queries` and `missing_queries`.

    A judged query that has no hits counts as zero. Runs and judgements are files, tables or dicts.
    A list of runs, or a dict of them by name, gives {"baseline", "test", "correction", "runs"}:
    each is tested against `baseline` (a name or a run), which is the first by default.
    """
    (comparison,) = split_options(options, ComparisonOptions)
    judged = read_qrels(qrels)
    judge = Judge(judged, measures or DEFAULT_MEASURES)
    runs = _by_name(run)
    if runs is None and baseline is None:
        return _score(run, "the run", judged, judge, per_query)[0]
    runs = runs or {_name_of(run, "run"): run}
    base = next(iter(runs)) if baseline is None else _name_of(baseline, "baseline")
    if base in runs and not isinstance(baseline, str | os.PathLike | None):
        raise InputError("a run is already named baseline; give baseline='baseline', or rename it")
    runs = {base: baseline} | runs
    results, values = {}, {}
    for name, source in runs.items():
        results[name], values[name] = _score(source, name, judged, judge, per_query)
    others = [name for name in runs if name != base]
    for measure in judge.measures:
        pairs = [(values[name][measure], values[base][measure]) for name in others]
        differences = [paired_difference(*pair, comparison.test) for pair in pairs]
        adjusted = corrected([difference.p for difference in differences], comparison.correction)
        for name, (ours, theirs), difference, p in zip(
            others, pairs, differences, adjusted, strict=True
        ):
            counts = {"better": int((ours > theirs).sum()), "worse": int((ours < theirs).sum())}
            against = results[name].setdefault("against_baseline", {})
            against[measure] = difference._asdict() | {"p_corrected": p} | counts
    return {"baseline": base, **vars(comparison), "runs": results}


def _name_of(run: Any, otherwise: str) -> str:
    return os.fspath(run) if isinstance(run, str | os.PathLike) else otherwise


def _by_name(run: Any) -> dict[str, Any] | None:
    """None for one run, which may itself be a list of rows or {query: {document: score}}."""
    if isinstance(run, Mapping):
        return (
            {str(name): item for name, item in run.items()}
            if any(map(_is_run, run.values()))
            else None
        )
    if not isinstance(run, list | tuple) or not any(map(_is_run, run)):
        return None
    runs = {_name_of(item, f"run {number}"): item for number, item in enumerate(run, 1)}
    if len(runs) < len(run):
        raise InputError("the same run is given twice")
    return runs


def _is_run(item: Any) -> bool:
    if isinstance(item, Mapping):
        return isinstance(next(iter(item.values()), None), Mapping)
    if isinstance(item, list | tuple):
        first = next(iter(item), None)
        return isinstance(first, Mapping) or hasattr(first, "_asdict")
    return not isinstance(item, Real)


def _score(
    source: Any, name: str, qrels: Qrels, judge: Judge, per_query: bool
) -> tuple[dict[str, Any], dict[str, Array]]:
    run = read_hits(source)
    rankings = run.rankings(qrels)
    _check_they_belong_together(run, name, rankings, qrels)
    values = judge.measure(rankings)
    result: dict[str, Any] = {
        measure: judge.overall(measure, values[measure]) for measure in values
    }
    result |= {"judged_queries": len(qrels), "missing_queries": len(qrels) - len(rankings)}
    if per_query:
        result["per_query"] = {
            query: {measure: float(column[place]) for measure, column in values.items()}
            for place, query in enumerate(qrels)
        }
    return result, values


def _check_they_belong_together(
    run: RunHits, name: str, rankings: dict[str, list[str]], qrels: Qrels
) -> None:
    if not len(run.scores):
        raise InputError(f"{name} is empty")
    if not rankings:
        raise InputError(
            f"{name} and the judgements share no query ids: the run has {run.query_ids[0]!r}, "
            f"the judgements {next(iter(qrels))!r}"
        )
    judged_docs = {doc for docs in qrels.values() for doc in docs}
    if judged_docs.isdisjoint(run.doc_ids):
        raise InputError(
            f"{name} and the judgements share no document ids: the run has {run.doc_ids[0]!r}, "
            f"the judgements {min(judged_docs)!r}"
        )
