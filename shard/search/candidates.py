"""Which docs of a segment might be among a query's best k?

Estimates are scores in 16-bit *points*. One is never below the true score and at most `slack`
above it, so k estimates of x prove that a doc estimated below x - slack cannot win.
"""

from typing import NamedTuple

from ..kernels.jit import Array, signed, single, step, unsigned
from ..scoring.models import Saturation, half_point
from .lists import MATCHES, REPEATS, Lists
from .window import Window, sift_window
from .workspace import HISTOGRAM_SHIFT, Workspace

_MOST_POINTS = 65535


class Query(NamedTuple):
    slots: Array  # of each clause's term in the lists, or -1
    weights: Array
    saturation: Saturation
    k: int
    floor: int  # a score that k documents elsewhere are known to reach
    prune: bool


@step
def _factor(saturation: Saturation, length: int) -> float:
    """The share of its weight that a term earns by one occurrence."""
    return 1 / (1 + half_point(saturation, length))


@step
def widest_stretch(lists: Lists, saturation: Saturation) -> float:
    """By how much a sum can exceed the score, when a doc is taken for its window's shortest."""
    stretch = 1.0
    for window in range(len(lists.window_starts) - 1):
        shortest = _factor(saturation, lists.lengths[unsigned(lists.window_starts[window])])
        longest = _factor(saturation, lists.lengths[unsigned(lists.window_starts[window + 1] - 1)])
        stretch = max(stretch, shortest / longest)
    return stretch


@step
def _open_cursors(lists: Lists, query: Query, points_a_unit: float, cursors: Array) -> int:
    """Set a cursor on each of the query's lists, those best worth deferring first."""
    count = signed(0)
    for clause in range(len(query.slots)):
        slot, weight = query.slots[clause], query.weights[clause] * points_a_unit
        for kind in range(2 if slot >= 0 else 0):
            size = lists.directory[slot, -1, kind] - lists.directory[slot, 0, kind]
            if size == 0:
                continue
            place, burden = count, size / (weight + 1)
            while place and cursors[place - 1].burden < burden:
                cursors[place] = cursors[place - 1]
                place -= 1
            cursor = cursors[place]
            cursor.slot, cursor.kind, cursor.weight, cursor.burden = slot, kind, weight, burden
            cursor.bitmap = lists.bitmap_numbers[slot] if kind == MATCHES else -1
            count += 1
    return count


@step
def _assured_points(lists: Lists, query: Query, cursors: Array) -> float:
    """Lists run from short docs to long, so the first k of any score at least as its k-th does."""
    assured = 0.0
    for index in range(len(cursors)):
        cursor = cursors[index]
        starts = lists.directory[cursor.slot, :, cursor.kind]
        kth = starts[0] + query.k - 1
        if kth < starts[-1]:
            window = signed(0)
            while starts[window + 1] <= kth:
                window += 1
            docs, tf = lists.docs[cursor.kind], 2 if cursor.kind == REPEATS else 1
            length = lists.lengths[unsigned(lists.window_starts[window] + docs[kth])]
            assured = max(assured, cursor.weight * tf / (tf + half_point(query.saturation, length)))
    return assured


@step
def _window(lists: Lists, number: int, saturation: Saturation) -> Window:
    start, stop = lists.window_starts[number], lists.window_starts[number + 1]
    factor, longest = _factor(saturation, lists.lengths[unsigned(start)]), lists.lengths[stop - 1]
    base, slope = single(saturation.base), single(saturation.slope)
    return Window(number, start, stop - start, single(factor), single(longest), base, slope)


@step
def _admit(
    lists: Lists, window: Window, survivors: int, threshold: int, count: int, space: Workspace
) -> int:
    """Correct the survivors' estimates for their own lengths, and append those that hold up."""
    for index in range(survivors):
        doc = unsigned(window.start + space.survivors[index])
        half = window.base + window.slope * single(lists.lengths[doc])
        points = single(space.estimates[index]) / (window.factor * (single(1) + half))
        estimate = signed(points + single(1.125))
        space.candidates[unsigned(count)] = doc
        space.candidate_estimates[unsigned(count)] = estimate
        count += estimate >= threshold
    return count


@step
def find_candidates(lists: Lists, query: Query, stretch: float, space: Workspace) -> int:
    """Leave them in space.candidates, window by window, and return their number."""
    slack, ceiling = 3 * len(query.slots) + 2, 1.0
    for weight in query.weights:
        ceiling += weight
    points_a_unit = (_MOST_POINTS - 2 * slack) / (ceiling * stretch)
    cursors = space.cursors[: _open_cursors(lists, query, points_a_unit, space.cursors)]
    threshold = signed(1)  # Every match is estimated at a point or more.
    if query.prune:
        assured = max(query.floor * points_a_unit, _assured_points(lists, query, cursors))
        threshold = max(threshold, signed(assured) - 1)

    histogram = space.histogram
    for bucket in range(len(histogram)):
        histogram[bucket] = 0
    count = leaders = signed(0)  # Leaders are the candidates in `bucket` and above.
    bucket = threshold >> HISTOGRAM_SHIFT
    for number in range(len(lists.window_starts) - 1 if len(cursors) else 0):
        window = _window(lists, number, query.saturation)
        survivors = sift_window(lists, window, cursors, threshold, space)
        first, count = count, _admit(lists, window, survivors, threshold, count, space)
        for estimate in space.candidate_estimates[first:count]:
            histogram[unsigned(estimate >> HISTOGRAM_SHIFT)] += 1
            leaders += estimate >> HISTOGRAM_SHIFT >= bucket
        while query.prune and leaders - signed(histogram[unsigned(bucket)]) >= query.k:
            leaders -= signed(histogram[unsigned(bucket)])
            bucket += 1
            threshold = max(threshold, (bucket << HISTOGRAM_SHIFT) - slack)

    kept = signed(0)
    for index in range(count):
        space.candidates[unsigned(kept)] = space.candidates[index]
        # Equal stays in: a doc that ties with the k-th can still win on its id.
        kept += space.candidate_estimates[index] >= threshold
    return kept
