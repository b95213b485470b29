"""How does a segment become analysed documents again, for a merge? From its postings alone."""

import numpy as np

from ..kernels.arrays import cut_by_weight, inverse, offsets_of
from ..kernels.jit import Array, kernel, unsigned
from .documents import Documents, memory_costs
from .live import LiveSegment
from .postings import (
    FIELD_BITS,
    MAX_FIELDS,
    Positions,
    Postings,
    TermBuffer,
    read_occurrences,
    read_positions,
)
from .reader import Segment

_NO_POSITIONS = Positions(np.empty(0, np.int64), np.empty(0, np.uint8))


def live_slices(live: LiveSegment, memory: int) -> list[Array]:
    """The live rows, in groups that each unpack within the memory."""
    segment = live.segment
    rows, record_sizes = segment.rows, None
    if segment.records is not None:  # In stored order, so that each block is read only once.
        rows = inverse(segment.record_numbers)
        record_sizes = 3 * segment.records.sizes[segment.record_numbers].astype(np.int64)
    rows = rows[live.alive[rows]]
    tokens = segment.lengths.astype(np.int64)
    costs = memory_costs(segment.ids, tokens, "positions" in segment.file, record_sizes)
    return [rows[run] for run in cut_by_weight(costs[rows], memory)]


def unpack(segment: Segment, rows: Array) -> Documents:
    lengths = segment.field_lengths()[rows]
    offsets = offsets_of(lengths.ravel())
    starts = offsets[:-1].reshape(lengths.shape)
    cursors = np.full((len(segment.rows), lengths.shape[1]), -1, np.int32)
    docs = inverse(segment.rows)[rows]
    cursors[docs] = starts

    stored_positions = segment.positions()
    tokens = np.empty(offsets[-1], np.uint32)
    positions = np.empty(len(tokens) if stored_positions else 0, np.uint32)
    # Room for one term to be every token. Only the pages that get used take memory.
    room = int(segment.lengths.sum())
    used = np.zeros(segment.terms.size, bool)
    _deal_out(
        segment.postings(), stored_positions or _NO_POSITIONS, TermBuffer.with_room(room),
        np.empty((2, room), np.uint32), cursors, tokens, positions, used,
    )  # fmt: skip
    if not np.array_equal(cursors[docs], starts + lengths):
        raise segment.file.damaged("its postings disagree with its documents' lengths")
    routes = segment.routes()
    return Documents(
        field_names=segment.field_names,
        ids=segment.ids.take(rows),
        arrivals=segment.arrivals()[rows],
        routes=None if routes is None else routes.take(rows),
        records=segment.read_records(rows),
        terms=segment.terms.take(np.flatnonzero(used)),
        starts=starts,
        lengths=lengths,
        tokens=tokens,
        positions=positions if stored_positions else None,
    )


@kernel
def _deal_out(
    postings: Postings, stored_positions: Positions, buffer: TermBuffer, decoded: Array,
    cursors: Array, tokens: Array, positions: Array, used: Array,
) -> None:  # fmt: skip
    """Hand each occurrence to its document and field, unless that has no cursor."""
    occurrences, term_positions, number = decoded[0], decoded[1], 0
    for term in range(len(used)):
        count = read_occurrences(postings, term, buffer, occurrences)
        if len(positions):
            read_positions(stored_positions, term, occurrences[:count], term_positions)
        for index in range(count):
            doc = unsigned(occurrences[index] >> FIELD_BITS)
            field = unsigned(occurrences[index] & (MAX_FIELDS - 1))
            place = cursors[doc, field]
            if place >= 0:
                cursors[doc, field] = place + 1
                tokens[min(place, len(tokens) - 1)], used[term] = number, True
                if len(positions):
                    positions[min(place, len(tokens) - 1)] = term_positions[index]
        number += used[term]
