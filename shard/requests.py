"""What can a shard be asked? The same messages serve threads and actors."""

import threading

import msgspec

from .kernels.strings import Strings
from .scoring.models import Weights
from .scoring.options import Scoring
from .scoring.queries import Queries
from .scoring.statistics import Statistics
from .search.restrictions import Restriction
from .search.term_counts import Counts
from .segment.live import SegmentRef
from .shard import Found, Shard
from .storage import Storage

_COMMITS_KEPT_OPEN = 3


class Gather(msgspec.Struct, tag=True):
    terms: Strings
    fields: tuple[str, ...] = ()
    by_field: bool = False

    def answer(self, shard: Shard) -> Statistics:
        return shard.statistics(self.terms, self.fields, self.by_field)


class Search(msgspec.Struct, tag=True):
    queries: Queries
    weights: Weights | None
    scoring: Scoring
    k: int
    allowed: Restriction | None = None
    with_records: bool = False  # Saves a Fetch, at the price of reading the losers' records too.

    def answer(self, shard: Shard) -> Found:
        found = shard.search(self.queries, self.weights, self.scoring, self.k, self.allowed)
        if self.with_records and shard.has_small_records:
            return found._replace(records=shard.records(found.hits.ids))
        return found


class Fetch(msgspec.Struct, tag=True):
    ids: Strings
    read: bool = True

    def answer(self, shard: Shard) -> list[bytes | None]:
        return shard.records(self.ids, self.read)


class Values(msgspec.Struct, tag=True):
    ids: Strings
    field: str

    def answer(self, shard: Shard) -> Strings:
        return shard.values(self.ids, self.field)


class CountTerms(msgspec.Struct, tag=True):
    doc_id: Strings
    queries: Queries
    weights: Weights
    model: str

    def answer(self, shard: Shard) -> Counts | None:
        return shard.count_terms(self.doc_id, self.queries, self.weights, self.model)


Request = Gather | Search | Fetch | Values | CountTerms
Segments = tuple[SegmentRef, ...]  # Names one shard at one commit.


class ShardHost:
    """Serves one shard at whichever commit a request names, opening it on demand."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._open: dict[Segments, Shard] = {}  # The most recently used last.
        self._lock = threading.Lock()

    def shard(self, segments: Segments) -> Shard:
        with self._lock:
            shard = self._open.pop(segments, None)
            if shard is None:
                shard = Shard(self._storage, segments, next(reversed(self._open.values()), None))
            self._open[segments] = shard
            if len(self._open) > _COMMITS_KEPT_OPEN:
                del self._open[next(iter(self._open))]
            return shard
