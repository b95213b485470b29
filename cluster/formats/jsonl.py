"""How are JSON records read: one on each line, or in an array?"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.json

from ...shard.errors import InputError
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from .rows import MAX_RECORD_BYTES, TOO_LONG, Block, Number, RecordGatherer, Rows, rows_of_table
from .text_file import TextFile, is_utf8, split_lines

MAX_NESTING = 100
_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING}"
AS_WRITTEN = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=lambda _: None)


class JsonLines(TextFile):
    def parse(self, data: Array, block: Block, wanted: Collection[str]) -> Rows:
        lines = split_lines(data)
        return _parse_uniform(lines, wanted) or _parse_each(lines, wanted)


def _parse_uniform(lines: Strings, wanted: Collection[str]) -> Rows | None:
    """Arrow is several times faster, when all records have the fields and types of the first."""
    filled = np.flatnonzero(lines.lengths > 2)
    starts_an_object = lines.data[lines.offsets[filled]] == ord("{")
    if not len(filled) or not starts_an_object.all() or not is_utf8(lines.data):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(lines.data)),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines.data) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=pa.schema(_arrow_type(_decode(lines.bytes_at(filled[0])))),
                unexpected_field_behavior="error",
            ),
        )
    except (ValueError, pa.ArrowException):
        return None
    if len(table) != len(filled) or lines.lengths.max() > MAX_RECORD_BYTES:
        return None
    if rows := rows_of_table(table, filled, lines.size, wanted):
        rows.records = lambda: lines if len(filled) == lines.size else lines.take(filled)
    return rows


def _arrow_type(value: Any) -> pa.DataType:
    """Arrow's own inference would take text that looks like a date for one."""
    if isinstance(value, dict):
        return pa.struct([(name, _arrow_type(item)) for name, item in value.items()])
    if isinstance(value, list):
        return pa.list_(_arrow_type(value[0] if value else None))
    if isinstance(value, Number):
        return pa.int64() if value.lstrip("-").isdigit() else pa.float64()
    return pa.bool_() if isinstance(value, bool) else pa.large_string()


def _parse_each(lines: Strings, wanted: Collection[str]) -> Rows:
    gatherer, data, offsets = RecordGatherer(wanted), lines.data.tobytes(), lines.offsets.tolist()
    for number in range(lines.size):
        # Files that were joined with `cat` have byte-order marks in the middle.
        line = data[offsets[number] : offsets[number + 1]].removeprefix(b"\xef\xbb\xbf").strip()
        try:
            if line:
                gatherer.add(number, _decode(line), line)
        except json.JSONDecodeError as error:
            gatherer.reject(number, f"not valid JSON ({error.msg}, column {error.colno})", line)
        except ValueError as error:
            gatherer.reject(number, error, line)
    return gatherer.rows(lines.size)


def _decode(line: bytes) -> dict[str, Any]:
    if len(line) > MAX_RECORD_BYTES:
        raise ValueError(TOO_LONG)
    try:
        record = AS_WRITTEN.decode(line.decode())
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if not isinstance(record, dict):
        raise ValueError("the record is not a JSON object")
    if line.count(b"{") + line.count(b"[") > MAX_NESTING and _depth(record) > MAX_NESTING:
        raise ValueError(_TOO_DEEP)
    return record


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
        depth += 1
    return depth


def json_as_lines(text: TextIO, label: str) -> Iterator[bytes]:
    """The elements of an array, or objects that follow one another, each on a line of its own."""
    between = re.compile(r"[\s,\[\]]*")
    buffer, place, lines_before, open_arrays = "", 0, 0, 0
    while True:
        gap = between.match(buffer, place)
        assert gap
        open_arrays += gap[0].count("[") - gap[0].count("]")
        place = gap.end()
        try:
            _, end = AS_WRITTEN.raw_decode(buffer, place)
        except (json.JSONDecodeError, RecursionError) as error:
            unread = len(buffer) - place
            if unread <= MAX_RECORD_BYTES and (more := text.read(max(1 << 20, unread))):
                lines_before += buffer.count("\n", 0, place)
                buffer, place = buffer[place:] + more, 0
                continue
            if not unread and not open_arrays:
                return
            line = lines_before + buffer.count("\n", 0, getattr(error, "pos", place)) + 1
            cause = getattr(error, "msg", _TOO_DEEP) if unread else "the array is not closed"
            raise InputError(f"{label}, line {line}: not valid JSON ({cause})") from None
        record = buffer[place:end].replace("\n", " ").replace("\r", " ")
        yield record.encode(errors="surrogateescape") + b"\n"
        place = end
