"""What can one shard answer, at one commit?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .kernels.jit import Array
from .kernels.strings import Strings
from .scoring.models import MODELS, Weights, weigh
from .scoring.options import Scoring
from .scoring.queries import Queries
from .scoring.statistics import Statistics, add_up
from .search.exact import count_in_doc
from .search.hits import Hits, merge_hits
from .search.lists import ListCache
from .search.topk import Batch, top_hits
from .search.workspace import workspace
from .segment.live import LiveSegment, SegmentRef
from .storage import Storage

CACHE_BYTES = 1 << 30


class TermCounts(NamedTuple):
    length: int
    counts: Array


class Shard:
    """Safe to use from several threads."""

    def __init__(
        self, storage: Storage, refs: Sequence[SegmentRef], previous: "Shard | None" = None
    ) -> None:
        """Shares with the previous commit's shard whatever has not changed."""
        before = previous._segments if previous else []
        unchanged = {live.ref: live for live in before}
        files = {live.ref.file: live.segment for live in before}
        # The largest first: its k-th score lets the others skip most of their work.
        self._segments = [
            unchanged.get(ref) or LiveSegment(storage, ref, files.get(ref.file))
            for ref in sorted(refs, key=lambda ref: -ref.live)
        ]
        caches = previous._caches.copy() if previous else {}
        self._caches: dict[tuple[SegmentRef, str], ListCache] = {
            key: cache for key, cache in caches.items() if key[0] in refs
        }

    def statistics(self, terms: Strings) -> Statistics:
        parts = (live.statistics(live.segment.dictionary.find(terms)) for live in self._segments)
        return add_up(parts, terms.size)

    def search(self, queries: Queries, weights: Weights | None, scoring: Scoring, k: int) -> Hits:
        """Without weights from the coordinator, the shard's own statistics make them."""
        if weights is None:
            weights = weigh(queries, self.statistics(queries.vocabulary), scoring)
        if sum(cache.memory for cache in list(self._caches.values())) > CACHE_BYTES:
            self._caches = {}
        floors, prune, parts = np.zeros(queries.size, np.int64), scoring.algorithm == "auto", []
        for live in self._segments:
            terms = live.segment.dictionary.find(queries.vocabulary)
            lists, slots = self._cache(live, scoring.model).load(terms)
            batch = Batch(queries.offsets, slots[queries.terms], weights, floors, k, prune)
            parts.append(top_hits(lists, batch, live.segment.ids))
        if len(parts) > 1:
            return merge_hits(parts, k).hits
        return parts[0] if parts else Hits.none(queries.size)

    def records(self, ids: Strings) -> list[bytes | None]:
        """Each document's stored fields as JSON, or None if this shard does not hold it."""
        records: list[bytes | None] = [None] * ids.size
        for live in self._segments:
            rows = live.find_rows(ids)
            held = np.flatnonzero(rows >= 0)
            stored = live.segment.read_records(rows[held]) if len(held) else None
            for index, place in enumerate(held.tolist()):
                records[place] = b"{}" if stored is None else stored.bytes_at(index)
        return records

    def term_counts(self, doc_id: str, terms: Strings, model: str) -> TermCounts | None:
        """A document's length as the model sees it and its tf for each term, if it is here."""
        for live in self._segments:
            if (row := live.find_rows(Strings.of([doc_id]))[0]) < 0:
                continue
            lists, slots = self._cache(live, model).load(live.segment.dictionary.find(terms))
            doc, counts = int(np.argmax(lists.rows == row)), np.zeros(terms.size, np.int64)
            if lists.lengths[doc]:
                window = int(lists.window_starts.searchsorted(doc, side="right")) - 1
                place = np.array([doc - lists.window_starts[window]], np.uint16)
                count_in_doc(lists, slots, window, place, workspace(0), counts)
            return TermCounts(int(lists.lengths[doc]), counts)
        return None

    def _cache(self, live: LiveSegment, model: str) -> ListCache:
        caches, key = self._caches, (live.ref, model)
        return caches.get(key) or caches.setdefault(key, ListCache(live, MODELS[model]))
