"""How do analysed documents become a segment file?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import inverse, offsets_of, sizes_of
from ..kernels.interner import Interner
from ..kernels.intrinsics import prefetch
from ..kernels.jit import Array, kernel, signed, unsigned
from ..kernels.strings import Strings
from ..storage import Storage
from .container import write_container
from .documents import Documents
from .numbering import rows_by_doc
from .postings import FIELD_BITS, Inverted, encode_positions, encode_postings
from .records import record_sections

# Some of a batch of documents: the batch, and the indices of those chosen.
Selection = tuple[Documents, Array]
_NO_POSITIONS = np.empty(0, np.uint32)


class _Forward(NamedTuple):
    """Tokens by document and field, as in Documents."""

    starts: Array
    lengths: Array
    tokens: Array
    positions: Array


def write_segment(storage: Storage, name: str, selections: Sequence[Selection]) -> int:
    """Write the chosen documents, whose ids must be distinct. Returns the number of terms."""
    field_names, counts, lengths = _field_sizes(selections)
    sections, first = _sections(selections, field_names, counts, lengths), selections[0][0]
    meta = {"fields": field_names, "columns": list(first.columns), "learned": first.learned}
    mapped = ("postings", "positions", "records")
    return write_container(storage, name, meta, sections, mapped)["doc_freqs"]


def _field_sizes(selections: Sequence[Selection]) -> tuple[list[str], Array, Array]:
    """The names of all fields, the one with most tokens first, and each document's tokens and lengths."""
    names = list(dict.fromkeys(name for batch, _ in selections for name in batch.field_names))
    counts, lengths = np.zeros(
        (2, sum(len(chosen) for _, chosen in selections), len(names)), np.uint32
    )
    for (batch, chosen), place in zip(selections, _places(selections), strict=True):
        for column, name in enumerate(batch.field_names):
            counts[place, names.index(name)] = batch.counts[:, column][chosen]
            lengths[place, names.index(name)] = batch.lengths[:, column][chosen]
    order = np.argsort([-int(column.sum()) for column in lengths.T], kind="stable")
    return (
        [names[field] for field in order],
        counts.take(order, axis=1),
        lengths.take(order, axis=1),
    )


def _places(selections: Sequence[Selection]) -> Iterator[slice]:
    start = 0
    for _, chosen in selections:
        yield slice(start, start + len(chosen))
        start += len(chosen)


def _sections(
    selections: Sequence[Selection], field_names: list[str], counts: Array, lengths: Array
) -> Iterator[tuple[str, Array | Strings]]:
    ids = Strings.concat([batch.ids.take(chosen) for batch, chosen in selections])
    by_row = ids.sort_order()
    yield "ids", ids.take(by_row)
    yield "lengths", lengths.take(by_row, axis=0).T
    first = selections[0][0]
    if not np.array_equal(counts, lengths):
        yield "token_counts", counts.take(by_row, axis=0).T
    for key in first.columns:
        values = Strings.concat([batch.columns[key].take(chosen) for batch, chosen in selections])
        yield f"column {key}", values.take(by_row)
    arrivals = np.concatenate([batch.arrivals[chosen] for batch, chosen in selections])
    yield "arrival_steps", np.diff(arrivals[by_row], prepend=0)
    if routes := [b.routes.take(chosen) for b, chosen in selections if b.routes is not None]:
        yield "routes", Strings.concat(routes).take(by_row)
    if first.records is not None:
        yield "record_steps", np.diff(by_row, prepend=0).astype(np.int32)
        yield from record_sections(
            batch.records.take(chosen) for batch, chosen in selections if batch.records is not None
        )

    by_doc = by_row[rows_by_doc(np.einsum("df->d", lengths)[by_row])]
    terms, inverted = _invert(selections, field_names, counts, by_doc)
    postings = encode_postings(inverted, ids.size, len(field_names), first.learned)
    yield "terms", terms
    yield "doc_freqs", postings.doc_freqs
    yield "posting_sizes", sizes_of(postings.offsets).astype(np.uint32)
    yield "postings", postings.stream
    if first.positions is not None and not first.learned:
        positions = encode_positions(inverted)
        yield "position_sizes", sizes_of(positions.offsets).astype(np.uint32)
        yield "positions", positions.stream


def _invert(
    selections: Sequence[Selection], field_names: list[str], lengths: Array, by_doc: Array
) -> tuple[Strings, Inverted]:
    """The sorted terms and their occurrences, by a counting sort of all tokens."""
    offsets = offsets_of(lengths.ravel())
    tokens = np.empty(offsets[-1], np.uint32)
    positions = _NO_POSITIONS if selections[0][0].positions is None else np.empty_like(tokens)
    forward = _Forward(offsets[:-1].reshape(lengths.shape), lengths, tokens, positions)
    terms, totals = _collect(selections, field_names, forward)

    order = terms.sort_order()
    inverted = Inverted(offsets_of(totals[order]), np.empty_like(tokens), np.empty_like(positions))
    cursors = inverted.offsets[inverse(order)].astype(np.uint32)
    _scatter(forward, by_doc, cursors, inverted)
    return terms.take(order), inverted


def _collect(
    selections: Sequence[Selection], field_names: list[str], into: _Forward
) -> tuple[Strings, Array]:
    """Copy the chosen tokens, under one numbering of the terms. Returns those, and their counts."""
    vocabulary = Interner(max(batch.terms.size for batch, _ in selections))
    tallies = []
    for (batch, chosen), place in zip(selections, _places(selections), strict=True):
        positions = _NO_POSITIONS if batch.positions is None else batch.positions
        source = _Forward(batch.starts, batch.counts, batch.tokens, positions)
        target = into._replace(starts=into.starts[place], lengths=into.lengths[place])
        fields = np.array([field_names.index(name) for name in batch.field_names], np.int64)
        counts = np.zeros(batch.terms.size, np.uint32)
        _copy_tokens(source, chosen, fields, target, counts)

        used = np.flatnonzero(counts)
        numbers = np.empty(batch.terms.size, np.uint32)
        numbers[used] = vocabulary.number(batch.terms.take(used))
        if len(used):
            _renumber(into.tokens[target.starts[0, 0] :][: counts.sum()], numbers)
        tallies.append((numbers[used], counts[used]))
    totals = np.zeros(vocabulary.size, np.int64)
    for numbers, counts in tallies:
        totals[numbers] += counts
    return vocabulary.strings, totals


@kernel
def _copy_tokens(
    source: _Forward, chosen: Array, fields: Array, target: _Forward, counts: Array
) -> None:
    for index in range(len(chosen)):
        for column in range(len(fields)):
            start = unsigned(source.starts[chosen[index], column])
            place = unsigned(target.starts[index, fields[column]])
            for token in range(source.lengths[chosen[index], column]):
                target.tokens[place + token] = term = source.tokens[start + token]
                counts[term] += 1
                if len(target.positions):
                    target.positions[place + token] = source.positions[start + token]


@kernel
def _renumber(tokens: Array, numbers: Array) -> None:
    for index in range(len(tokens)):
        tokens[index] = numbers[tokens[index]]


@kernel
def _scatter(forward: _Forward, by_doc: Array, cursors: Array, into: Inverted) -> None:
    field_count, last = forward.lengths.shape[1], len(by_doc) - 1
    for doc in range(len(by_doc) if field_count else 0):
        # Documents are visited by length, which jumps about in memory.
        prefetch(forward.starts, by_doc[min(doc + 16, last)] * field_count)
        prefetch(forward.lengths, by_doc[min(doc + 16, last)] * field_count)
        upcoming = forward.starts[by_doc[min(doc + 8, last)], 0]
        prefetch(forward.tokens, upcoming)
        prefetch(forward.tokens, upcoming + 16)
        for field in range(field_count):
            start = forward.starts[by_doc[doc], field]
            for token in range(start, start + signed(forward.lengths[by_doc[doc], field])):
                term = forward.tokens[unsigned(token)]
                place = cursors[term]
                cursors[term] = place + 1
                into.occurrences[place] = doc << FIELD_BITS | field
                if len(into.positions):
                    into.positions[place] = forward.positions[unsigned(token)]
