"""Where are a document's stored fields? In blocks of JSON records, compressed together."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..kernels.arrays import cut_by_weight, inverse, offsets_of
from ..kernels.jit import Array
from ..kernels.strings import Strings
from .container import Container, compress, decompress

_BLOCK_BYTES = 1 << 14
_READ_AT_ONCE = 2048


def record_sections(batches: Iterable[Strings]) -> Iterator[tuple[str, Array]]:
    """Records are numbered in the order given: neighbours in the input compress best."""
    blocks, block_records, sizes = [], [], []
    for records in batches:
        sizes.append(records.lengths.astype(np.uint32))
        for run in cut_by_weight(sizes[-1], _BLOCK_BYTES):
            data = records.data[records.offsets[run.start] : records.offsets[run.stop]]
            blocks.append(compress(data).tobytes())
            block_records.append(run.stop - run.start)
    joined = Strings.of(blocks)
    yield "records", joined.data
    yield "record_sizes", np.concatenate(sizes)
    yield "block_sizes", joined.lengths
    yield "block_records", np.array(block_records, np.int64)


class RecordStore:
    def __init__(self, file: Container) -> None:
        self._file = file
        self.sizes = file.array("record_sizes")
        self._offsets = offsets_of(self.sizes)
        self._block_offsets = offsets_of(file.array("block_sizes"))
        self._first_records = offsets_of(file.array("block_records"))

    def read(self, numbers: Array) -> Strings:
        if len(numbers) <= _READ_AT_ONCE:
            return self._read(numbers)
        order = np.argsort(numbers)  # So that few blocks are unpacked at a time, and each once.
        runs = np.array_split(numbers[order], -(-len(numbers) // _READ_AT_ONCE))
        return Strings.concat([self._read(run) for run in runs]).take(inverse(order))

    def _read(self, numbers: Array) -> Strings:
        block_of = np.searchsorted(self._first_records, numbers, side="right") - 1
        blocks, block_index = np.unique(block_of, return_inverse=True)
        starts, stops = self._block_offsets[blocks], self._block_offsets[blocks + 1]
        stream = self._file.ranges("records", starts, stops)
        parts = []
        for block, start, stop in zip(blocks, starts, stops, strict=True):
            first, last = self._first_records[block : block + 2]
            offsets = self._offsets[first : last + 1] - self._offsets[first]
            parts.append(Strings(offsets, decompress(stream[start:stop], offsets[-1])))
        part_firsts = offsets_of(np.array([part.size for part in parts], np.int64))
        within = numbers - self._first_records[block_of]
        return Strings.concat(parts).take(part_firsts[block_index] + within)
