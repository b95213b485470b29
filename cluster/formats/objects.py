"""How do Python objects become input? They are written to a file, which tasks then share."""

import io
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice
from os import PathLike
from typing import Any, cast

import pyarrow as pa

from ...shard.errors import InputError
from ...shard.field_names import field_key
from .files import InputFile, Scratch
from .rows import encode_json

LABEL = "the input"


def as_paths(data: Any) -> list[str] | None:
    """A string or a Path is a path. In a list, only Path objects are."""
    if isinstance(data, str | PathLike):
        return [str(data)]
    kinds = set(map(type, data)) if isinstance(data, list | tuple) else ()
    are_paths = {hasattr(kind, "__fspath__") for kind in kinds}
    if True in are_paths:
        if False in are_paths:
            raise InputError("a list holds either Path objects, or texts and records; not both")
        return [str(item) for item in data]
    return None


def as_batches(data: Any) -> Iterable[pa.RecordBatch] | None:
    """The batches of an Arrow, pandas, polars or Hugging Face table."""
    if hasattr(data, "with_format") and hasattr(data, "iter"):
        tables = data.with_format("arrow").iter(batch_size=1 << 12)
        return (batch for table in tables for batch in table.to_batches())
    if (
        hasattr(data, "__arrow_c_stream__")
        and getattr(data, "ndim", len(getattr(data, "shape", "xy"))) == 2
    ):
        try:
            return pa.RecordBatchReader.from_stream(data)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # A pandas column of mixed types.
            return None
        except ValueError as error:  # Two columns of one name.
            raise InputError(f"the table cannot be read: {error}") from None
    return None


def as_records(data: Any, known_fields: Collection[str], id_field: str) -> Iterator[Any]:
    """Texts or dicts. A mapping is one record if it has a known field, or else id to document."""
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return (item.as_py() for item in data)
    if hasattr(data, "itertuples"):
        table = data.reset_index() if data.index.name else data
        return iter(table.astype(object).where(table.notna(), None).to_dict("records"))
    if isinstance(data, Mapping) and any(field_key(str(key)) in known_fields for key in data):
        if all(isinstance(value, list | tuple) for value in data.values()):
            return (dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True))
        return iter([data])
    if hasattr(data, "items"):
        return (
            {id_field: key, **(value if isinstance(value, Mapping) else {"text": value})}
            for key, value in data.items()
        )
    if isinstance(data, bytes) or not isinstance(data, Iterable):
        raise InputError(f"cannot read documents from a {type(data).__name__}")
    return iter(data)


def spool(
    data: Any, known_fields: Collection[str], id_field: str, scratch: Scratch
) -> tuple[list[InputFile], bool]:
    """The file, if there is any data, and whether it holds bare texts, which have no ids."""
    if (batches := as_batches(data)) is not None:
        batches = iter(batches)
        if (first := next(batches, None)) is None:
            return [], False
        return [InputFile(LABEL, scratch(_parquet(first, batches)), "parquet")], False
    records = as_records(data, known_fields, id_field)
    if not (head := list(islice(records, 1))):
        return [], False
    path = scratch(map(json_line, chain(head, records)))
    return [InputFile(LABEL, path, "jsonl", unit="record")], isinstance(head[0], str | list)


def json_line(record: Any) -> bytes:
    """What is wrong with a record is left for the reader to report, with its number."""
    if isinstance(record, tuple):
        if not hasattr(record, "_asdict"):
            raise InputError(
                f"{record!r:.80} could be an id and a text, or tokens; give dicts, or lists of tokens"
            )
        record = cast(Any, record)._asdict()
    if isinstance(record, str | list):  # A text, or its tokens.
        record = {"text": record}
    elif isinstance(record, Mapping) and (
        type(record) is not dict or bytes in map(type, record.values())
    ):  # JSON would hold bytes as base64, and those letters would be indexed.
        record = {
            name: value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
            for name, value in record.items()
        }
    try:
        return encode_json(record) + b"\n"
    except UnicodeEncodeError:
        return json.dumps(record, default=str).encode() + b"\n"
    except (TypeError, RecursionError) as error:
        raise InputError(f"a record cannot be stored as JSON: {error}") from None


class _Outlet(io.RawIOBase):
    """Lets a writer's output be taken as it comes."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, chunk: Any) -> int:
        self.chunks.append(bytes(chunk))
        return len(chunk)


def _parquet(first: pa.RecordBatch, rest: Iterator[pa.RecordBatch]) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    outlet = _Outlet()
    options = {"compression": None, "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(outlet, first.schema, **options) as writer:
        for batch in chain([first], rest):
            for start in range(0, len(batch), 1 << 14):
                writer.write_batch(batch.slice(start, 1 << 14))
                yield from outlet.chunks
                outlet.chunks.clear()
    yield from outlet.chunks
