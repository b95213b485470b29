"""Where are a document's stored fields? In small blocks of JSON records, compressed together."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from ..kernels.arrays import cut_by_weight, offsets_of
from ..kernels.jit import Array
from ..kernels.strings import Strings
from .container import Container

# Every hit that is shown costs a block. zstd would save a third of the space at four times the time.
_BLOCK_BYTES = 1 << 13
_CODEC = "lz4_raw"


def record_sections(batches: Iterable[Strings]) -> Iterator[tuple[str, Array]]:
    """Records are numbered in the order given: neighbours in the input compress best."""
    stream, block_sizes, block_records, sizes = bytearray(), [], [], []
    codec = pa.Codec(_CODEC)
    for records in batches:
        sizes.append(records.lengths.astype(np.uint32))
        offsets, data = records.offsets.tolist(), records.data.data
        for run in cut_by_weight(sizes[-1], _BLOCK_BYTES):
            block = codec.compress(data[offsets[run.start] : offsets[run.stop]], asbytes=True)
            stream += block
            block_sizes.append(len(block))
            block_records.append(run.stop - run.start)
    yield "records", np.frombuffer(stream, np.uint8)
    yield "record_sizes", np.concatenate(sizes)
    yield "block_sizes", np.array(block_sizes, np.uint32)
    yield "block_records", np.array(block_records, np.uint32)


class RecordStore:
    def __init__(self, file: Container) -> None:
        self._file = file
        self.sizes = file.array("record_sizes")
        self._offsets = offsets_of(self.sizes)
        self._block_offsets = offsets_of(file.array("block_sizes"))
        self._first_records = offsets_of(file.array("block_records"))
        self._block_starts = self._offsets[self._first_records]

    def read(self, numbers: Array) -> list[bytes]:
        order = np.argsort(numbers)  # So that each block is unpacked once.
        numbers = numbers[order]
        blocks = self._first_records.searchsorted(numbers, side="right") - 1
        starts, stops = self._block_offsets[blocks], self._block_offsets[blocks + 1]
        stream, base = self._file.ranges("records", starts, stops).data, self._block_starts[blocks]
        block_sizes = self._block_starts[blocks + 1] - base
        spans = self._offsets[numbers] - base, self._offsets[numbers + 1] - base

        records, unpacked, current, codec = [b""] * len(order), b"", -1, pa.Codec(_CODEC)
        columns = (column.tolist() for column in (order, starts, stops, block_sizes, *spans))
        for place, start, stop, size, first, last in zip(*columns, strict=True):
            if start != current:
                unpacked, current = codec.decompress(stream[start:stop], size, asbytes=True), start
            records[place] = unpacked[first:last]
        return records
