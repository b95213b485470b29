"""In what form do kernels read a term's postings?

Files hold postings as dense bit codes. A term is decoded when a query first uses it, into two
lists: its *matches*, and the few *repeats* among them, with tf >= 2. Both are cut into windows of
docs that have nearly the same length. Nothing here depends on a query, k1, b or the statistics.
"""

import threading
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import with_room
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..scoring.models import Model
from ..segment.live import LiveSegment
from ..segment.postings import Postings, TermBuffer, read_counts

WINDOW_DOCS = 1 << 15
_SMALL_WINDOW = 1024
_BITMAP_DENSITY = 128  # A term in one of this many docs also gets a bitmap.

# Columns of the directory.
MATCHES, REPEATS, MOST_REPEATS = range(3)


class Lists(NamedTuple):
    window_starts: Array  # int64: each window's first doc, and the end of the last
    lengths: Array  # uint32, by doc
    rows: Array  # uint32, by doc
    # uint32 [slot, window, column]: where a term's two lists start in a window, and its highest tf
    directory: Array
    docs: tuple[Array, Array]  # uint16: matches and repeats, counted from their window's start
    repeat_counts: Array  # int32
    repeat_lengths: Array  # float32
    bitmap_numbers: Array  # int32, by slot; -1 for none
    bitmaps: Array  # uint8 [number, doc >> 3]


def cut_windows(lengths: Array) -> Array:
    """Lengths vary by a quarter within a window, or fourfold if it would otherwise be tiny."""

    def end_of(length: float) -> int:
        return int(lengths.searchsorted(np.uint32(min(length, 2**32 - 1)), side="right"))

    starts = [end_of(0)]  # Empty documents match nothing.
    while (start := starts[-1]) < len(lengths):
        shortest = int(lengths[start])
        wide = min(end_of(4 * shortest), start + _SMALL_WINDOW)
        starts.append(min(max(end_of(1.25 * shortest + 3), wide), start + WINDOW_DOCS))
    return np.array(starts, np.int64)


class ListCache:
    """Only ever appended to, so the Lists that one thread got stay valid while another loads."""

    def __init__(self, live: LiveSegment, model: Model) -> None:
        self._segment = segment = live.segment
        self._alive = live.alive[segment.rows]
        self._lock = threading.Lock()
        self._slots = np.full(segment.terms.size + 1, -1, np.int32)  # The last stands for "absent".
        self._used = np.zeros(4, np.int64)  # slots, matches, repeats, bitmaps
        lengths = model.lengths(segment.lengths[segment.rows])
        window_starts = cut_windows(lengths)
        self._lists = Lists(
            window_starts,
            lengths,
            segment.rows,
            directory=np.empty((0, len(window_starts), 3), np.uint32),
            docs=(np.empty(0, np.uint16), np.empty(0, np.uint16)),
            repeat_counts=np.empty(0, np.int32),
            repeat_lengths=np.empty(0, np.float32),
            bitmap_numbers=np.empty(0, np.int32),
            bitmaps=np.empty((0, len(lengths) // 8 + 1), np.uint8),
        )

    @property
    def memory(self) -> int:
        lists = self._lists
        return int(self._used @ [12 * len(lists.window_starts), 2, 10, lists.bitmaps.shape[1]])

    def load(self, terms: Array) -> tuple[Lists, Array]:
        """The lists, and the slot of each of the distinct terms in them: -1 for term -1."""
        with self._lock:
            missing = terms[(self._slots[terms] < 0) & (terms >= 0)]
            if len(missing):
                self._decode(missing)
            return self._lists, self._slots[terms]

    def _decode(self, terms: Array) -> None:
        postings = self._segment.postings(terms)
        doc_freqs = postings.doc_freqs[terms].astype(np.int64)
        dense = doc_freqs * _BITMAP_DENSITY >= postings.doc_count
        # One spare: each posting is written before it is known to be live or a repeat.
        lists, room = self._lists, int(doc_freqs.sum()) + 1
        slots, matches, repeats, bitmaps = self._used.tolist()
        match_docs, repeat_docs = lists.docs
        self._lists = lists = lists._replace(
            directory=with_room(lists.directory, slots, len(terms)),
            docs=(with_room(match_docs, matches, room), with_room(repeat_docs, repeats, room)),
            repeat_counts=with_room(lists.repeat_counts, repeats, room),
            repeat_lengths=with_room(lists.repeat_lengths, repeats, room),
            bitmap_numbers=with_room(lists.bitmap_numbers, slots, len(terms)),
            bitmaps=with_room(lists.bitmaps, bitmaps, int(dense.sum())),
        )
        buffer = TermBuffer.with_room(int(doc_freqs.max()))
        _append_terms(postings, terms, dense, self._alive, buffer, lists, self._used)
        self._slots[terms] = np.arange(slots, slots + len(terms))


@step
def _drop_deleted(buffer: TermBuffer, count: int, alive: Array) -> int:
    kept = signed(0)
    for index in range(count):
        doc = buffer.docs[index]
        buffer.docs[unsigned(kept)], buffer.counts[unsigned(kept)] = doc, buffer.counts[index]
        kept += signed(alive[doc])
    return kept


@step
def _append_lists(docs: Array, counts: Array, lists: Lists, used: Array) -> None:
    directory, first_match, repeats = lists.directory[used[0]], used[1], used[2]
    index, (match_docs, repeat_docs) = signed(0), lists.docs
    for window in range(len(lists.window_starts) - 1):
        start, stop, most = lists.window_starts[window], lists.window_starts[window + 1], signed(1)
        directory[window, MATCHES], directory[window, REPEATS] = first_match + index, repeats
        while index < len(docs) and docs[unsigned(index)] < stop:
            doc, count, at = docs[unsigned(index)], counts[unsigned(index)], unsigned(repeats)
            match_docs[unsigned(first_match + index)] = repeat_docs[at] = doc - start
            lists.repeat_counts[at], lists.repeat_lengths[at] = count, lists.lengths[doc]
            repeats += count > 1
            most = max(most, signed(count))
            index += 1
        directory[window, MOST_REPEATS] = most
    directory[-1, MATCHES] = used[1] = first_match + index
    directory[-1, REPEATS] = used[2] = repeats


@kernel
def _append_terms(
    postings: Postings, terms: Array, dense: Array, alive: Array, buffer: TermBuffer,
    lists: Lists, used: Array,
) -> None:  # fmt: skip
    for index in range(len(terms)):
        read_counts(postings, terms[index], buffer)
        docs = buffer.docs[
            : _drop_deleted(buffer, postings.doc_freqs[unsigned(terms[index])], alive)
        ]
        _append_lists(docs, buffer.counts, lists, used)
        lists.bitmap_numbers[used[0]] = used[3] if dense[index] else -1
        used[0] += 1
        if dense[index]:
            bitmap = lists.bitmaps[used[3]]
            used[3] += 1
            for byte in range(len(bitmap)):
                bitmap[byte] = 0
            for doc in docs:
                bitmap[unsigned(doc >> 3)] |= 1 << (doc & 7)
