"""How far does a ranking agree with the one that global statistics give?

Documents with equal global scores are interchangeable, so a hit is known by its *place*: the rank,
from 0, of the first document in the global ranking that has its global score and is not yet taken.
"""

import numpy as np

from ...shard.kernels.jit import Array

PERSISTENCE = 0.9
AGREEMENT = ("overlap", "rbo", "tau", "top_changed", "score_error")


def places_of(global_scores: Array, reference: Array, counts: Array) -> Array:
    """[query, rank], from the hits' global scores and those of the global ranking.

    A hit that the global ranking has no room for gets the length of the list.
    """
    places = np.repeat(counts[:, None], reference.shape[1], axis=1)
    for query, count in enumerate(counts.tolist()):
        hits, best = -global_scores[query, :count], -reference[query, :count]
        order = hits.argsort(kind="stable")
        ordered = hits[order]
        wanted = best.searchsorted(ordered) + np.arange(count) - ordered.searchsorted(ordered)
        places[query, order] = np.where(wanted < best.searchsorted(ordered, "right"), wanted, count)
    return places


def agreement(places: Array, counts: Array, k: int) -> dict[str, Array]:
    """Of each query's top k, or of all its hits if they are fewer. NaN where there are none."""
    values = {
        name: np.full(len(counts), np.nan) for name in ("overlap", "rbo", "tau", "top_changed")
    }
    sizes = np.minimum(counts, k)
    for size in np.unique(sizes[sizes > 0]).tolist():
        chosen = sizes == size
        top = np.minimum(places[chosen, :size], size)
        values["overlap"][chosen] = (top < size).mean(axis=1)
        values["rbo"][chosen] = _rank_biased_overlap(top)
        values["tau"][chosen] = _kendall_tau(top)
        values["top_changed"][chosen] = top[:, 0] != 0
    return values


def score_error(scores: Array, global_scores: Array, counts: Array, k: int) -> Array:
    """The mean distance of the top k's scores from their global ones, as a share of those."""
    scores, truths, sizes = scores[:, :k], global_scores[:, :k], np.minimum(counts, k)
    errors = np.divide(abs(scores - truths), abs(truths), np.zeros_like(truths), where=truths != 0)
    return errors.sum(axis=1) / np.where(sizes, sizes, np.nan)


def _rank_biased_overlap(places: Array) -> Array:
    """Extrapolated: the agreement at the last rank is taken to go on for ever."""
    queries, size = places.shape
    # A hit is common to both lists from the deeper of its two ranks on.
    cells = np.maximum(places, np.arange(size)) + (size + 1) * np.arange(queries)[:, None]
    joining = np.bincount(cells.ravel(), minlength=queries * (size + 1)).reshape(queries, -1)
    shortfall = 1 - joining[:, :size].cumsum(axis=1) / np.arange(1, size + 1)
    weights = (1 - PERSISTENCE) * PERSISTENCE ** np.arange(size)
    weights[-1] += PERSISTENCE**size
    # From the shortfall, so that equal lists give exactly 1.
    return np.maximum(1 - (shortfall * weights).sum(axis=1), 0)


def _kendall_tau(places: Array) -> Array:
    """Tau-b on the union of two lists. What a list lacks is tied just below its last hit.

    SciPy takes one pair of lists a call, which would cost more than ranking them did.
    """
    queries, size = places.shape
    dropped = np.ones((queries, size + 1), bool)
    np.put_along_axis(dropped, places, False, axis=1)
    discordant = np.zeros(queries)
    for rank in range(size):
        discordant += (places[:, :rank] > places[:, rank, None]).sum(axis=1)
        discordant += dropped[:, rank] * (places > rank).sum(axis=1)
    new = (places == size).sum(axis=1)
    pairs, tied = (size + new) * (size + new - 1) / 2, new * (new - 1) / 2
    # Only one hit, the same in both lists, leaves no pair to compare.
    return np.divide(
        pairs - 2 * tied - 2 * discordant, pairs - tied, np.ones(queries), where=pairs > 0
    )
