"""How are one term's occurrences laid out?

In the postings stream, starting on a byte:
    its documents                   ascending; the term dictionary has their number
    which of them repeat the term   a count, ascending indices, then tf - 2 for each
    which occurrences lie outside   a count, ascending indices, then the field of each
      the segment's main field      (this part only if the segment has several fields)
In the positions stream: each occurrence's position, counted from the one before in its field.

Ranking reads the first two parts only.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.arrays import offsets_of
from ..kernels.jit import Array, kernel, signed, step, unsigned
from .codes import PADDING, Pen, get, get_ascending, next_byte, put, put_ascending

# An occurrence is document << FIELD_BITS | field, in 32 bits. Field 0 is the main one.
FIELD_BITS = 8
MAX_FIELDS = 1 << FIELD_BITS
MAX_DOCUMENTS = 1 << (32 - FIELD_BITS)
_POSITION_ORDER = 4
_MOST_BYTES_AN_OCCURRENCE = 20


class Inverted(NamedTuple):
    """Term t has occurrences[offsets[t]:offsets[t + 1]], ascending."""

    offsets: Array  # int64
    occurrences: Array  # uint32
    positions: Array  # uint32, or empty


class Postings(NamedTuple):
    doc_count: int
    field_count: int
    doc_freqs: Array  # uint32, for each term
    offsets: Array  # int64: each term's first byte
    stream: Array  # uint8


class Positions(NamedTuple):
    offsets: Array
    stream: Array


NO_POSITIONS = Positions(np.empty(0, np.int64), np.empty(0, np.uint8))


class TermBuffer(NamedTuple):
    """One term's documents and counts, and room for a list of indices."""

    docs: Array
    counts: Array
    indices: Array

    @staticmethod
    def with_room(size: int) -> "TermBuffer":
        return TermBuffer(*(np.empty(size + 1, np.uint32) for _ in range(3)))


def encode_postings(
    inverted: Inverted, doc_count: int, field_count: int, learned: bool
) -> Postings:
    """If the counts are `learned`, they are what the positions hold."""
    sizes = np.diff(inverted.offsets)
    postings = Postings(
        doc_count,
        field_count,
        np.empty(len(sizes), np.uint32),
        offsets_of(sizes),
        np.zeros(_MOST_BYTES_AN_OCCURRENCE * len(inverted.occurrences) + PADDING, np.uint8),
    )
    _encode_postings(inverted, learned, TermBuffer.with_room(sizes.max(initial=0)), postings)
    return postings._replace(stream=postings.stream[: postings.offsets[-1] + PADDING])


def encode_positions(inverted: Inverted) -> Positions:
    stream = np.zeros(8 * len(inverted.occurrences) + PADDING, np.uint8)
    offsets = np.zeros_like(inverted.offsets)
    _encode_positions(inverted, Positions(offsets, stream))
    return Positions(offsets, stream[: offsets[-1] + PADDING])


@step
def _count_by_document(occurrences: Array, into: TermBuffer) -> int:
    last, previous, count = signed(-1), signed(-1), 0
    for index in range(len(occurrences)):
        doc = signed(occurrences[index]) >> FIELD_BITS
        last += doc != previous
        count = count * (doc == previous) + 1
        into.docs[unsigned(last)], into.counts[unsigned(last)] = doc, count
        previous = doc
    return last + 1


@step
def _put_exceptions(
    stream: Array, pen: Pen, values: Array, mask: int, usual: int, indices: Array
) -> Pen:
    """Those values that, under the mask, are above the usual one."""
    count = signed(0)
    for index in range(len(values)):
        indices[unsigned(count)] = index
        count += (values[index] & mask) != usual
    pen = put(stream, pen, count, signed(0))
    pen = put_ascending(stream, pen, indices[:count], len(values))
    for index in indices[:count]:
        pen = put(stream, pen, signed(values[index] & mask) - usual - 1, signed(0))
    return pen


@step
def _add_exceptions(stream: Array, bit: int, values: Array, indices: Array) -> int:
    """Raise the values that are not the usual one, which all of them hold so far."""
    count, bit = get(stream, bit, signed(0))
    bit = get_ascending(stream, bit, indices[:count], len(values))
    for index in indices[:count]:
        excess, bit = get(stream, bit, signed(0))
        values[index] += excess + 1
    return bit


@kernel
def _encode_postings(inverted: Inverted, learned: bool, buffer: TermBuffer, into: Postings) -> None:
    pen, stream = (signed(0), signed(0), signed(0)), into.stream
    for term in range(len(into.doc_freqs)):
        occurrences = inverted.occurrences[inverted.offsets[term] : inverted.offsets[term + 1]]
        into.doc_freqs[term] = doc_freq = _count_by_document(occurrences, buffer)
        pen = put_ascending(stream, pen, buffer.docs[:doc_freq], into.doc_count)
        counts = inverted.positions[inverted.offsets[term] :] if learned else buffer.counts
        pen = _put_exceptions(stream, pen, counts[:doc_freq], signed(-1), signed(1), buffer.indices)
        if into.field_count > 1:
            field_mask = signed(MAX_FIELDS - 1)
            pen = _put_exceptions(stream, pen, occurrences, field_mask, signed(0), buffer.indices)
        pen = next_byte(pen)
        into.offsets[term + 1] = pen[0]


@kernel
def _encode_positions(inverted: Inverted, into: Positions) -> None:
    pen = (signed(0), signed(0), signed(0))
    for term in range(len(into.offsets) - 1):
        previous, base = signed(-1), signed(0)
        for index in range(inverted.offsets[term], inverted.offsets[term + 1]):
            occurrence = signed(inverted.occurrences[unsigned(index)])
            position = signed(inverted.positions[unsigned(index)])
            gap = position - base * (occurrence == previous)
            pen = put(into.stream, pen, gap, signed(_POSITION_ORDER))
            previous, base = occurrence, position
        pen = next_byte(pen)
        into.offsets[term + 1] = pen[0]


@step
def read_docs(postings: Postings, term: int, into: TermBuffer) -> int:
    """Decode a term's documents. Returns the bit at which its counts begin."""
    docs = into.docs[: postings.doc_freqs[term]]
    return get_ascending(postings.stream, 8 * postings.offsets[term], docs, postings.doc_count)


@step
def read_counts(postings: Postings, term: int, into: TermBuffer) -> int:
    """Decode a term's documents and counts. Returns the bit at which its fields begin."""
    counts = into.counts[: postings.doc_freqs[term]]
    for index in range(len(counts)):
        counts[index] = 1
    return _add_exceptions(postings.stream, read_docs(postings, term, into), counts, into.indices)


@step
def read_occurrences(postings: Postings, term: int, buffer: TermBuffer, into: Array) -> int:
    """Decode all of a term's occurrences, and return their number."""
    bit, count = read_counts(postings, term, buffer), signed(0)
    for index in range(postings.doc_freqs[term]):
        for _ in range(buffer.counts[index]):
            into[unsigned(count)] = buffer.docs[index] << FIELD_BITS
            count += 1
    if postings.field_count > 1:
        _add_exceptions(postings.stream, bit, into[:count], buffer.indices)
    return count


@step
def read_positions(positions: Positions, term: int, occurrences: Array, into: Array) -> None:
    bit, previous, position = 8 * positions.offsets[term], signed(-1), signed(0)
    for index in range(len(occurrences)):
        gap, bit = get(positions.stream, bit, signed(_POSITION_ORDER))
        position = gap + position * (occurrences[index] == previous)
        into[index], previous = position, signed(occurrences[index])
