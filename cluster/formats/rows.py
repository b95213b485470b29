"""What does every reader deliver? Columns of text, and the records that it could not read."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
import pyarrow as pa

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings

MAX_RECORD_BYTES = 64 << 20
TOO_LONG = f"the record is longer than the limit of {MAX_RECORD_BYTES >> 20} MB"


class Number(str):
    """A JSON number, as it was written."""


class Reject(NamedTuple):
    line: int  # from 0, within its block
    reason: str
    record: str


class Block(NamedTuple):
    """A stretch of a file that can be read by itself: bytes, or rows."""

    start: int
    stop: int
    size: int  # roughly, in bytes of text


@dataclass
class Rows:
    span: int  # how many lines the block covers
    lines: Array  # the line on which each row starts
    columns: dict[str, Strings]  # the wanted fields that some row has, by field_key
    text_sizes: dict[str, int]  # every field that some row has, and its bytes of text
    records: Callable[[], Strings]  # each row as JSON
    rejects: list[Reject] = field(default_factory=list)

    def without(self, bad: Array, reason: str | dict[int, str]) -> "Rows":
        if not bad.any():
            return self
        records, kept = self.records(), np.flatnonzero(~bad)
        rejects = [
            Reject(
                int(self.lines[row]),
                reason if isinstance(reason, str) else reason[row],
                records.bytes_at(row).decode().strip(),
            )
            for row in np.flatnonzero(bad).tolist()
        ]
        columns = {key: column.take(kept) for key, column in self.columns.items()}
        return Rows(
            self.span, self.lines[kept], columns, self.text_sizes,
            lambda: records.take(kept), sorted(self.rejects + rejects),
        )  # fmt: skip


class Reader(Protocol):
    """Small enough to send to a task, which reads the blocks that it is given."""

    def cut(self, block_bytes: int) -> list[Block]: ...

    def read(self, blocks: list[Block], wanted: Collection[str]) -> Iterator[Rows]: ...

    def where(self, line: int) -> tuple[str, str, int]:
        """The file, the unit and the number by which a user finds a line counted from 0."""
        ...


def describe(reader: Reader, line: int) -> str:
    return "{}, {} {}".format(*reader.where(line))


def encode_json(value: Any) -> bytes:
    return _ENCODER.encode(value)


def _plain(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' marks for a missing value
        return None
    if isinstance(value, np.datetime64):  # Its tolist() may be a count of nanoseconds.
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.floating):  # Widened, a float32's 0.1 would not equal 0.1.
        return float(str(value))
    return value.tolist() if hasattr(value, "tolist") else str(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)


def _text_of(key: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join(_text_of(key, item) for item in value if item is not None)
    if isinstance(value, dict | bool) and key.endswith("id"):
        raise ValueError(f"{key} is neither a string nor a number")
    if isinstance(value, dict) and key.endswith(("vector", "weights")):
        return encode_json(
            {k: float(v) if type(v) is Number else v for k, v in value.items() if v is not None}
        ).decode()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        raise ValueError(f"{key} holds an object, not text")
    return value.decode() if isinstance(value, bytes) else str(value)


class RecordGatherer:
    """Makes Rows from one dict at a time."""

    def __init__(self, wanted: Collection[str]) -> None:
        self._wanted = wanted
        self._lines: list[int] = []
        self._texts: list[dict[str, bytes]] = []
        self._records: list[bytes | dict[str, Any]] = []
        self._sizes: dict[str, int] = {}
        self._rejects: list[Reject] = []

    def add(
        self, line: int, record: dict[str, Any], stored: bytes | dict[str, Any] | None = None
    ) -> None:
        """Raises ValueError for a record that cannot be used."""
        texts, sizes = {}, self._sizes
        for name, value in record.items():
            if value is None:
                continue
            key = field_key(name)
            sizes[key] = sizes.get(key, 0) + (len(value) if type(value) is str else 0)
            if key in self._wanted:
                if key in texts:
                    raise ValueError(f"two of its fields are named {key}")
                texts[key] = _text_of(key, value).encode()
        self._lines.append(line)
        self._texts.append(texts)
        self._records.append(stored or record)

    def reject(self, line: int, cause: Exception | str, record: bytes) -> None:
        self._rejects.append(reject(line, cause, record))

    def rows(self, span: int) -> Rows:
        keys = [key for key in self._sizes if key in self._wanted]
        columns = {key: Strings.of([texts.get(key, b"") for texts in self._texts]) for key in keys}

        def records() -> Strings:
            return Strings.of(
                [r if isinstance(r, bytes) else encode_json(r) for r in self._records]
            )

        lines = np.array(self._lines, np.int64)
        return Rows(span, lines, columns, self._sizes, records, self._rejects)


def reject(line: int, cause: Exception | str, record: bytes) -> Reject:
    if isinstance(cause, UnicodeDecodeError):
        byte = cause.object[cause.start]
        cause = f"byte 0x{byte:02x} is not UTF-8; if the file has another encoding, give --encoding"
    elif isinstance(cause, UnicodeEncodeError):
        cause = f"{cause.object[cause.start]!a} is half of a surrogate pair, which is not text"
    return Reject(line, str(cause), record.decode(errors="backslashreplace").strip())


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def check_distinct(names: Iterable[str], wanted: Collection[str], label: str) -> None:
    keys = [key for key in map(field_key, names) if key in wanted]
    if doubled := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{label} has two columns named {doubled[0]}; rename one")


def rows_of_table(
    table: pa.Table | pa.RecordBatch,
    lines: Array,
    span: int,
    wanted: Collection[str],
    stored: pa.RecordBatch | None = None,
) -> Rows | None:
    """None if a wanted column is not plain text or integers, and needs a look at each value."""
    columns, sizes = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count == len(column):
            continue
        key, textual = field_key(name), is_text(column.type)
        if key in wanted and (key in columns or not (textual or pa.types.is_integer(column.type))):
            return None
        strings = Strings.from_arrow(column) if textual or key in wanted else None
        sizes[key] = len(strings.data) if strings and textual else 0
        if strings and key in wanted:
            columns[key] = strings

    def records() -> Strings:
        return Strings.of(list(map(encode_json, (stored or table).to_pylist())))

    return Rows(span, lines, columns, sizes, records)
