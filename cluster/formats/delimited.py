"""How are CSV and TSV files read?"""

import codecs
import csv
from collections.abc import Collection
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.kernels.delimited import BAD_QUOTES, scan_delimited
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from .rows import MAX_RECORD_BYTES, TOO_LONG, Block, Rows, check_distinct, reject, rows_of_table
from .text_file import TextFile, is_utf8

_BLANK = codecs.BOM_UTF8 + b" \t\r\n,;"
_BARE_COLUMNS = ("id", "text")


@dataclass(frozen=True)
class Delimited(TextFile):
    delimiter: str = "\t"
    quoted: bool = False
    columns: tuple[str, ...] = _BARE_COLUMNS
    header_end: int = 0

    @staticmethod
    def open(file: TextFile, head: bytes, quoted: bool, known: Collection[str]) -> "Delimited":
        """The first line is a header if it holds any of the `known` field names."""
        first = next((line for line in head.splitlines(keepends=True) if line.strip(_BLANK)), b"")
        if b"\0" in first:  # Every other byte of UTF-16 is one.
            raise InputError(f"{file.label} is not UTF-8 text; give --encoding, such as utf-16")
        line = first.decode("utf-8-sig", errors="replace").rstrip("\r\n")
        choices = []
        for delimiter in ",;\t|" if quoted else "\t":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter), [])
            is_header = any(field_key(cell) in known for cell in cells)
            is_header &= (
                quoted or not cells[:1] or not cells[0][-1:].isdigit()
            )  # 1<TAB>title is data.
            choices.append((is_header, len(cells), delimiter, cells))
        is_header, _, delimiter, cells = max(choices, key=lambda choice: choice[:2])
        if is_header:
            header_end, names = head.index(first) + len(first), tuple(map(str.strip, cells))
            quoted |= line.startswith('"')  # A TSV that quotes its header quotes its cells.
            return Delimited(file.label, file.path, "line", delimiter, quoted, names, header_end)
        if line and (quoted or line.count("\t") != 1):
            raise InputError(
                f"{file.label}: its first line, {line[:80]!r}, names none of the usual columns; "
                f"start it with a header, name the columns to use (see --help), or give --format"
            )
        return Delimited(file.label, file.path)

    def end_of_block(self, file: BinaryIO, start: int, block_bytes: int) -> int:
        if not self.quoted:
            return super().end_of_block(file, start, block_bytes)
        for size in block_bytes, MAX_RECORD_BYTES:  # A line break may be inside a cell.
            data = self.bytes_at(start, size)
            ends = scan_delimited(data, self.delimiter, True, final=len(data) < size).ends
            if len(ends):
                return start + int(ends[min(ends.searchsorted(block_bytes), len(ends) - 1)])
        raise self.error_at(start, f"{TOO_LONG}, or opens a quote that it never closes")

    def parse(self, data: Array, block: Block, wanted: Collection[str]) -> Rows:
        check_distinct(self.columns, wanted, self.label)
        ends, cells = scan_delimited(data, self.delimiter, self.quoted, final=True)
        records = Strings(np.concatenate([[0], ends]), data)
        breaks = np.flatnonzero(data == ord("\n"))
        lines = breaks.searchsorted(records.offsets[:-1])
        usable = block.start + ends > self.header_end

        # Only odd records get a look of their own. A short one may be a spreadsheet's empty row.
        odd = (cells != len(self.columns)) | (records.lengths <= 3 * cells + 1)
        odd |= (records.lengths > MAX_RECORD_BYTES) | (not is_utf8(data))
        rejects = []
        for row in np.flatnonzero(odd & usable).tolist():
            record = records.bytes_at(row)
            if not record.strip(b' "\r\n' + self.delimiter.encode()):
                usable[row] = False
            elif fault := self._fault(record, cells[row]):
                usable[row] = False
                rejects.append(reject(int(lines[row]), fault, record))

        kept = np.flatnonzero(usable)
        table = self._split(records if usable.all() else records.take(kept))
        rows = rows_of_table(table, lines[kept], len(breaks), wanted)
        assert rows
        rows.rejects = rejects
        return rows

    def _fault(self, record: bytes, cells: int) -> Exception | str | None:
        try:
            record.decode()
        except UnicodeDecodeError as error:
            return error
        if cells == BAD_QUOTES:
            return 'a quoted cell is not closed, or has a quote inside that is not doubled as ""'
        if cells != len(self.columns):
            advice = "" if self.quoted else "; if cells are quoted, give --format csv"
            return f"expected {len(self.columns)} cells ({', '.join(self.columns)}), found {cells}{advice}"
        return TOO_LONG if len(record) > MAX_RECORD_BYTES else None

    def _split(self, records: Strings) -> pa.Table:
        if not records.size:
            return pa.table({})
        # Arrow ends a row at a lone carriage return, which here is white space within a cell.
        data = records.data
        returns = np.flatnonzero(data[:-1] == ord("\r"))
        data[returns[data[returns + 1] != ord("\n")]] = ord(" ")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=self.columns
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if self.quoted else False,
                newlines_in_values=self.quoted,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(self.columns, pa.large_string())
            ),
        )
        return table.select([place for place, name in enumerate(self.columns) if name])
