"""Is a difference between two rankings of the same queries more than chance?"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...shard.kernels.jit import Array
from ..extras import needs_extra

CONFIDENCE = 0.95
_RESAMPLES = 9999


class Difference(NamedTuple):
    """The mean over queries, its confidence interval and a two-sided p. One query gives only a mean."""

    change: float
    low: float | None
    high: float | None
    p: float | None


def paired_difference(values: Array, baseline: Array, test: str = "t") -> Difference:
    with needs_extra("skew"):
        from scipy import stats

    differences = values - baseline
    change = float(differences.mean())
    if len(differences) < 2:
        return Difference(change, None, None, None)
    if np.ptp(differences) < 1e-12:  # The t statistic would divide by zero.
        low, high, p = change, change, float(abs(change) < 1e-12)
    else:
        result: Any = stats.ttest_rel(values, baseline)
        (low, high), p = result.confidence_interval(CONFIDENCE), result.pvalue
    if test == "randomization":
        p = stats.permutation_test(
            (differences,), np.mean, permutation_type="samples", n_resamples=_RESAMPLES,
            batch=100, random_state=0,  # pyright: ignore[reportCallIssue]
        ).pvalue  # fmt: skip
    return Difference(change, float(low), float(high), float(p))


def corrected(p_values: Sequence[float | None], correction: str) -> list[float | None]:
    """For having made this many comparisons."""
    if correction == "none" or None in p_values:
        return list(p_values)
    p = np.array(p_values)
    if correction == "bonferroni":
        return np.minimum(p * len(p), 1).tolist()
    order = np.argsort(p)
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(p, 1).tolist()
