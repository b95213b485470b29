"""Which lists does a query read, and what is known of its scores before any is read?"""

from ..kernels.jit import Array, signed, step, unsigned
from ..scoring.models import Saturation, share
from .lists import MATCHES, MOST_REPEATS, REPEATS, Lists
from .query import Query


@step
def widest_stretch(lists: Lists, saturation: Saturation) -> float:
    """By how much a sum can exceed the score, when a doc is taken for its window's shortest."""
    stretch = 1.0
    for window in range(len(lists.window_starts) - 1):
        shortest = signed(lists.lengths[lists.window_starts[window]])
        longest = signed(lists.lengths[lists.window_starts[window + 1] - 1])
        stretch = max(stretch, share(saturation, 1.0, shortest) / share(saturation, 1.0, longest))
    return stretch


@step
def score_ceiling(lists: Lists, query: Query) -> float:
    """No doc scores more, but for rounding."""
    ceiling, length = 0.0, signed(lists.lengths[lists.window_starts[0]])
    for clause in range(len(query.slots)):
        if query.slots[clause] >= 0 and query.weights[clause] > 0:
            most = lists.directory[query.slots[clause], -1, MOST_REPEATS] / lists.one
            ceiling += query.weights[clause] * share(query.saturation, most, length)
    return ceiling


@step
def open_cursors(lists: Lists, query: Query, points_a_unit: float, cursors: Array) -> int:
    """Set a cursor on each of the query's lists, those best worth deferring first."""
    count = signed(0)
    for clause in range(len(query.slots)):
        # A term that can only lower a score adds nothing to a bound, but it still makes a match.
        slot, weight = query.slots[clause], max(query.weights[clause], 0.0) * points_a_unit
        required = len(query.required) > 0 and query.required[clause]
        if required and slot < 0:
            return 0
        for kind in range(2 if slot >= 0 else 0):
            size = lists.directory[slot, -1, kind] - lists.directory[slot, 0, kind]
            if kind == REPEATS and (size == 0 or weight == 0):
                continue
            place, burden = count, size / (weight + 1e-3)
            while place and cursors[place - 1].burden < burden:
                cursors[place] = cursors[place - 1]
                place -= 1
            cursor = cursors[place]
            cursor.slot, cursor.kind, cursor.weight, cursor.burden = slot, kind, weight, burden
            cursor.bitmap = lists.bitmap_numbers[slot] if kind == MATCHES else -1
            cursor.required = required and kind == MATCHES
            count += 1
    return count


@step
def assured_points(lists: Lists, query: Query, cursors: Array) -> float:
    """Lists run from short docs to long, so the first k of any score at least as its k-th does.

    That holds for a plain OR with no negative weight.
    """
    assured = 0.0
    for index in range(len(cursors)):
        cursor = cursors[index]
        starts = lists.directory[cursor.slot, :, cursor.kind]
        kth = starts[0] + query.k - 1
        if kth < starts[-1]:
            window = signed(0)
            while starts[window + 1] <= kth:
                window += 1
            doc = unsigned(lists.window_starts[window] + lists.docs[cursor.kind][kth])
            tf = 2.0 if cursor.kind == REPEATS else 1.0
            assured = max(
                assured, cursor.weight * share(query.saturation, tf, signed(lists.lengths[doc]))
            )
    return assured
