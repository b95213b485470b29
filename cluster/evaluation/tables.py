"""How are runs and judgements taken from tables, and from files that hold tables?"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ..formats.files import extension_of
from ..formats.paths import read_lines

QUERY_NAMES = ("query_id", "qid", "q_id")
DOCUMENT_NAMES = ("doc_id", "corpus_id", "docno", "docid", "pid")


def numbered_lines(path: Any) -> Iterator[tuple[int, str]]:
    lines = enumerate(read_lines(Path(path)), 1)
    return ((number, line) for number, line in lines if line.strip(" \t,;"))


def as_table(source: Any, role: str) -> pa.Table | None:
    """None for a file of plain lines."""
    is_file = isinstance(source, str | os.PathLike)
    try:
        if hasattr(source, "columns") or hasattr(source, "__arrow_c_stream__"):
            return pa.table(source)
        if not is_file:
            rows = [row._asdict() if hasattr(row, "_asdict") else row for row in source]
            is_stream = rows and isinstance(rows[0], pa.Table)
            return pa.concat_tables(rows) if is_stream else pa.Table.from_pylist(rows)
        if extension_of(str(source)) == ".parquet":
            import pyarrow.parquet as pq

            with Path(source).expanduser().open("rb") as file:
                return pq.read_table(file)
        if extension_of(str(source)) == ".jsonl":
            return pa.Table.from_pylist(
                [_json_row(source, *line) for line in numbered_lines(source)]
            )
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"{source if is_file else role} cannot be read: {error}") from None
    return None


def column(table: pa.Table, names: Sequence[str], kind: pa.DataType) -> pa.Array:
    """The first of these columns that the table has."""
    present = {field_key(name): name for name in table.column_names}
    name = next((present[name] for name in names if name in present), None)
    if not len(table):
        return pa.nulls(0, kind)
    if name is None:
        raise InputError(f"no column is named {' or '.join(names)}; there are {', '.join(present)}")
    if table[name].null_count:
        raise InputError(f"{table[name].null_count:,} row(s) have no {name}")
    try:
        return table[name].cast(kind).combine_chunks()
    except pa.ArrowException as error:
        raise InputError(f"the column {name} cannot be used: {error}") from None


def _json_row(path: Any, number: int, line: str) -> Any:
    try:
        # Numbers stay text, so that a column of ids may hold both 7 and "7a".
        return json.loads(line, parse_int=str, parse_float=str, parse_constant=str)
    except ValueError as error:
        raise InputError(f"{path}, line {number}: not JSON: {error}") from None
