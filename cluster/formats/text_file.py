"""How is a plain UTF-8 file cut into blocks, and a block into lines?"""

import codecs
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ...shard.errors import InputError
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ..storage.locations import open_binary, size_of
from .rows import MAX_RECORD_BYTES, TOO_LONG, Block, RecordGatherer, Rows, describe


@dataclass(frozen=True)
class TextFile:
    """The base of readers of such files. By itself it reads each line as a record's `text`."""

    label: str  # what the user calls it; `path` may be an unpacked copy
    path: str
    unit: str = "line"

    def where(self, line: int) -> tuple[str, str, int]:
        return self.label, self.unit, line + 1

    def cut(self, block_bytes: int) -> list[Block]:
        blocks, size = [], size_of(self.path)
        with open_binary(self.path) as file:
            start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
            while start < size:
                stop = min(self.end_of_block(file, start, block_bytes), size)
                blocks.append(Block(start, stop, stop - start))
                start = stop
        return blocks

    def end_of_block(self, file: BinaryIO, start: int, block_bytes: int) -> int:
        file.seek(start + block_bytes)
        if len(file.readline(MAX_RECORD_BYTES + 1)) > MAX_RECORD_BYTES:
            raise self.error_at(start + block_bytes, TOO_LONG)
        return file.tell()

    def error_at(self, offset: int, reason: str) -> InputError:
        with open_binary(self.path) as file:
            steps = range(0, offset, 1 << 24)
            line = sum(file.read(min(1 << 24, offset - done)).count(b"\n") for done in steps)
        return InputError(f"{describe(self, line)}: {reason}")

    def bytes_at(self, start: int, size: int) -> Array:
        """Fewer at the end of the file."""
        data = np.empty(size, np.uint8)
        with open_binary(self.path) as file:
            file.seek(start)
            return data[: file.readinto(data.data)]

    def read(self, blocks: list[Block], wanted: Collection[str]) -> Iterator[Rows]:
        for block in blocks:
            data = self.bytes_at(block.start, block.size)
            if len(data) < block.size:
                raise InputError(f"{self.label} got shorter while it was being read")
            yield self.parse(data, block, wanted)

    def parse(self, data: Array, block: Block, wanted: Collection[str]) -> Rows:
        gatherer, lines = RecordGatherer(wanted), data.tobytes().splitlines()
        for number, line in enumerate(lines):
            try:
                if text := line.decode().strip():
                    gatherer.add(number, {"text": text})
            except ValueError as error:
                gatherer.reject(number, error, line)
        return gatherer.rows(len(lines))


def split_lines(data: Array) -> Strings:
    """Each with its line break."""
    ends = np.flatnonzero(data[:-1] == ord("\n")) + 1
    return Strings(np.concatenate([[0], ends, [len(data)]]), data)


def is_utf8(data: Array) -> bool:
    try:
        Strings(np.array([0, len(data)]), data).to_arrow().validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
