"""What does each query's ranking score? ir-measures computes it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import ir_measures
import numpy as np

from ...shard.errors import InputError
from ...shard.kernels.jit import Array
from .judgements import Qrels

DEFAULT_MEASURES = ("nDCG@10", "AP", "RR@10", "P@10", "R@100", "R@1000")
Measures = str | Iterable[Any]


def parse_measures(names: Measures) -> dict[str, Any]:
    names = [names] if isinstance(names, ir_measures.Measure) else names
    # A comma within brackets belongs to the measure: P(rel=2,judged_only=True)@10.
    listed = re.findall(r"(?:[^,\s(]|\([^)]*\)?)+", names) if isinstance(names, str) else names
    measures, advice = {}, f"try {', '.join(DEFAULT_MEASURES)}"
    for name in map(str, listed):
        try:
            measures[name] = measure = ir_measures.parse_measure(name)
            measure.validate_params()
        except (ValueError, NameError, AssertionError, KeyError):
            raise InputError(f"{name} is no measure; {advice}") from None
        # trec_eval ends the whole process on some values beyond these.
        if not all(1 <= measure.params.get(key, 1) < 2**31 for key in ("cutoff", "rel")):
            raise InputError(f"in {name}, the cutoff and rel must be 1 or more, and below 2^31")
        if not ir_measures.DefaultPipeline.supports(measure):
            raise InputError(f"ir-measures cannot compute {name} as installed; {advice}")
    if not measures:
        raise InputError(f"no measure is named; {advice}")
    return measures


class Judge:
    def __init__(self, qrels: Qrels, measures: Measures) -> None:
        self.measures = parse_measures(measures)
        self._places = {query: place for place, query in enumerate(qrels)}
        self._evaluator = ir_measures.evaluator(list(self.measures.values()), qrels)

    def measure(self, rankings: Mapping[str, Sequence[str]]) -> dict[str, Array]:
        """Each measure's value for each judged query, in their order. No hits count as zero."""
        # Falling scores spell the order out, since ir-measures' providers break ties differently.
        falling = (-np.arange(max(map(len, rankings.values()), default=0), dtype=float)).tolist()
        run = {
            query: dict(zip(docs, falling, strict=False))
            for query, docs in rankings.items()
            if docs and query in self._places
        }
        values = {measure: np.zeros(len(self._places)) for measure in self.measures.values()}
        for metric in self._evaluator.iter_calc(run):
            values[metric.measure][self._places[metric.query_id]] = metric.value
        return {name: values[measure] for name, measure in self.measures.items()}

    def overall(self, name: str, values: Array) -> float:
        """The mean, or the sum for a count such as NumRet."""
        aggregator = self.measures[name].aggregator()
        for value in values.tolist():
            aggregator.add(value)
        return aggregator.result()
