"""How does a segment become analysed documents again, for a merge? From its postings alone."""

import numpy as np

from ..kernels.arrays import cut_by_weight, inverse, offsets_of
from ..kernels.jit import Array, kernel, signed, unsigned
from ..kernels.strings import Strings
from .documents import Documents, memory_costs
from .live import LiveSegment
from .postings import (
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
from .reader import Segment


def live_slices(live: LiveSegment, memory: int) -> list[Array]:
    """The live rows, in groups that each unpack within the memory."""
    segment = live.segment
    rows, record_sizes = segment.rows, None
    if segment.records is not None:  # In stored order, so that each block is read only once.
        rows = inverse(segment.record_numbers)
        record_sizes = 3 * segment.records.sizes[segment.record_numbers].astype(np.int64)
    rows = rows[live.alive[rows]]
    tokens = segment.token_counts().sum(axis=1, dtype=np.int64)
    costs = memory_costs(segment.ids, tokens, "positions" in segment.file, record_sizes)
    return [rows[run] for run in cut_by_weight(costs[rows], memory)]


def unpack(segment: Segment, rows: Array) -> Documents:
    token_counts, learned = segment.token_counts(), segment.file.meta["learned"]
    counts = token_counts[rows]
    offsets = offsets_of(counts.ravel())
    starts = offsets[:-1].reshape(counts.shape)
    cursors = np.full((len(segment.rows), counts.shape[1]), -1, np.int32)
    docs = inverse(segment.rows)[rows]
    cursors[docs] = starts

    stored_positions = segment.positions()
    tokens = np.empty(offsets[-1], np.uint32)
    positions = np.empty(len(tokens) if stored_positions or learned else 0, np.uint32)
    # Room for one term to be every token. Only the pages that get used take memory.
    room = int(token_counts.sum())
    used = np.zeros(segment.terms.size, bool)
    _deal_out(
        segment.postings(), stored_positions or NO_POSITIONS, TermBuffer.with_room(room),
        np.empty((2, room), np.uint32), cursors, tokens, positions, used,
    )  # fmt: skip
    if not np.array_equal(cursors[docs], starts + counts):
        raise segment.file.damaged("its postings disagree with its documents' lengths")
    routes, records = segment.routes(), segment.read_records(rows)
    return Documents(
        field_names=segment.field_names,
        ids=segment.ids.take(rows),
        arrivals=segment.arrivals()[rows],
        routes=None if routes is None else routes.take(rows),
        records=None if records is None else Strings.of(records),
        terms=segment.terms.take(np.flatnonzero(used)),
        starts=starts,
        counts=counts,
        lengths=segment.field_lengths()[rows],
        tokens=tokens,
        positions=positions if stored_positions or learned else None,
        columns={key: column.take(rows) for key, column in segment.columns.items()},
        learned=learned,
    )


@kernel
def _deal_out(
    postings: Postings, stored_positions: Positions, buffer: TermBuffer, decoded: Array,
    cursors: Array, tokens: Array, positions: Array, used: Array,
) -> None:  # fmt: skip
    """Hand each occurrence to its document and field, unless that has no cursor."""
    occurrences, term_positions, number = decoded[0], decoded[1], 0
    for term in range(len(used)):
        if len(positions) and not len(stored_positions.offsets):  # The counts are learned.
            read_counts(postings, term, TermBuffer(buffer.docs, term_positions, buffer.indices))
            count = signed(postings.doc_freqs[term])
            for index in range(count):
                occurrences[index] = buffer.docs[index] << FIELD_BITS
        else:
            count = read_occurrences(postings, term, buffer, occurrences)
        if len(positions) and len(stored_positions.offsets):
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
