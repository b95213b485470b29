"""How are queries read, a block at a time, from files and from Python objects?"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack
from itertools import chain, count, islice, tee
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.kernels.interner import Interner
from ...shard.kernels.strings import Strings
from ...shard.query.nodes import pack_query
from .files import InputFile, Scratch
from .names import QUERY_ID_NAMES, QUERY_TEXT_NAMES
from .objects import as_batches, as_paths, as_records, spool
from .options import QueryOptions
from .paths import find_files
from .rows import Reader, Rows, describe

_BLOCK_QUERIES = 1 << 13
_ID_LIKE = ("id", "num", "number", "no", "key", "topic")
_BLOCK_BYTES = 1 << 19


class QueryBlock(NamedTuple):
    ids: Strings
    texts: Strings

    @staticmethod
    def empty() -> "QueryBlock":
        return QueryBlock(Strings.of([]), Strings.of([]))

    @property
    def size(self) -> int:
        return self.ids.size

    def between(self, start: int, stop: int) -> "QueryBlock":
        return QueryBlock(self.ids.between(start, stop), self.texts.between(start, stop))

    def cut(self, parts: int) -> Iterator["QueryBlock"]:
        for part in range(parts):
            yield self.between(self.size * part // parts, self.size * (part + 1) // parts)

    def take(self, places: Any) -> "QueryBlock":
        return QueryBlock(self.ids.take(places), self.texts.take(places))


def read_queries(queries: Any, options: QueryOptions) -> Iterator[QueryBlock]:
    """A Path is a file. Refuses an id that comes twice."""
    if isinstance(queries, str | bytes):
        raise InputError("queries is a bare string; pass a list of queries, or a Path to a file")
    return _distinct(_blocks(queries, options))


def _distinct(blocks: Iterable[QueryBlock]) -> Iterator[QueryBlock]:
    seen = Interner()
    for block in blocks:
        expected = seen.size + np.arange(block.size)
        for place in np.flatnonzero(seen.number(block.ids) != expected)[:1]:
            raise InputError(f"the query id {block.ids.bytes_at(place).decode()!r} occurs twice")
        yield block


def _blocks(queries: Any, options: QueryOptions) -> Iterator[QueryBlock]:
    if as_paths(queries) or hasattr(queries, "columns") or as_batches(queries) is not None:
        return _from_files(queries, options)
    if isinstance(queries, pa.Array | pa.ChunkedArray):
        queries = queries.to_pylist()
    if isinstance(queries, Mapping) and _is_columns(queries, options):
        return _from_files(as_records(queries, set(map(field_key, queries)), "id"), options)
    if hasattr(queries, "items"):
        for_ids, for_queries = tee(queries.items())
        return _in_blocks(map(itemgetter(0), for_ids), map(itemgetter(1), for_queries))
    if not isinstance(queries, Iterable):
        raise InputError(f"cannot read queries from a {type(queries).__name__}")
    items = iter(queries)
    head = list(islice(items, 1))
    if head and (isinstance(head[0], Mapping) or hasattr(head[0], "_asdict")):
        return _from_files(chain(head, items), options)
    # A generator may be slow or endless, so its first results should not wait for thousands.
    size = _BLOCK_QUERIES if isinstance(queries, Sized) else 32
    return _in_blocks(count(), chain(head, items), size)


def _is_columns(queries: Mapping[Any, Any], options: QueryOptions) -> bool:
    """Such as a batch of a Hugging Face dataset. Otherwise lists are tokens, and keys are ids."""
    if not all(isinstance(column, list) for column in queries.values()):
        return False
    names = {field_key(str(key)) for key, items in queries.items() if items != [key]}
    is_named = bool(options.query_field) or not names.isdisjoint(QUERY_TEXT_NAMES)
    return is_named and len(set(map(len, queries.values()))) == 1


def _in_blocks(
    ids: Iterator[Any], queries: Iterator[Any], size: int = _BLOCK_QUERIES
) -> Iterator[QueryBlock]:
    while texts := list(islice(queries, size)):
        size = min(4 * size, _BLOCK_QUERIES)
        if set(map(type, texts)) != {str}:
            texts = list(map(pack_query, texts))
        yield QueryBlock(Strings.of(list(map(str, islice(ids, len(texts))))), Strings.of(texts))


def _from_files(queries: Any, options: QueryOptions) -> Iterator[QueryBlock]:
    id_names = [field_key(options.query_id_field)] if options.query_id_field else QUERY_ID_NAMES
    named = [
        field_key(n) for n in (options.query_field or options.topic_field or "").split(",") if n
    ]
    wanted, done = {*id_names, *(named or QUERY_TEXT_NAMES)}, 0
    with ExitStack() as cleanup:

        def scratch(chunks: Iterable[bytes]) -> str:
            file = cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="shardrank-"))
            file.writelines(chunks)
            file.flush()
            return file.name

        for reader in _readers(queries, options, wanted, scratch):
            blocks, first_line, fields = reader.cut(_BLOCK_BYTES), 0, None
            for rows in reader.read(blocks, wanted) if blocks else ():
                if len(rows.lines):
                    fields = fields or _choose_fields(reader, rows, id_names, named, options)
                    yield _block(reader, rows, first_line, done, *fields)
                elif rows.rejects:
                    _refuse(reader, first_line, rows)
                done, first_line = done + len(rows.lines), first_line + rows.span


def _readers(
    queries: Any, options: QueryOptions, wanted: set[str], scratch: Scratch
) -> Iterator[Reader]:
    paths = as_paths(queries)
    files = [] if paths else spool(queries, (), "id", scratch)[0]
    for path in paths or ():
        files = [
            *files,
            *find_files(path, "queries", options.format, options.encoding, scratch, lambda _: None),
        ]
    for file in files:
        yield file.open(scratch, wanted, prose="lines") if isinstance(file, InputFile) else file


def _choose_fields(
    reader: Reader, rows: Rows, id_names: Iterable[str], named: list[str], options: QueryOptions
) -> tuple[str | None, list[str]]:
    id_name = next((name for name in id_names if name in rows.columns), None)
    text_names = named or [name for name in QUERY_TEXT_NAMES if name in rows.columns][:1]
    where, listing = reader.where(0)[0], f"the fields are {', '.join(rows.text_sizes)}"
    if not text_names or not rows.columns.keys() >= set(text_names):
        raise InputError(
            f"{where} has no {' or '.join(named) or 'query field'}; {listing}; give --query-field"
        )
    # Numbering from 0 beside a field that looks like the id would be a silent mismatch.
    looks_named = any(name.endswith(_ID_LIKE) for name in rows.text_sizes.keys() - text_names)
    if not id_name and (options.query_id_field or looks_named):
        raise InputError(
            f"{where}: which field is the query's id? {listing}; give --query-id-field"
        )
    return id_name, text_names


def _block(
    reader: Reader,
    rows: Rows,
    first_line: int,
    first_id: int,
    id_name: str | None,
    text_names: list[str],
) -> QueryBlock:
    size = len(rows.lines)
    blank = Strings.of([""] * size)
    ids = Strings.of(list(map(str, range(first_id, first_id + size))))
    if id_name:
        ids = rows.columns.get(id_name, blank)
        rows = rows.without(ids.lengths == 0, f"the query has no {id_name}")
    if rows.rejects:
        _refuse(reader, first_line, rows)
    texts = [rows.columns.get(name, blank) for name in text_names]
    if len(texts) > 1:
        texts = [Strings.of(list(map(" ".join, zip(*map(Strings.to_list, texts), strict=True))))]
    return QueryBlock(ids, texts[0])


def _refuse(reader: Reader, first_line: int, rows: Rows) -> None:
    line, reason, _ = rows.rejects[0]
    raise InputError(f"{describe(reader, first_line + line)}: {reason}")
