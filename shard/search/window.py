"""Which docs of one window can reach the threshold? MaxScore, a list at a time, on estimates.

A doc's score is its single-occurrence factor times a sum that hardly depends
on its length: each term's weight for a match, plus a share of it for repeats. So a match adds a
constant. Sums are kept in 16 bits as if every doc were the window's shortest, with each part
rounded up, which makes them upper bounds.
"""

from typing import Any, NamedTuple

from ..kernels.intrinsics import LANES, lanes_at_least, load_word, prefetch
from ..kernels.jit import Array, int32, signed, single, step, unsigned
from ..scoring.models import Saturation, share
from .lanes import pop_lane, reaching
from .lists import MATCHES, MOST_REPEATS, Lists
from .lookup import has_bit, locate
from .workspace import READ, Workspace

# Added before truncating: rounds up, with room for the error of float32.
ROUND_UP = 1.125
_DEFERRED_SHARE = 0.35
_SCAN_DENSITY = 24
_SURVIVORS_WORTH_A_PREFETCH = 32


class Window(NamedTuple):
    number: int
    start: int
    size: int
    # All float32.
    factor: float  # of its shortest doc
    base: float
    slope: float
    floor: float
    tf_a_count: float
    shortest: float
    longest: float


@step
def window_at(lists: Lists, number: int, saturation: Saturation) -> Window:
    start, stop = lists.window_starts[number], lists.window_starts[number + 1]
    shortest, longest = signed(lists.lengths[start]), signed(lists.lengths[stop - 1])
    return Window(
        number, start, stop - start, single(share(saturation, 1.0, shortest)),
        single(saturation.base), single(saturation.slope), single(saturation.floor),
        single(1 / lists.one), single(shortest), single(longest),
    )  # fmt: skip


@step
def _repeat_gain(weight: float, count: int, length: float, shorter: float, window: Window) -> int:
    """What `count` adds beyond one occurrence, with both lengths the doc's own.

    It grows with the count and `length` and falls with `shorter`, so two lengths give a bound.
    """
    one, tf = single(1), single(count) * window.tf_a_count
    half_point = window.base + window.slope * length
    damping = one + window.floor * (window.base + window.slope * shorter)
    gain = weight * (one - window.floor) * half_point * (tf - one) / ((tf + half_point) * damping)
    return int32(gain + single(ROUND_UP))


@step
def _move_cursors(lists: Lists, window: Window, cursors: Array) -> tuple[int, int, int]:
    """The sum of the lists' bounds in this window, of their sizes, and the shortest required one."""
    total_bound, postings, lead, fewest = signed(0), signed(0), signed(-1), signed(1 << 32)
    here, after = unsigned(window.number), unsigned(window.number + 1)
    for index in range(len(cursors)):
        cursor = cursors[index]
        cursor.start = lists.directory[cursor.slot, here, cursor.kind]
        cursor.stop = lists.directory[cursor.slot, after, cursor.kind]
        weight, size = cursor.weight * window.factor, signed(cursor.stop - cursor.start)
        most = int32(lists.directory[cursor.slot, here, MOST_REPEATS])
        # One more, in case float32 rounds a smaller gain above the largest.
        repeat_bound = _repeat_gain(weight, most, window.longest, window.shortest, window) + 1
        bound = int32(weight + single(ROUND_UP)) if cursor.kind == MATCHES else repeat_bound
        cursor.bound = bound * (size > 0)
        total_bound, postings = total_bound + cursor.bound, postings + size
        if cursor.required and size < fewest:
            lead, fewest = index, size
        prefetch(lists.docs[cursor.kind], cursor.start)
        prefetch(lists.docs[cursor.kind], cursor.start + 32)
        if cursor.kind != MATCHES:
            prefetch(lists.repeat_counts, cursor.start)
            prefetch(lists.repeat_lengths, cursor.start)
    return total_bound, postings, lead


@step
def _lane(four: int, lane: int) -> int:
    return four >> unsigned(16 * lane) & unsigned(0xFFFF)


@step
def _accumulate(lists: Lists, window: Window, cursor: Any, space: Workspace) -> None:
    docs, accumulator = lists.docs[cursor.kind][cursor.start : cursor.stop], space.accumulator
    whole = len(docs) & ~3
    if cursor.kind == MATCHES:
        gain = cursor.bound
        for index in range(0, whole, 4):  # One load for four docs.
            four = load_word(docs, index)
            for lane in range(4):
                accumulator[_lane(four, lane)] += gain
        for doc in docs[whole:]:
            accumulator[doc] += gain
        return
    counts, lengths = lists.repeat_counts[cursor.start :], lists.repeat_lengths[cursor.start :]
    weight = cursor.weight * window.factor
    for index in range((len(docs) + 15) & -16):  # A loop of its own, in whole vectors.
        space.gains[index] = _repeat_gain(
            weight, counts[index], lengths[index], lengths[index], window
        )
    for index in range(0, whole, 4):
        four, gains = load_word(docs, index), load_word(space.gains, index)
        for lane in range(4):
            accumulator[_lane(four, lane)] += _lane(gains, lane)
    for index in range(whole, len(docs)):
        accumulator[docs[index]] += space.gains[index]


@step
def keep_from(floor: int, count: int, space: Workspace) -> int:
    """Drop the survivors that are estimated below the floor.

    A pass of its own: a store whose place depends on a slow load holds up all the loads after it.
    """
    kept = signed(0)
    for start in range(0, count, LANES):
        mask = reaching(space.estimates, start, count, floor)
        while mask:
            lane, mask = pop_lane(mask)
            index = unsigned(start) + lane
            doc, estimate = space.survivors[index], space.estimates[index]
            space.survivors[unsigned(kept)], space.estimates[unsigned(kept)] = doc, estimate
            kept += 1
    return kept


@step
def _collect_by_walking(lists: Lists, essential: Array, floor: int, space: Workspace) -> int:
    count = signed(0)
    for number in essential:
        cursor = space.cursors[unsigned(number)]
        docs = lists.docs[cursor.kind][cursor.start : cursor.stop]
        survivors, estimates = space.survivors[count:], space.estimates[count:]
        for index in range(len(docs)):
            survivors[index] = docs[index]
        for index in range(len(docs)):
            estimates[index] = space.accumulator[docs[index]]
        for index in range(len(docs)):  # So a doc that is in a later list too is kept only once.
            space.accumulator[docs[index]] = 0
        count += len(docs)
    return keep_from(floor, count, space)


@step
def _collect_by_scanning(size: int, floor: int, space: Workspace) -> int:
    groups = count = signed(0)
    for start in range(0, size, LANES):
        mask = lanes_at_least(space.accumulator, start, floor)
        space.masks[unsigned(groups), 0], space.masks[unsigned(groups), 1] = mask, start
        groups += mask != 0
    for group in range(groups):
        mask, start = space.masks[group, 0], space.masks[group, 1]
        while mask:
            lane, mask = pop_lane(mask)
            doc = start + lane
            space.survivors[unsigned(count)] = doc
            space.estimates[unsigned(count)] = space.accumulator[doc]
            count += 1
    for doc in range(size):
        space.accumulator[doc] = 0
    return count


@step
def _look_up(lists: Lists, window: Window, cursor: Any, count: int, space: Workspace) -> None:
    """Add a deferred list to the survivors' estimates."""
    survivors, estimates, bound = space.survivors[:count], space.estimates, cursor.bound
    if cursor.bitmap >= 0:
        bitmap = lists.bitmaps[cursor.bitmap]
        for index in range(count):  # Apart from the adding, or it would become a branch.
            space.found[index] = has_bit(bitmap, window.start + survivors[index])
        for index in range(count):
            estimates[index] += bound * space.found[index]
        return
    docs, weight = (
        lists.docs[cursor.kind][cursor.start : cursor.stop],
        cursor.weight * window.factor,
    )
    locate(docs, survivors, space.places, space.found)
    if cursor.kind == MATCHES:
        for index in range(count):
            estimates[index] += bound * (docs[space.found[index]] == survivors[index])
        return
    for index in range(count):
        if docs[space.found[index]] == survivors[index]:
            at = unsigned(cursor.start + space.found[index])
            tf, length = lists.repeat_counts[at], lists.repeat_lengths[at]
            estimates[index] += _repeat_gain(weight, tf, length, length, window)


@step
def _prefetch_bitmap(lists: Lists, window: Window, number: int) -> None:
    if number >= 0:
        for byte in range(window.start >> 3, (window.start + window.size) >> 3, 64):
            prefetch(lists.bitmaps[number], byte)


@step
def _start_from_union(
    lists: Lists, window: Window, cursors: Array, postings: int, threshold: int, space: Workspace
) -> tuple[int, int, int]:
    """Add up the essential lists. Returns the survivors, the deferred lists and their bound."""
    essential = deferred = deferred_bound = signed(0)
    for index in range(len(cursors)):
        cursor = cursors[index]
        size, reach = signed(cursor.stop - cursor.start), deferred_bound + cursor.bound
        if size == 0:
            continue
        # A doc found only in deferred lists must fall short. Deferring all that this allows
        # leaves too many survivors to look up, unless the list is much of the remaining work.
        if reach < threshold and (reach < _DEFERRED_SHARE * threshold or 3 * size > postings):
            space.deferred[deferred] = index
            deferred += 1
            deferred_bound, postings = reach, postings - size
        else:
            space.essential[essential] = index
            essential += 1
            _accumulate(lists, window, cursor, space)
    space.effort[READ] += postings
    if deferred and postings > _SURVIVORS_WORTH_A_PREFETCH:
        _prefetch_bitmap(lists, window, cursors[unsigned(space.deferred[deferred - 1])].bitmap)
    floor = threshold - deferred_bound
    if postings * _SCAN_DENSITY > window.size:
        return _collect_by_scanning(window.size, floor, space), deferred, deferred_bound
    return (
        _collect_by_walking(lists, space.essential[:essential], floor, space),
        deferred,
        deferred_bound,
    )


@step
def _start_from_required(
    lists: Lists, cursors: Array, lead: int, space: Workspace
) -> tuple[int, int]:
    """All hits are in the lead list. Defers every other, so that the required are looked up first."""
    docs = lists.docs[MATCHES][cursors[lead].start : cursors[lead].stop]
    for index in range(len(docs)):
        space.survivors[index], space.estimates[index] = docs[index], cursors[lead].bound
    space.effort[READ] += len(docs)
    deferred = signed(0)
    for required in range(2):
        for index in range(len(cursors)):
            space.deferred[deferred] = index
            cursor = cursors[index]
            deferred += cursor.required == required and index != lead and cursor.stop > cursor.start
    return len(docs), deferred


@step
def sift_window(
    lists: Lists, window: Window, cursors: Array, threshold: int, space: Workspace
) -> int:
    """Leave the docs whose estimate reaches the threshold in space.survivors, and count them."""
    total_bound, postings, lead = _move_cursors(lists, window, cursors)
    if total_bound < threshold:
        return 0
    needed = signed(0)  # What a doc has if it is in all the required lists so far.
    if lead < 0:
        count, deferred, rest = _start_from_union(
            lists, window, cursors, postings, threshold, space
        )
    else:
        count, deferred = _start_from_required(lists, cursors, lead, space)
        needed, rest = signed(cursors[lead].bound), total_bound - cursors[lead].bound
    while deferred and count:
        deferred -= 1
        cursor = cursors[unsigned(space.deferred[deferred])]
        _look_up(lists, window, cursor, count, space)
        space.effort[READ] += count
        rest, needed = rest - cursor.bound, needed + cursor.bound * cursor.required
        count = keep_from(max(threshold - rest, needed), count, space)
    return count
