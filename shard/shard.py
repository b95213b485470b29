"""What can one shard answer, at one commit?"""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from .kernels.jit import Array
from .kernels.strings import Strings
from .scoring.models import Weights, weigh
from .scoring.options import Scoring
from .scoring.queries import Queries
from .scoring.statistics import Statistics, add_up
from .search.hits import Hits, merge_hits
from .search.restrictions import Restriction
from .search.segment_cache import SegmentCache
from .search.segment_search import Job, search_segment, segment_statistics
from .search.term_counts import Counts, count_in_row
from .segment.live import LiveSegment, SegmentRef
from .segment.reader import Segment
from .storage import Storage
from .stored import as_text, parse_record

CACHE_BYTES = 1 << 30
_SMALL_RECORD_BYTES = 1 << 12


class Found(NamedTuple):
    hits: Hits
    postings: int  # in the queries' lists
    postings_read: int
    seconds: float
    records: list[bytes | None] | None = None  # of the hits


class Shard:
    """Safe to use from several threads."""

    def __init__(
        self, storage: Storage, refs: Sequence[SegmentRef], previous: "Shard | None" = None
    ) -> None:
        """Shares with the previous commit's shard whatever has not changed."""
        before = previous._segments if previous else []
        by_file = {part.live.ref.file: part for part in before}

        def opened(ref: SegmentRef) -> SegmentCache:
            if (earlier := by_file.get(ref.file)) and earlier.live.ref == ref:
                return earlier
            return SegmentCache(
                LiveSegment(storage, ref, earlier and earlier.live.segment), earlier
            )

        # The largest first: its k-th score lets the others skip most of their work.
        self._segments = list(map(opened, sorted(refs, key=lambda ref: -ref.live)))

    @cached_property
    def has_small_records(self) -> bool:
        stores = [store for part in self._segments if (store := part.live.segment.records)]
        return all(store.sizes.mean() <= _SMALL_RECORD_BYTES for store in stores)

    def statistics(
        self, terms: Strings, fields: tuple[str, ...] = (), by_field: bool = False
    ) -> Statistics:
        if not self._segments:
            table = np.zeros((len(fields), 2 + terms.size * (by_field and bool(fields))), np.int64)
            return Statistics(0, 0, 0, np.zeros(terms.size, np.int64), table)
        parts = [segment_statistics(part, terms, fields, by_field) for part in self._segments]
        return add_up(parts) if len(parts) > 1 else parts[0]

    def search(
        self, queries: Queries, weights: Weights | None, scoring: Scoring, k: int,
        allowed: Restriction | None = None,
    ) -> Found:  # fmt: skip
        """Without weights from the coordinator, the shard's own statistics make them."""
        started = time.perf_counter()
        if sum(part.memory for part in self._segments) > CACHE_BYTES:
            for part in self._segments:
                part.forget()
        if weights is None:
            own = self.statistics(queries.vocabulary, queries.fields, queries.needs_field_doc_freqs)
            weights = weigh(queries, own, scoring)
        job, effort = Job(queries, weights, scoring, k, allowed), np.zeros(2, np.int64)
        floors = np.zeros(queries.size, np.int64)
        parts = [search_segment(part, job, floors, effort) for part in self._segments]
        parts = parts or [Hits.none(queries.size)]
        hits = merge_hits(parts, k).hits if len(parts) > 1 else parts[0]
        return Found(hits, int(effort[0]), int(effort[1]), time.perf_counter() - started)

    def records(self, ids: Strings, read: bool = True) -> list[bytes | None]:
        """Each document's stored fields as JSON: b"" if there are none, or they are not to be read.

        None for an id that this shard does not hold.
        """
        records: list[bytes | None] = [None] * ids.size
        for segment, places, rows in self._locate(ids):
            found = segment.read_records(rows) if read else None
            for place, record in zip(places.tolist(), found or repeat(b""), strict=False):
                records[place] = record
        return records

    def values(self, ids: Strings, field: str) -> Strings:
        """From the field's column, or else from the stored records. Empty where there is none."""
        parts = []
        for segment, places, rows in self._locate(ids):
            if field in segment.columns:
                parts.append((places, segment.columns[field].take(rows)))
            elif records := segment.read_records(rows):
                texts = (as_text(parse_record(record).get(field)) for record in records)
                parts.append(
                    (places, Strings.of([t.encode(errors="surrogatepass") for t in texts]))
                )
        return Strings.placed(ids.size, parts)

    def count_terms(
        self, doc_id: Strings, queries: Queries, weights: Weights, model: str
    ) -> Counts | None:
        for part in self._segments:
            if (row := part.live.find_rows(doc_id)[0]) >= 0:
                return count_in_row(part, row, queries, weights, model)
        return None

    def _locate(self, ids: Strings) -> Iterator[tuple[Segment, Array, Array]]:
        """Each segment that holds some, with their places among the ids, and their rows."""
        for part in self._segments:
            rows = part.live.find_rows(ids)
            if len(places := (rows >= 0).nonzero()[0]):
                yield part.live.segment, places, rows[places]
