"""How do lists shrink to the docs that a filter keeps? Searching them is then a plain search."""

import numpy as np

from ..kernels.arrays import pooled
from ..kernels.intrinsics import LANES
from ..kernels.jit import Array, kernel, signed, step, unsigned
from .exact import count_term
from .lanes import pop_lane, reaching
from .layout import Layout
from .lists import MATCHES, Counted, Lists, ListStore
from .lookup import has_bit
from .workspace import Workspace


def restricted(
    layout: Layout, lists: Lists, slots: Array, mask: Array, space: Workspace
) -> tuple[Lists, Array]:
    """New lists, for the docs that the mask keeps, and the slots in them. -1 stays -1."""
    docs, present = np.flatnonzero(mask), slots[slots >= 0]
    sizes = lists.directory[present, -1, MATCHES] - lists.directory[present, 0, MATCHES]
    room, offsets = int(np.minimum(sizes, len(docs)).sum()), np.zeros(len(present) + 1, np.int64)
    counted = Counted(
        offsets, pooled(room, np.uint32), pooled(room, np.uint32), pooled(room, np.float64)
    )
    _restrict(
        lists,
        present,
        mask.view(np.uint8),
        docs,
        docs.searchsorted(lists.window_starts),
        space,
        counted,
    )
    store, new_slots = ListStore(layout, with_values=lists.one > 1), slots.copy()
    new_slots[slots >= 0] = store.append(counted)
    return store.lists, new_slots


@step
def _kept_matches(
    lists: Lists, slot: int, window: int, mask: Array, allowed: Array, space: Workspace
) -> int:
    """Leave them in space.survivors. Goes through whichever is shorter: the list or the filter."""
    entries, start = lists.directory[slot, window:], lists.window_starts[window]
    docs, present = lists.docs[MATCHES][entries[0, MATCHES] : entries[1, MATCHES]], space.gains
    if lists.bitmap_numbers[slot] >= 0 and len(allowed) < len(docs):
        bitmap, docs = lists.bitmaps[lists.bitmap_numbers[slot]], space.found[: len(allowed)]
        for index in range(len(allowed)):
            docs[index], present[index] = allowed[index] - start, has_bit(bitmap, allowed[index])
    else:
        local_mask = mask[start:]
        for index in range(len(docs)):
            present[index] = local_mask[docs[index]]
    count = signed(0)
    for first in range(0, len(docs), LANES):
        lanes = reaching(present, first, len(docs), 1)
        while lanes:
            lane, lanes = pop_lane(lanes)
            space.survivors[unsigned(count)] = docs[unsigned(first) + lane]
            count += 1
    return count


@kernel
def _restrict(
    lists: Lists,
    slots: Array,
    mask: Array,
    docs: Array,
    firsts: Array,
    space: Workspace,
    into: Counted,
) -> None:
    filled = signed(0)
    for number in range(len(slots)):
        slot = signed(slots[number])
        for window in range(len(firsts) - 1):
            entries, allowed = (
                lists.directory[slot, window:],
                docs[firsts[window] : firsts[window + 1]],
            )
            if len(allowed) == 0 or entries[0, MATCHES] == entries[1, MATCHES]:
                continue
            kept = space.survivors[: _kept_matches(lists, slot, window, mask, allowed, space)]
            for index in range(count_term(lists, slot, window, kept, space)):
                at, value = unsigned(filled + index), space.counts[index]
                into.docs[at], into.values[at] = lists.window_starts[window] + kept[index], value
                into.counts[at] = signed(np.ceil(value * lists.one))
            filled += len(kept)
        into.offsets[number + 1] = filled
