"""How are files read that are one document each?"""

import io
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from ...shard.kernels.arrays import cut_by_weight
from ..storage.locations import open_binary, size_of
from .rows import MAX_RECORD_BYTES, TOO_LONG, Block, RecordGatherer, Rows


@dataclass(frozen=True)
class WholeFiles:
    ids: tuple[str, ...]
    paths: tuple[str, ...]
    encoding: str

    def where(self, line: int) -> tuple[str, str, int]:
        return self.ids[line], "line", 1

    def cut(self, block_bytes: int) -> list[Block]:
        sizes = np.array([size_of(path) + 100 for path in self.paths])
        runs = cut_by_weight(sizes, block_bytes)
        return [Block(run.start, run.stop, int(sizes[run].sum())) for run in runs]

    def read(self, blocks: list[Block], wanted: Collection[str]) -> Iterator[Rows]:
        for block in blocks:
            gatherer = RecordGatherer(wanted)
            for number in range(block.start, block.stop):
                path = self.paths[number]
                try:
                    if size_of(path) > MAX_RECORD_BYTES:
                        raise ValueError(TOO_LONG)
                    with io.TextIOWrapper(open_binary(path), self.encoding) as file:
                        text = file.read().removeprefix("\ufeff")
                    gatherer.add(number - block.start, {"id": self.ids[number], "text": text})
                except ValueError as error:
                    gatherer.reject(number - block.start, error, os.fsencode(path))
            yield gatherer.rows(block.stop - block.start)
