"""How do several rankings of the same queries become one?"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..shard.kernels.jit import Array


class Scored(NamedTuple):
    """A row for each hit. Queries and documents are numbered, the documents in order of id."""

    queries: Array
    docs: Array
    scores: Array

    def take(self, rows: Array) -> "Scored":
        return Scored(*(column[rows] for column in self))

    def best_first(self) -> "Scored":
        """Query by query. Equal scores keep their order."""
        return self.take(np.lexsort((-self.scores, self.queries)))

    def ranks(self) -> Array:
        """Of hits that are best first."""
        return np.arange(len(self.queries)) - self.queries.searchsorted(self.queries) + 1

    def mean(self, values: Array) -> Array:
        """For each hit, the mean over its query's."""
        return (
            np.bincount(self.queries, values)[self.queries]
            / np.bincount(self.queries)[self.queries]
        )


def _reciprocal_ranks(run: Scored, rrf_k: float) -> Array:
    return 1 / (rrf_k + run.ranks())


def _min_max(run: Scored, _: float) -> Array:
    high = run.scores[run.queries.searchsorted(run.queries)]
    low = run.scores[run.queries.searchsorted(run.queries, side="right") - 1]
    return np.divide(run.scores - low, high - low, out=np.ones(len(low)), where=high > low)


def _z_scores(run: Scored, _: float) -> Array:
    scaled = _min_max(run, _)  # Equal scores become ones, whose mean has no rounding error.
    deviations = scaled - run.mean(scaled)
    spread = np.sqrt(run.mean(deviations**2))
    return deviations / np.where(spread > 0, spread, 1)


METHODS: dict[str, Callable[[Scored, float], Array]] = {
    "rrf": _reciprocal_ranks,
    "minmax": _min_max,
    "zscore": _z_scores,
}


def fuse_runs(
    runs: Sequence[Scored], weights: Sequence[float], method: str, rrf_k: float
) -> Scored:
    """Best first, ties by id. A document that a run lacks gets 0 from it, or its lowest z."""
    runs = [run.best_first() for run in runs]
    pairs, places = np.unique(
        np.concatenate([run.queries << 32 | run.docs for run in runs]), return_inverse=True
    )
    queries, totals = pairs >> 32, np.zeros(len(pairs))
    for run, weight in zip(runs, weights, strict=True):
        values, lowest = METHODS[method](run, rrf_k), np.zeros(queries.max(initial=0) + 1)
        np.minimum.at(lowest, run.queries, values)
        own, places = np.split(places, [len(values)])
        given = lowest[queries]
        given[own] = values
        totals += weight * given
    return Scored(queries, pairs & 0xFFFFFFFF, totals).best_first()
