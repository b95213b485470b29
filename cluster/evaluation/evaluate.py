"""What does a run score on the usual measures? ir-measures computes them."""

import re
from collections.abc import Sequence
from typing import Any

import ir_measures
import numpy as np

from ...shard.errors import InputError
from .judgements import Qrels, Run, read_qrels, read_run

DEFAULT_MEASURES = ("nDCG@10", "AP", "RR@10", "P@10", "R@100", "R@1000")


def evaluate(
    run: Any, qrels: Any, measures: str | Sequence[str] | None = None, per_query: bool = False
) -> dict[str, Any]:
    """Each measure's mean over all judged queries, with `judged_queries` and `missing_queries`.

    A judged query that has no hits counts as zero. Runs and judgements are files, tables or dicts.
    """
    parsed = parse_measures(measures or DEFAULT_MEASURES)
    judged, ranked = read_qrels(qrels), read_run(run)
    _check_they_belong_together(ranked, judged)
    values = measure_queries(ranked, judged, parsed)
    result: dict[str, Any] = {}
    for name, measure in parsed.items():
        aggregator = measure.aggregator()
        for of_query in values.values():
            aggregator.add(of_query[name])
        result[name] = aggregator.result()
    result["judged_queries"] = len(judged)
    result["missing_queries"] = sum(not ranked.get(query) for query in judged)
    return result | {"per_query": values} if per_query else result


def parse_measures(names: str | Sequence[str]) -> dict[str, Any]:
    # A comma within brackets belongs to the measure: P(rel=2,judged_only=True)@10.
    listed = re.findall(r"(?:[^,\s(]|\([^)]*\))+", names) if isinstance(names, str) else names
    measures = {}
    for name in map(str, listed):
        try:
            measures[name] = measure = ir_measures.parse_measure(name)
            measure.validate_params()
        except (ValueError, NameError, AssertionError, KeyError):
            raise InputError(f"{name} is no measure; try {', '.join(DEFAULT_MEASURES)}") from None
    return measures


def measure_queries(
    run: Run, qrels: Qrels, measures: dict[str, Any]
) -> dict[str, dict[str, float]]:
    values = {query: dict.fromkeys(measures, 0.0) for query in qrels}
    judged_run = {query: _untied(run[query]) for query in qrels if run.get(query)}
    try:
        evaluator = ir_measures.evaluator(list(measures.values()), qrels)
    except ValueError:
        raise InputError(f"ir-measures cannot compute {', '.join(measures)} as installed") from None
    for metric in evaluator.iter_calc(judged_run):
        for name, measure in measures.items():
            if measure == metric.measure:
                values[metric.query_id][name] = metric.value
    return values


def _untied(scores: dict[str, float]) -> dict[str, float]:
    """trec_eval's order, spelled out: some of ir-measures' providers break ties another way."""
    order = sorted(zip(np.array(list(scores.values()), np.float32).tolist(), scores, strict=True))
    return {doc: float(place) for place, (_, doc) in enumerate(order)}


def _check_they_belong_together(run: Run, qrels: Qrels) -> None:
    if not run or not qrels:
        raise InputError("the run is empty" if qrels else "there are no judgements")
    if run.keys().isdisjoint(qrels):
        raise InputError(
            f"the run and the judgements share no query ids: the run has {next(iter(run))!r}, "
            f"the judgements {next(iter(qrels))!r}"
        )
    judged_docs = {doc for docs in qrels.values() for doc in docs}
    if all(judged_docs.isdisjoint(docs) for docs in run.values()):
        raise InputError(
            "the run and the judgements share no document ids: the run has "
            f"{next((d for docs in run.values() for d in docs), None)!r}, "
            f"the judgements {min(judged_docs, default=None)!r}"
        )
