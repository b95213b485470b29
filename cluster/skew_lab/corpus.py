"""Which documents does an index hold, whatever its layout?

A document's *number* is its place by id. Seeded choices go by number, so that two indexes of the
same documents give the same study.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from ...coordinator.commits.manifest import Commit
from ...coordinator.writing.budget import Budget
from ...shard.errors import InputError
from ...shard.kernels.arrays import inverse
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.search.term_lists import rows_by_position
from ...shard.segment.live import LiveSegment, SegmentRef
from ...shard.storage import Storage
from ..formats.schema import field_of_records

MAX_DOCUMENTS = 2**31 - 1
_RECORDS_AT_A_TIME = 1 << 14
Column = TypeVar("Column")


class Source(NamedTuple):
    """What a task needs to read the documents."""

    storage: Storage
    refs: list[SegmentRef]
    numbers: Array  # int32, by position

    def open(self) -> list[LiveSegment]:
        return [LiveSegment(self.storage, ref) for ref in self.refs]


class Corpus:
    """Its columns go by number."""

    def __init__(self, storage: Storage, commit: Commit, budget: Budget) -> None:
        self.commit, self.budget, self._storage = commit, budget, storage
        self.size = sum(commit.shard_sizes)
        if not 1 <= self.size <= MAX_DOCUMENTS:
            raise InputError(
                f"the index has {self.size:,} documents; a study takes 1 to {MAX_DOCUMENTS:,}"
            )
        ids = Strings.concat(self._of_each_segment(_ids))
        self.positions = ids.sort_order()
        self.ids = ids.take(self.positions)
        self.source = Source(storage, commit.segments, inverse(self.positions).astype(np.int32))

    @cached_property
    def arrivals(self) -> Array:
        return np.concatenate(self._of_each_segment(_arrivals))[self.positions]

    @cached_property
    def lengths(self) -> Array:
        return np.concatenate(self._of_each_segment(_lengths))[self.positions]

    @property
    def actual_shards(self) -> Array:
        sizes = self.commit.shard_sizes
        return np.repeat(np.arange(len(sizes)), sizes)[self.positions]

    def values(self, field: str) -> Strings:
        settings = self.commit.settings
        routed = field == settings.route_field
        if not routed and not settings.stores(field):
            raise InputError(
                f"the index does not store {field}, so documents cannot be placed by it; "
                f"build it with --store {field} or --route field:{field}"
            )
        values = Strings.concat(
            self._of_each_segment(_routes if routed else partial(_stored, field))
        )
        if not len(values.data):
            raise InputError(f"no document has a field {field}")
        return values.take(self.positions)

    def _of_each_segment(self, read: Callable[[LiveSegment, Array], Column]) -> list[Column]:
        tasks = (partial(_read, self._storage, ref, read) for ref in self.commit.segments)
        return list(self.budget.run(tasks))


def _read(
    storage: Storage, ref: SegmentRef, read: Callable[[LiveSegment, Array], Column]
) -> Column:
    live = LiveSegment(storage, ref)
    return read(live, rows_by_position(live))


def _ids(live: LiveSegment, rows: Array) -> Strings:
    return live.segment.ids.take(rows)


def _arrivals(live: LiveSegment, rows: Array) -> Array:
    return live.segment.arrivals()[rows]


def _lengths(live: LiveSegment, rows: Array) -> Array:
    return live.segment.lengths[rows]


def _routes(live: LiveSegment, rows: Array) -> Strings:
    routes = live.segment.routes()
    return Strings.of([""] * len(rows)) if routes is None else routes.take(rows)


def _stored(field: str, live: LiveSegment, rows: Array) -> Strings:
    order = np.argsort(live.segment.record_numbers[rows])  # Each block is then read once.
    parts = np.array_split(rows[order], len(rows) // _RECORDS_AT_A_TIME + 1)
    records = (Strings.of(live.segment.read_records(part) or []) for part in parts)
    return Strings.concat([field_of_records(field, part) for part in records]).take(inverse(order))
