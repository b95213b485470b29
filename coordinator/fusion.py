"""How do several rankings of one query become one?"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

Scores = Mapping[str, float]  # by document, best first


def _reciprocal_ranks(scores: Scores, rrf_k: float) -> list[float]:
    return [1 / (rrf_k + rank) for rank in range(1, len(scores) + 1)]


def _min_max(scores: Scores, _: float) -> list[float]:
    low, high = min(scores.values()), max(scores.values())
    return [(score - low) / (high - low) if high > low else 1.0 for score in scores.values()]


def _z_scores(scores: Scores, _: float) -> list[float]:
    values = np.array(list(scores.values()))
    return ((values - values.mean()) / (values.std() or 1.0)).tolist()


METHODS: dict[str, Callable[[Scores, float], list[float]]] = {
    "rrf": _reciprocal_ranks,
    "minmax": _min_max,
    "zscore": _z_scores,
}


def fuse_query(
    rankings: Sequence[Scores], weights: Sequence[float], method: str, rrf_k: float
) -> list[tuple[str, float]]:
    """Best first, ties by id. A document that a ranking lacks gets 0 from it, or its lowest z."""
    totals = dict.fromkeys((doc for scores in rankings for doc in scores), 0.0)
    for scores, weight in zip(rankings, weights, strict=True):
        if scores:
            values = dict(zip(scores, METHODS[method](scores, rrf_k), strict=True))
            absent = min(0.0, *values.values())
            for doc in totals:
                totals[doc] += weight * values.get(doc, absent)
    return sorted(totals.items(), key=lambda item: (-item[1], item[0]))
