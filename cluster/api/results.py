"""What do callers get back?"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, pairwise, repeat, starmap
from numbers import Integral
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ...coordinator.commits.settings import Settings
from ...coordinator.searcher import Searcher
from ...shard.errors import InputError, NotStoredError
from ...shard.field_names import field_key
from ...shard.kernels.arrays import joined, pooled
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.search import hits as columns
from ...shard.stored import Fields, parse_record, record_as_json
from .content_options import Names, field_keys

RESULT_SCHEMA = pa.schema(
    {"query_id": pa.string(), "doc_id": pa.string(), "rank": pa.int32(), "score": pa.float64()}
)


@dataclass  # Frozen ones take four times as long to make.
class Hit:
    id: str
    score: float
    rank: int
    shard: int
    fields: Fields


# Only fit to be encoded, and several times cheaper.
_JsonHit = msgspec.defstruct("JsonHit", list(Hit.__annotations__), gc=False)


@dataclass(frozen=True)
class Change:
    commit: int
    added: int
    replaced: int
    deleted: int
    skipped: int


@dataclass(frozen=True)
class Replica:
    shard: int
    node: str
    pid: int | None
    health: str  # ready, starting, silent or lost
    commit: int
    documents: int


class Hits(list[Hit]):
    missing_shards: Sequence[int] = ()  # Those that allow_partial left out.
    profile: dict[str, Any] | None = None


def with_notes(hits: Hits) -> dict[str, Any]:
    """What the command line and the service give as JSON."""
    return {"hits": hits, **{name: note for name, note in vars(hits).items() if note}}


def shown_fields(show: Names | None, settings: Settings) -> list[str] | None:
    """The keys of the stored fields to return, or None for all."""
    if show is None:
        return [] if settings.store == [] else None
    for name in field_keys(show):
        if not settings.stores(name):
            raise NotStoredError(name)
    return field_keys(show)


def grouping_field(name: str | None, settings: Settings) -> str | None:
    key = name and field_key(name)
    if key and key not in settings.filter_fields and not settings.stores(key):
        raise InputError(f"the index cannot group by {key}; build it with --filter-fields {key}")
    return key


def warn_if_partial(searcher: Searcher) -> list[int]:
    if missing := sorted(searcher.missing):
        warnings.warn(f"the results are partial: shard(s) {missing} did not answer", stacklevel=4)
    return missing


def id_list(ids: Any) -> list[str]:
    """One id or several. An integer stands for its decimal string, and a hit for its id."""
    if type(ids) in (list, set, tuple) and set(map(type, ids)) <= {str}:
        return list(ids)
    if hasattr(ids, "columns"):  # Iterating would give the columns' names.
        raise InputError("a table is not a list of ids; give one of its columns")
    listed: list[Any] = (
        list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    )
    listed = [item.as_py() if hasattr(item, "as_py") else item for item in listed]
    listed = [item.id if isinstance(item, Hit) else item for item in listed]
    for item in listed:
        if isinstance(item, bool) or not isinstance(item, str | Integral):
            raise InputError(f"{item!r:.80} is not an id; ids are strings")
    return list(map(str, listed))


def one_id(given: Any) -> str:
    if len(ids := id_list(given)) != 1:
        raise InputError(f"{given!r:.80} is not one id")
    return ids[0]


def hit_lists(
    hits: columns.Hits, shards: Array, records: Sequence[bytes | None], shown: list[str] | None,
    for_json: bool,
) -> list[Hits]:  # fmt: skip
    make: Any = _JsonHit if for_json else Hit
    fields = list(map(record_as_json if for_json else parse_record, records, repeat(shown)))
    ids, scores, owners = hits.ids.to_list(), hits.scores.tolist(), shards.tolist()
    return [
        Hits(map(make, ids[run], scores[run], count(1), owners[run], fields[run]))
        for run in starmap(slice, pairwise(hits.offsets.tolist()))
    ]


def result_table(query_ids: Strings, hits: columns.Hits) -> pa.Table:
    counts = hits.counts
    longest = np.arange(1, counts.max(initial=0) + 1, dtype=np.int32)
    ranks = joined([longest[:0], *(longest[:size] for size in counts.tolist())])
    arrays = [
        _texts(query_ids.repeat(counts)),
        _texts(hits.ids),
        _numbers(ranks),
        _numbers(hits.scores),
    ]
    return pa.Table.from_arrays(arrays, schema=RESULT_SCHEMA)


def _texts(strings: Strings) -> pa.Array:
    if len(strings.data) >= 1 << 31:
        raise InputError("the ids of one query's hits exceed 2 GB; ask for fewer")
    offsets = pooled(len(strings.offsets), np.int32)
    offsets[:] = strings.offsets
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(strings.data)]
    return pa.Array.from_buffers(pa.string(), strings.size, buffers)


def _numbers(values: Array) -> pa.Array:
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])
