"""Where are a document's stored fields? In small blocks of JSON records, compressed together."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..kernels.arrays import cut_by_weight, offsets_of
from ..kernels.jit import Array, kernel, signed
from ..kernels.strings import Strings
from .container import Container

# Every hit that is shown costs a block. zstd would save a third of the space at four times the time.
_BLOCK_BYTES = 1 << 12
_CODEC = pa.Codec("lz4_raw")


def record_sections(batches: Iterable[Strings]) -> Iterator[tuple[str, Array]]:
    """Records are numbered in the order given: neighbours in the input compress best."""
    stream, block_sizes, block_records, sizes = bytearray(), [], [], []
    for records in batches:
        sizes.append(records.lengths.astype(np.uint32))
        offsets, data = records.offsets.tolist(), records.data.data
        for run in cut_by_weight(sizes[-1], _BLOCK_BYTES):
            block = _CODEC.compress(data[offsets[run.start] : offsets[run.stop]], asbytes=True)
            stream += block
            block_sizes.append(len(block))
            block_records.append(run.stop - run.start)
    yield "records", np.frombuffer(stream, np.uint8)
    yield "record_sizes", np.concatenate(sizes)
    yield "block_sizes", np.array(block_sizes, np.uint32)
    yield "block_records", np.array(block_records, np.uint32)


class _Directory(NamedTuple):
    offsets: Array  # of each record, when all are unpacked
    first_records: Array  # of each block
    block_offsets: Array


class RecordStore:
    def __init__(self, file: Container) -> None:
        self._file = file
        self.sizes = file.array("record_sizes")
        sizes = self.sizes, file.array("block_records"), file.array("block_sizes")
        self._directory = _Directory(*map(offsets_of, sizes))

    def read(self, numbers: Array) -> list[bytes]:
        places = np.empty((6, len(numbers)), np.int64)
        places[0] = numbers.argsort()  # So that each block is unpacked once.
        _locate(self._directory, numbers, places)
        stream = self._file.ranges("records", places[1], places[2]).data
        records, unpacked, current = [b""] * len(numbers), b"", -1
        for place, start, stop, size, first, last in zip(*places.tolist(), strict=True):
            if start != current:
                unpacked, current = _CODEC.decompress(stream[start:stop], size, asbytes=True), start
            records[place] = unpacked[first:last]
        return records


@kernel
def _locate(directory: _Directory, numbers: Array, places: Array) -> None:
    """Add to each place its block's start, stop and unpacked size, and the record's span in it."""
    offsets, firsts, block_offsets = directory
    for index in range(len(numbers)):
        number, block, span = numbers[places[0, index]], signed(0), len(firsts) - 1
        while span > 1:
            half = span >> 1
            block += half * (firsts[block + half] <= number)
            span -= half
        base = offsets[firsts[block]]
        places[1, index], places[2, index] = block_offsets[block], block_offsets[block + 1]
        places[3, index] = offsets[firsts[block + 1]] - base
        places[4, index], places[5, index] = offsets[number] - base, offsets[number + 1] - base
