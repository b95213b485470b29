"""How are many strings held, compared and moved with no Python object for each?"""

import secrets
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .arrays import joined, pooled, sizes_of
from .intrinsics import load_word, prefetch, store_word, swap_bytes
from .jit import Array, kernel, signed, step, unsigned

# For hash tables. No result depends on it; it keeps crafted input from piling up in one slot.
SEED = secrets.randbits(62)


class Strings(NamedTuple):
    """UTF-8 strings in Arrow's layout: number i is data[offsets[i]:offsets[i + 1]]."""

    offsets: Array  # int64, from 0
    data: Array  # uint8

    @staticmethod
    def of(texts: Sequence[str] | Sequence[bytes]) -> "Strings":
        # Not pa.array, which imports pandas when that is installed: a third of a second.
        parts: Sequence[Any] = texts
        if not (parts and isinstance(parts[0], str)):
            data = bytearray().join(parts)
        elif (whole := "".join(parts)).isascii():
            data = bytearray(whole, "ascii")
        else:
            try:
                return Strings.of(list(map(str.encode, parts)))
            except UnicodeEncodeError as error:
                raise InputError(f"{error.object[:80]!a} is not valid Unicode text") from None
        offsets = np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
        return Strings(offsets, np.frombuffer(data, np.uint8))

    @staticmethod
    def from_arrow(column: pa.Array | pa.ChunkedArray) -> "Strings":
        """Nulls become empty strings."""
        array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        array = array.cast(pa.large_string())
        if array.null_count:
            array = array.fill_null("")
        if not len(array):
            return Strings.of([])
        _, offset_buffer, data_buffer = array.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(array) + 1, 8 * array.offset)
        data = np.frombuffer(data_buffer, np.uint8)[offsets[0] : offsets[-1]]
        # numba would compile every kernel again for a read-only array.
        return Strings(offsets - offsets[0], np.require(data, requirements="W"))

    @staticmethod
    def concat(parts: Sequence["Strings"]) -> "Strings":
        if not parts:
            return Strings.of([])
        offsets, filled, base = pooled(sum(part.size for part in parts) + 1, np.int64), 0, 0
        for part in parts:
            np.add(part.offsets, base, out=offsets[filled : filled + len(part.offsets)])
            filled, base = filled + len(part.offsets) - 1, base + len(part.data)
        return Strings(offsets, joined([part.data for part in parts]))

    @staticmethod
    def placed(size: int, parts: Sequence[tuple[Array, "Strings"]]) -> "Strings":
        """Each part's strings at its places, and empty ones elsewhere."""
        sources, filled = np.zeros(size, np.int64), 1
        for places, part in parts:
            sources[places], filled = np.arange(filled, filled + part.size), filled + part.size
        return Strings.concat([Strings.of([""]), *(part for _, part in parts)]).take(sources)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return sizes_of(self.offsets)

    def to_arrow(self) -> pa.Array:
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_string(), self.size, buffers)

    def to_list(self) -> list[str]:
        return self.to_arrow().to_pylist()

    def to_bytes(self) -> list[bytes]:
        return self.to_arrow().view(pa.large_binary()).to_pylist()

    def bytes_at(self, index: int) -> bytes:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes()

    def between(self, start: int, stop: int) -> "Strings":
        offsets = self.offsets[start : stop + 1]
        return Strings(offsets - offsets[0], self.data[offsets[0] : offsets[-1]])

    def trimmed(self) -> "Strings":
        """Without any room that was left after the last string."""
        return Strings(self.offsets, self.data[: self.offsets[-1]])

    def take(self, indices: Array) -> "Strings":
        starts, offsets = pooled(len(indices), np.int64), pooled(len(indices) + 1, np.int64)
        size = _measure(self.offsets, indices.astype(np.int64, copy=False), starts, offsets)
        taken = Strings(offsets, pooled(size, np.uint8))
        _gather(self.data, starts, taken)
        return taken

    def repeat(self, counts: Array) -> "Strings":
        """Each string as many times in a row as its count says."""
        size = int(self.lengths @ counts)
        repeated = Strings(pooled(counts.sum() + 1, np.int64), pooled(size, np.uint8))
        _repeat(self, counts, repeated)
        return repeated

    def sort_order(self) -> Array:
        """The indices that put the strings in order of their bytes."""
        import pyarrow.compute as pc

        order = pc.call_function("array_sort_indices", [self.to_arrow()])
        return np.frombuffer(order.buffers()[1], np.int64, self.size).copy()

    def find(self, wanted: "Strings") -> Array:
        """Where each wanted string is among these, which must be sorted; -1 if it is absent."""
        places = np.empty(wanted.size, np.int64)
        _find(self, wanted, places)
        return places

    def hashes(self) -> Array:
        """64-bit FNV-1a, then the finaliser of MurmurHash3. Routing depends on it: it is fixed."""
        hashes = np.empty(self.size, np.uint64)
        hash_into(self, 0, hashes)
        return hashes


@step
def word_at(data: Array, start: int, stop: int) -> int:
    """Up to eight bytes of data[start:stop], little-endian, with zeros for the rest."""
    size = max(0, min(stop - start, 8))
    if start + 8 <= len(data):
        half = unsigned(4 * size)  # Two shifts, since one by 64 is undefined.
        return load_word(data, start) & ~(~unsigned(0) << half << half)
    word = unsigned(0)
    for index in range(size):
        word |= unsigned(data[start + index]) << unsigned(8 * index)
    return word


@step
def copy_bytes(source: Array, start: int, target: Array, place: int, size: int) -> None:
    """May also overwrite up to eight bytes after the copy, where the target has them."""
    if start + size + 8 <= len(source) and place + size + 8 <= len(target):
        store_word(target, place, load_word(source, start))
        for done in range(8, size, 8):
            store_word(target, place + done, load_word(source, start + done))
    else:
        for done in range(size):
            target[place + done] = source[start + done]


@step
def compare(left: Strings, i: int, right: Strings, j: int) -> int:
    """Negative, zero or positive, as left[i] sorts before, with or after right[j]."""
    left_at, left_end = left.offsets[unsigned(i)], left.offsets[unsigned(i + 1)]
    right_at, right_end = right.offsets[unsigned(j)], right.offsets[unsigned(j + 1)]
    while left_at < left_end and right_at < right_end:
        left_word = swap_bytes(word_at(left.data, left_at, left_end))
        right_word = swap_bytes(word_at(right.data, right_at, right_end))
        if left_word != right_word:
            return 1 if left_word > right_word else -1
        left_at += 8
        right_at += 8
    return (left_end - left_at) - (right_end - right_at)


@kernel
def _measure(source_offsets: Array, indices: Array, starts: Array, offsets: Array) -> int:
    offsets[0] = total = 0
    for place in range(len(indices)):
        prefetch(source_offsets, indices[unsigned(min(place + 32, len(indices) - 1))])
        index = unsigned(indices[place])
        starts[place] = source_offsets[index]
        total += source_offsets[index + unsigned(1)] - source_offsets[index]
        offsets[place + 1] = total
    return total


@kernel
def _gather(data: Array, starts: Array, into: Strings) -> None:
    for index in range(len(starts)):
        prefetch(data, starts[unsigned(min(index + 16, len(starts) - 1))])
        place = into.offsets[index]
        copy_bytes(data, starts[index], into.data, place, into.offsets[index + 1] - place)


@kernel
def _repeat(strings: Strings, counts: Array, into: Strings) -> None:
    into.offsets[0] = filled = place = signed(0)
    for index in range(len(counts)):
        start, size = strings.offsets[index], strings.offsets[index + 1] - strings.offsets[index]
        for _ in range(counts[index]):
            copy_bytes(strings.data, start, into.data, place, size)
            place += size
            filled += 1
            into.offsets[unsigned(filled)] = place


@kernel
def _find(ordered: Strings, wanted: Strings, places: Array) -> None:
    for index in range(len(places)):
        places[index] = -1
        low, high = signed(0), len(ordered.offsets) - 1
        while low < high:
            middle = (low + high) >> 1
            order = compare(ordered, middle, wanted, index)
            if order == 0:
                places[index] = middle
                break
            if order < 0:
                low = middle + 1
            else:
                high = middle


@kernel
def hash_into(strings: Strings, seed: int, hashes: Array) -> None:
    shift = unsigned(33)
    for index in range(len(hashes)):
        value = unsigned(0xCBF29CE484222325) ^ unsigned(seed)
        for byte in strings.data[strings.offsets[index] : strings.offsets[index + 1]]:
            value = (value ^ unsigned(byte)) * unsigned(0x100000001B3)
        value = (value ^ (value >> shift)) * unsigned(0xFF51AFD7ED558CCD)
        value = (value ^ (value >> shift)) * unsigned(0xC4CEB9FE1A85EC53)
        hashes[index] = value ^ (value >> shift)
