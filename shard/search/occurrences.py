"""In which fields, and at which positions, does a term occur? Decoded on first use, like lists."""

import threading
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import with_room
from ..kernels.jit import Array, kernel, signed, unsigned
from ..segment.postings import (
    FIELD_BITS,
    MAX_FIELDS,
    NO_POSITIONS,
    Positions,
    Postings,
    TermBuffer,
    read_counts,
    read_occurrences,
    read_positions,
)
from .layout import Layout


class Occurrences(NamedTuple):
    places: Array  # uint32: doc << FIELD_BITS | field, ascending for each term; live docs only
    positions: Array  # uint32, or empty


class OccurrenceCache:
    def __init__(self, layout: Layout, with_positions: bool) -> None:
        self._layout, self._with_positions = layout, with_positions
        self._lock = threading.Lock()
        self._used = 0
        self._all = Occurrences(np.empty(0, np.uint32), np.empty(0, np.uint32))
        self._ranges: dict[int, tuple[int, int]] = {-1: (0, 0)}
        self._field_doc_freqs: dict[int, list[int]] = {}

    @property
    def memory(self) -> int:
        entries = len(self._ranges) + len(self._field_doc_freqs)
        return self._used * 4 * (1 + self._with_positions) + 150 * entries

    def load(self, terms: Array) -> tuple[Occurrences, Array]:
        """The occurrences, and where each term's start and stop in them."""
        with self._lock:
            if missing := set(terms.tolist()) - self._ranges.keys():
                self._decode(np.array(sorted(missing), np.int64))
            ranges = [self._ranges[term] for term in terms.tolist()]
            return self._all, np.array(ranges, np.int64).reshape(-1, 2)

    def field_doc_freqs(self, terms: Array) -> Array:
        """[the segment's field, term]"""
        known, fields = self._field_doc_freqs, len(self._layout.segment.field_names)
        if missing := [term for term in terms.tolist() if term not in known]:
            occurrences, ranges = self.load(np.array(missing))
            counts = np.zeros((fields, len(missing)), np.int64)
            _count_docs_by_field(occurrences.places, ranges, counts)
            known.update(zip(missing, counts.T.tolist(), strict=True))
        rows = [known[term] for term in terms.tolist()]
        return np.array(rows, np.int64).reshape(len(terms), fields).T

    def _decode(self, terms: Array) -> None:
        segment, used = self._layout.segment, self._used
        postings, totals = segment.postings(terms), np.empty(len(terms), np.int64)
        _total_counts(postings, terms, TermBuffer.with_room(postings.doc_count), totals)
        places, positions = self._all
        stored = segment.positions(terms) if self._with_positions else None
        room = int(totals.sum())
        positions = with_room(positions, used, room) if stored else positions
        self._all = Occurrences(with_room(places, used, room), positions)
        buffer, ends = TermBuffer.with_room(int(totals.max())), np.empty(len(terms), np.int64)
        _append(
            postings,
            stored or NO_POSITIONS,
            terms,
            self._layout.alive,
            buffer,
            used,
            self._all,
            ends,
        )
        starts = [used, *ends.tolist()]
        self._ranges.update(zip(terms.tolist(), pairwise(starts), strict=True))
        self._used = starts[-1]


@kernel
def _total_counts(postings: Postings, terms: Array, buffer: TermBuffer, totals: Array) -> None:
    for index in range(len(terms)):
        read_counts(postings, terms[index], buffer)
        total = 0
        for count in buffer.counts[: postings.doc_freqs[terms[index]]]:
            total += count
        totals[index] = total


@kernel
def _append(
    postings: Postings, stored: Positions, terms: Array, alive: Array, buffer: TermBuffer,
    used: int, into: Occurrences, ends: Array,
) -> None:  # fmt: skip
    for index in range(len(terms)):
        first, has_positions = used, len(stored.offsets) > 0
        count = read_occurrences(postings, terms[index], buffer, into.places[first:])
        if has_positions:
            read_positions(
                stored, terms[index], into.places[first : first + count], into.positions[first:]
            )
        for at in range(first, first + count):
            place = into.places[unsigned(used)] = into.places[unsigned(at)]
            if has_positions:
                into.positions[unsigned(used)] = into.positions[unsigned(at)]
            used += signed(alive[unsigned(place >> FIELD_BITS)])
        ends[index] = used


@kernel
def _count_docs_by_field(places: Array, ranges: Array, counts: Array) -> None:
    for term in range(len(ranges)):
        previous = signed(-1)
        for place in places[ranges[term, 0] : ranges[term, 1]]:
            counts[unsigned(place & (MAX_FIELDS - 1)), term] += place != previous
            previous = signed(place)
