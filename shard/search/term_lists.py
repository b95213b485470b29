"""What are some terms' postings across a whole index, as plain arrays?

A live document's *position* counts through the segments in turn, and through each one's docs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import offsets_of, sizes_of
from ..kernels.jit import Array, kernel, unsigned
from ..kernels.strings import Strings
from ..segment.live import LiveSegment
from ..segment.postings import Postings, TermBuffer, read_counts


class TermLists(NamedTuple):
    """Term t has the postings offsets[t]:offsets[t + 1], by ascending position."""

    offsets: Array  # int64
    positions: Array  # uint32
    counts: Array  # uint32

    @staticmethod
    def read(segments: Sequence[LiveSegment], terms: Strings) -> "TermLists":
        found = [live.segment.dictionary.find(terms) for live in segments]
        doc_freqs = np.zeros(terms.size, np.int64)
        for live, numbers in zip(segments, found, strict=True):
            doc_freqs += live.statistics(numbers).doc_freqs
        offsets = offsets_of(doc_freqs)
        lists = TermLists(offsets, *np.empty((2, offsets[-1]), np.uint32))
        cursors, first = offsets[:-1].copy(), 0
        for live, numbers in zip(segments, found, strict=True):
            alive = live.alive[live.segment.rows]
            positions = np.where(alive, first + np.cumsum(alive) - 1, -1)
            postings = live.segment.postings(numbers[numbers >= 0])
            _append(postings, numbers, positions, TermBuffer.with_room(len(alive)), cursors, lists)
            first += live.ref.live
        return lists

    @property
    def doc_freqs(self) -> Array:
        return sizes_of(self.offsets)

    def doc_freqs_by_group(self, groups: Array, group_count: int) -> Array:
        """[group, term], given the group (uint16) of each position."""
        counts = np.zeros((len(self.offsets) - 1, group_count), np.int64)
        _count_by_group(self, groups, counts)
        return np.ascontiguousarray(counts.T)


def rows_by_position(live: LiveSegment) -> Array:
    rows = live.segment.rows
    return rows[live.alive[rows]]


@kernel
def _append(
    postings: Postings, terms: Array, positions: Array, buffer: TermBuffer, cursors: Array,
    into: TermLists,
) -> None:  # fmt: skip
    for term in range(len(terms)):
        if terms[term] < 0:
            continue
        read_counts(postings, terms[term], buffer)
        at, end = cursors[term], into.offsets[term + 1]
        for index in range(postings.doc_freqs[terms[term]]):
            position = positions[buffer.docs[index]]
            if position >= 0 and at < end:
                into.positions[unsigned(at)] = position
                into.counts[unsigned(at)] = buffer.counts[index]
                at += 1
        cursors[term] = at


@kernel
def _count_by_group(lists: TermLists, groups: Array, counts: Array) -> None:
    for term in range(len(counts)):
        of_term = counts[term]
        for position in lists.positions[lists.offsets[term] : lists.offsets[term + 1]]:
            of_term[groups[position]] += 1
