"""How are Parquet files read?"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.kernels.arrays import offsets_of
from ..storage.locations import as_url, open_binary
from .rows import (
    MAX_RECORD_BYTES,
    TOO_LONG,
    Block,
    RecordGatherer,
    Rows,
    check_distinct,
    encode_json,
    rows_of_table,
)

_MOST_ROWS_A_BLOCK = 1 << 14


@dataclass(frozen=True)
class Parquet:
    label: str
    path: str

    def where(self, line: int) -> tuple[str, str, int]:
        return self.label, "row", line + 1

    def cut(self, block_bytes: int) -> list[Block]:
        metadata, blocks, first = self._open().metadata, [], 0
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            row_bytes = max(64, group.total_byte_size // max(group.num_rows, 1))
            step, end = (
                min(_MOST_ROWS_A_BLOCK, block_bytes // row_bytes + 1),
                first + group.num_rows,
            )
            for start in range(first, end, step):
                stop = min(start + step, end)
                blocks.append(Block(start, stop, (stop - start) * row_bytes))
            first = end
        return blocks

    def read(self, blocks: list[Block], wanted: Collection[str]) -> Iterator[Rows]:
        file = self._open()
        check_distinct(file.schema_arrow.names, wanted, self.label)
        groups = range(file.num_row_groups)
        firsts = offsets_of(np.array([file.metadata.row_group(g).num_rows for g in groups]))
        start, stop = blocks[0].start, blocks[-1].stop
        needed = [group for group in groups if firsts[group] < stop and firsts[group + 1] > start]
        row, step = firsts[needed[0]], max(block.stop - block.start for block in blocks)
        try:
            for batch in file.iter_batches(step, needed, use_threads=False):
                if row + len(batch) > start:
                    skipped = max(start - row, 0)
                    yield _rows(batch.slice(skipped, stop - row - skipped), wanted)
                if (row := row + len(batch)) >= stop:
                    return
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"{self.label} cannot be read after row {row}: {error}") from None

    def _open(self) -> pq.ParquetFile:
        try:
            source = open_binary(self.path) if as_url(self.path) else self.path
            return pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        except pa.ArrowInvalid:
            raise InputError(f"{self.label} is not a Parquet file, or is cut short") from None


def _rows(batch: pa.RecordBatch, wanted: Collection[str]) -> Rows:
    batch.validate(full=True)
    given = batch  # Numbers are stored as numbers.
    for place, column in enumerate(batch.columns):
        # Arrow writes 7.0 as "7", which is how pandas' integers with gaps should read.
        if pa.types.is_floating(column.type) and field_key(batch.schema.names[place]) in wanted:
            values = pa.array(column.to_numpy(zero_copy_only=False), from_pandas=True)
            batch = batch.set_column(place, batch.schema.names[place], values.cast(pa.string()))
    rows = rows_of_table(batch, np.arange(len(batch)), len(batch), wanted, given)
    if rows is None:
        gatherer = RecordGatherer(wanted)
        records = batch.to_pylist()
        for number, stored in enumerate(records if given is batch else given.to_pylist()):
            try:
                gatherer.add(number, records[number], stored)
            except ValueError as error:
                gatherer.reject(number, error, encode_json(stored))
        rows = gatherer.rows(len(batch))
    sizes = sum((column.lengths for column in rows.columns.values()), np.zeros(len(rows.lines)))
    return rows.without(sizes > MAX_RECORD_BYTES, TOO_LONG)
