"""In what form do kernels read a term's postings?

Files hold postings as dense bit codes. A term is decoded when a query first uses it, into two
lists: its *matches*, and the few *repeats* among them, with tf > 1. Both are cut by window.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import cut_by_weight, offsets_of, with_room
from ..kernels.intrinsics import LANES
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..segment.postings import Postings, TermBuffer, read_counts
from .layout import COARSE_SHIFT, Layout

_BITMAP_DENSITY = 128  # A term in one of this many docs also gets a bitmap.
_NOT_LOADED = -2
_POSTINGS_AT_ONCE = 1 << 20
FRACTIONS = 256  # Counts that need not be whole are estimated in these steps, rounded up.

# Columns of the directory.
MATCHES, REPEATS, MOST_REPEATS = range(3)


class Counted(NamedTuple):
    """List i has the live docs[offsets[i]:offsets[i + 1]], and their counts or else values."""

    offsets: Array  # int64
    docs: Array  # uint32
    counts: Array  # uint32
    values: Array  # float64: the tf that would score the same in a document without fields


class Lists(NamedTuple):
    window_starts: Array  # int64: each window's first doc, and the end of the last
    first_rows: Array  # uint32: each window's lowest row
    lengths: Array  # uint32, by doc
    coarse_lengths: Array  # of every 128th doc, and of the last
    rows: Array  # uint32, by doc
    # uint32 [slot, window, column]: where a term's two lists start in a window, and its highest
    # count there. After the last window come the lists' ends and the highest count of all.
    directory: Array
    docs: tuple[Array, Array]  # uint16: matches and repeats, counted from their window's start
    repeat_counts: Array  # int32
    repeat_lengths: Array  # float32
    one: int  # the count that stands for tf = 1: 1, or FRACTIONS where there are values
    values: Array  # float64, beside the matches; or empty
    bitmap_numbers: Array  # int32, by slot; -1 for none
    bitmaps: Array  # uint8 [number, doc >> 3]


@step
def length_of(lists: Lists, doc: int) -> int:
    """Lengths ascend and seldom change, so a table that stays in the cache mostly has the answer."""
    block = unsigned(doc >> COARSE_SHIFT)
    if lists.coarse_lengths[block] == lists.coarse_lengths[block + unsigned(1)]:
        return signed(lists.coarse_lengths[block])
    return signed(lists.lengths[unsigned(doc)])


class ListStore:
    """Only ever appended to, so the Lists that one thread got stay valid while another adds."""

    def __init__(self, layout: Layout, with_values: bool) -> None:
        self._used = np.zeros(4, np.int64)  # slots, matches, repeats, bitmaps
        self.memory = 0
        self.lists = Lists(
            layout.window_starts,
            layout.first_rows,
            layout.lengths,
            layout.coarse_lengths,
            layout.rows,
            directory=np.empty((0, len(layout.window_starts), 3), np.uint32),
            docs=(np.empty(0, np.uint16), np.empty(0, np.uint16)),
            repeat_counts=np.empty(0, np.int32),
            repeat_lengths=np.empty(0, np.float32),
            one=FRACTIONS if with_values else 1,
            values=np.empty(0),
            bitmap_numbers=np.empty(0, np.int32),
            bitmaps=np.empty((0, len(layout.rows) // 8 + 1), np.uint8),
        )

    def append(self, counted: Counted) -> Array:
        """Returns the new lists' slots."""
        lists, sizes = self.lists, np.diff(counted.offsets)
        dense = sizes * _BITMAP_DENSITY >= len(lists.rows)
        total = int(counted.offsets[-1])
        room = total + LANES  # Kernels read whole vectors, past the end of a list.
        slots, matches, repeats, bitmaps = self._used.tolist()
        match_docs, repeat_docs = lists.docs
        self.lists = lists = lists._replace(
            directory=with_room(lists.directory, slots, len(sizes)),
            docs=(with_room(match_docs, matches, room), with_room(repeat_docs, repeats, room)),
            repeat_counts=with_room(lists.repeat_counts, repeats, room),
            repeat_lengths=with_room(lists.repeat_lengths, repeats, room),
            values=with_room(lists.values, matches, room) if lists.one > 1 else lists.values,
            bitmap_numbers=with_room(lists.bitmap_numbers, slots, len(sizes)),
            bitmaps=with_room(lists.bitmaps, bitmaps, int(dense.sum())),
        )
        if lists.one > 1:
            lists.values[matches : matches + total] = counted.values[:total]
        _append_lists(counted, dense, lists, self._used)
        each = 12 * len(lists.window_starts), 2 + 8 * (lists.one > 1), 10, lists.bitmaps.shape[1]
        self.memory = int(self._used @ each)
        return np.arange(slots, slots + len(sizes), dtype=np.int32)


class ListCache:
    """The lists of the terms that queries have used so far."""

    def __init__(
        self, layout: Layout, count: Callable[[Array], Counted] | None = None, variants: int = 1
    ) -> None:
        """`count` gives values in place of plain counts, for each variant of all terms in turn."""
        self._layout, self._count = layout, count
        self._store = ListStore(layout, with_values=count is not None)
        self._lock = threading.Lock()
        self._slots = np.full(variants * layout.term_count + 1, _NOT_LOADED, np.int32)
        self._slots[-1] = -1

    @property
    def memory(self) -> int:
        return self._store.memory

    def load(self, terms: Array) -> tuple[Lists, Array]:
        """The lists, and the slot of each of the distinct terms in them: -1 for term -1."""
        with self._lock:
            slots = self._slots[terms]
            if _NOT_LOADED in slots.tolist():
                self._add(terms[slots == _NOT_LOADED])
                slots = self._slots[terms]
            return self._store.lists, slots

    def _add(self, terms: Array) -> None:
        sizes = self._layout.segment.doc_freqs.take(terms, mode="wrap")
        for run in cut_by_weight(sizes, _POSTINGS_AT_ONCE):
            counted = self._count(terms[run]) if self._count else decode(self._layout, terms[run])
            self._slots[terms[run]] = self._store.append(counted)


def decode(layout: Layout, terms: Array) -> Counted:
    postings = layout.segment.postings(terms)
    offsets = offsets_of(postings.doc_freqs[terms])
    buffer = TermBuffer.with_room(int(offsets[-1]))
    _decode(postings, terms, buffer, offsets)
    if layout.has_deletes:
        _keep_live(layout.alive, buffer, offsets)
    return Counted(offsets, buffer.docs, buffer.counts, np.empty(0))


@kernel
def _decode(postings: Postings, terms: Array, into: TermBuffer, offsets: Array) -> None:
    for index in range(len(terms)):
        own = TermBuffer(into.docs[offsets[index] :], into.counts[offsets[index] :], into.indices)
        read_counts(postings, signed(terms[index]), own)


@kernel
def _keep_live(alive: Array, buffer: TermBuffer, offsets: Array) -> None:
    docs, counts, first, kept = buffer.docs, buffer.counts, signed(0), signed(0)
    for index in range(1, len(offsets)):
        for place in range(unsigned(first), unsigned(offsets[index])):
            doc = docs[place]
            docs[unsigned(kept)], counts[unsigned(kept)] = doc, counts[place]
            kept += signed(alive[doc])
        first, offsets[index] = offsets[index], kept


@step
def _measure_repeats(lists: Lists, start: int, first: int, stop: int) -> int:
    """Fill in the lengths of one window's repeats, and return their highest count."""
    most = signed(lists.one)
    for at in range(unsigned(first), unsigned(stop)):
        lists.repeat_lengths[at] = length_of(lists, start + lists.docs[REPEATS][at])
        most = max(most, signed(lists.repeat_counts[at]))
    return most


@step
def _cut_by_window(docs: Array, counts: Array, lists: Lists, used: Array) -> None:
    directory, first_match, repeats = lists.directory[used[0]], used[1], used[2]
    index, most_of_all, (match_docs, repeat_docs) = signed(0), signed(lists.one), lists.docs
    for window in range(len(lists.window_starts) - 1):
        start, stop, first = lists.window_starts[window], lists.window_starts[window + 1], repeats
        directory[window, MATCHES], directory[window, REPEATS] = first_match + index, repeats
        while index < len(docs) and docs[unsigned(index)] < stop:
            doc, count, at = docs[unsigned(index)], counts[unsigned(index)], unsigned(repeats)
            match_docs[unsigned(first_match + index)] = repeat_docs[at] = doc - start
            lists.repeat_counts[at] = count
            repeats += count > lists.one
            index += 1
        directory[window, MOST_REPEATS] = most = _measure_repeats(lists, start, first, repeats)
        most_of_all = max(most_of_all, most)
    directory[-1, MATCHES] = used[1] = first_match + index
    directory[-1, REPEATS] = used[2] = repeats
    directory[-1, MOST_REPEATS] = most_of_all


@kernel
def _append_lists(counted: Counted, dense: Array, lists: Lists, used: Array) -> None:
    for index in range(len(dense)):
        run = slice(counted.offsets[index], counted.offsets[index + 1])
        _cut_by_window(counted.docs[run], counted.counts[run], lists, used)
        lists.bitmap_numbers[used[0]] = used[3] if dense[index] else -1
        used[0] += 1
        if dense[index]:
            bitmap = lists.bitmaps[used[3]]
            used[3] += 1
            for byte in range(len(bitmap)):
                bitmap[byte] = 0
            for doc in counted.docs[run]:
                bitmap[unsigned(doc >> 3)] |= 1 << (doc & 7)
