"""Which are one query's best k docs? Those that estimates cannot rule out are scored exactly.

Estimates are scores in 16-bit *points*, never below the true score. For a plain OR they are
*tight*: at most `slack` above it, so k estimates of x rule out every doc estimated below
x - slack, and exact scoring can wait until the end. Any other query is scored after each window.
"""

from typing import NamedTuple

from ..kernels.jit import Array, int32, signed, single, step, unsigned
from ..scoring.models import term_score
from .cursors import assured_points, open_cursors, score_ceiling
from .leaders import NO_KEY, add_leaders, keep_smallest, key_of, score_of
from .lists import MATCHES, MOST_REPEATS, Lists, length_of
from .query import Query
from .window import ROUND_UP, Window, keep_from, sift_window, window_at
from .workspace import HISTOGRAM_SHIFT, Workspace

_MOST_POINTS = 65535


class _Scale(NamedTuple):
    points_a_unit: float
    slack: int
    tight: bool


class _Race(NamedTuple):
    threshold: int  # The least estimate that can still win. A tie can, on its id.
    held: int  # keys in space.keys
    cutoff: int  # the k-th of them


@step
def _is_tight(lists: Lists, query: Query) -> bool:
    tight = len(query.steps) == 0 and lists.one == 1
    for weight in query.weights:
        tight &= weight >= 0
    return tight


@step
def _best_possible_key(lists: Lists, query: Query, window: int) -> int:
    """Exact, unlike an estimate, so that a window of ties can lose on its ids alone."""
    score, shortest = signed(0), signed(lists.lengths[lists.window_starts[window]])
    for clause in range(len(query.slots)):
        if query.slots[clause] >= 0:
            entries = lists.directory[query.slots[clause], window:]
            if entries[1, MATCHES] > entries[0, MATCHES]:
                most = entries[0, MOST_REPEATS] / lists.one
                score += max(term_score(query.weights[clause], most, shortest, query.saturation), 0)
    return key_of(score, lists.first_rows[window])


@step
def _admit(
    lists: Lists, window: Window, survivors: int, threshold: int, count: int, space: Workspace
) -> int:
    """Correct the survivors' estimates for their own lengths, and append those that hold up."""
    docs, estimates = space.survivors[:survivors], space.estimates
    for index in range(len(docs)):
        space.lengths[index] = length_of(lists, window.start + docs[index])
    for index in range(len(docs)):
        half = window.base + window.slope * single(space.lengths[index])
        factor = (single(1) + window.floor * half) / (window.factor * (single(1) + half))
        estimates[index] = int32(single(estimates[index]) * factor + single(ROUND_UP))
    docs = docs[: keep_from(threshold, survivors, space)]
    candidates, candidate_estimates = space.candidates[count:], space.candidate_estimates[count:]
    for index in range(len(docs)):
        candidates[index], candidate_estimates[index] = window.start + docs[index], estimates[index]
    return count + len(docs)


@step
def _raise_bucket(
    histogram: Array, estimates: Array, bucket: int, above: int, k: int
) -> tuple[int, int]:
    """The highest bucket that has k estimates in or above it, and how many it has."""
    for estimate in estimates:
        histogram[unsigned(estimate >> HISTOGRAM_SHIFT)] += 1
        above += signed(estimate) >> HISTOGRAM_SHIFT >= bucket
    while above - signed(histogram[unsigned(bucket)]) >= k:
        above -= signed(histogram[unsigned(bucket)])
        bucket += 1
    return bucket, above


@step
def _choose(floor: int, ceiling: int, candidates: int, space: Workspace) -> int:
    """Leave the candidates estimated from the floor to below the ceiling in space.chosen."""
    count = signed(0)
    for index in range(candidates):
        estimate, space.chosen[unsigned(count)] = (
            space.candidate_estimates[index],
            space.candidates[index],
        )
        count += (estimate >= floor) & (estimate < ceiling)
    return count


@step
def _settle(
    lists: Lists, query: Query, scale: _Scale, candidates: int, likely: int, race: _Race,
    space: Workspace,
) -> _Race:  # fmt: skip
    """Score the candidates exactly. Those from `likely` up go first, and may rule out the others."""
    threshold, held, cutoff = race
    floor, ceiling = max(likely, threshold), signed(_MOST_POINTS + 1)
    while floor < ceiling:
        chosen = space.chosen[: _choose(floor, ceiling, candidates, space)]
        held = add_leaders(lists, query, chosen, held, cutoff, space)
        enough = query.k if cutoff == NO_KEY else query.k + query.k // 4
        if query.prune and held >= enough:
            held, cutoff = query.k, keep_smallest(space.keys[:held], query.k)
            threshold = max(threshold, signed(score_of(cutoff) * scale.points_a_unit) - 1)
        floor, ceiling = threshold, floor
    return _Race(threshold, held, cutoff)


@step
def _scale_of(lists: Lists, query: Query, stretch: float) -> _Scale:
    slack, ceiling = 5 * len(query.slots) // 2 + 3, stretch * score_ceiling(lists, query)
    return _Scale((_MOST_POINTS - 2 * slack) / (ceiling + 2.0**24), slack, _is_tight(lists, query))


@step
def _first_threshold(lists: Lists, query: Query, scale: _Scale, cursors: Array) -> int:
    """At least 1, as every match is estimated at a point or more."""
    assured = query.floor * scale.points_a_unit
    if scale.tight:
        assured = max(assured, assured_points(lists, query, cursors))
    return max(1, signed(min(assured, _MOST_POINTS)) - 1) if query.prune else signed(1)


@step
def find_best(lists: Lists, query: Query, stretch: float, space: Workspace) -> int:
    """Leave keys that include the best k in space.keys, and return their number."""
    scale = _scale_of(lists, query, stretch)
    cursors = space.cursors[: open_cursors(lists, query, scale.points_a_unit, space.cursors)]
    threshold, held, cutoff = (
        _first_threshold(lists, query, scale, cursors),
        signed(0),
        signed(NO_KEY),
    )
    bucket, above, pending = threshold >> HISTOGRAM_SHIFT, signed(0), signed(0)
    for index in range(len(space.histogram) if scale.tight else 0):
        space.histogram[index] = 0
    windows = len(lists.window_starts) - 1 if len(cursors) else 0
    for number in range(windows):
        if cutoff == NO_KEY or _best_possible_key(lists, query, number) < cutoff:
            window = window_at(lists, number, query.saturation)
            first, survivors = pending, sift_window(lists, window, cursors, threshold, space)
            if survivors:
                pending = _admit(lists, window, survivors, threshold, first, space)
            if scale.tight and query.prune and pending > first:
                fresh = space.candidate_estimates[first:pending]
                bucket, above = _raise_bucket(space.histogram, fresh, bucket, above, query.k)
                threshold = max(threshold, (bucket << HISTOGRAM_SHIFT) - scale.slack)
        # A crowd at the threshold means ties, which only exact scores and ids can settle.
        is_crowded = (not held and above >= 3 * query.k // 2 + 64) or pending >= 16 * query.k + 1024
        if pending and (not scale.tight or is_crowded or number == windows - 1):
            # Few estimates are off by much of the slack, which allows for a match of every term.
            likely = (bucket << HISTOGRAM_SHIFT) - scale.slack // 8
            race = _Race(threshold, held, cutoff)
            threshold, held, cutoff = _settle(lists, query, scale, pending, likely, race, space)
            pending = signed(0)
    return held
