"""What do callers get back?"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from ...coordinator.commits.manifest import Settings
from ...shard.errors import InputError
from ...shard.kernels.arrays import joined, pooled
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.search.hits import Hits
from ..formats.names import Fields, field_key
from .content_options import Names, field_keys

RESULT_SCHEMA = pa.schema(
    {"query_id": pa.string(), "doc_id": pa.string(), "rank": pa.int32(), "score": pa.float64()}
)


@dataclass(frozen=True)
class Hit:
    id: str
    score: float
    rank: int
    shard: int
    fields: Fields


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
    health: str  # ready, or lost and being replaced
    commit: int
    documents: int


def shown_fields(show: Names | None, settings: Settings) -> list[str] | None:
    """The keys of the stored fields to return, or None for all."""
    if show is None:
        return [] if settings.store == [] else None
    for name in field_keys(show):
        if settings.store is not None and name not in settings.store:
            raise InputError(
                f"the index does not store {name}; build it with --store {name} or all"
            )
    return field_keys(show)


def parse_record(record: bytes | None, shown: list[str] | None = None) -> Fields:
    # NaN is not JSON, though Python writes it.
    fields = json.loads(record, parse_constant=lambda _: None) if record else {}
    return Fields(item for item in fields.items() if shown is None or field_key(item[0]) in shown)


def id_list(ids: Any) -> list[str]:
    """One id or several. An integer stands for its decimal string."""
    listed: list[Any] = (
        list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | bytes) else [ids]
    )
    listed = [item.as_py() if hasattr(item, "as_py") else item for item in listed]
    for item in listed:
        if isinstance(item, bool) or not isinstance(item, str | Integral):
            raise InputError(f"{item!r:.80} is not an id; ids are strings")
    return list(map(str, listed))


def hit_lists(hits: Hits, shards: Array, fields: list[Fields]) -> list[list[Hit]]:
    ids, scores, owners = hits.ids.to_list(), hits.scores.tolist(), shards.tolist()
    return [
        [
            Hit(ids[at], scores[at], at - start + 1, owners[at], fields[at])
            for at in range(start, stop)
        ]
        for start, stop in pairwise(hits.offsets.tolist())
    ]


def result_table(query_ids: Strings, hits: Hits) -> pa.Table:
    counts = hits.counts
    longest = np.arange(1, counts.max(initial=0) + 1, dtype=np.int32)
    ranks = joined([longest[:0], *(longest[:count] for count in counts.tolist())])
    columns = [
        _texts(query_ids.repeat(counts)),
        _texts(hits.ids),
        _numbers(ranks),
        _numbers(hits.scores),
    ]
    return pa.Table.from_arrays(columns, schema=RESULT_SCHEMA)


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
