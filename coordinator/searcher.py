"""How is a query answered by all shards together? Pre-pass, scatter, merge and fetch."""

import dataclasses
import math
import threading
from collections.abc import Mapping
from time import perf_counter
from typing import Any

import numpy as np

from ..shard.errors import ShardLostError
from ..shard.kernels.jit import Array
from ..shard.kernels.strings import Strings
from ..shard.requests import Fetch, Gather, Request, Search, Values
from ..shard.scoring.models import weigh
from ..shard.scoring.options import Scoring
from ..shard.scoring.queries import Queries
from ..shard.scoring.statistics import Statistics, add_up
from ..shard.search.hits import Hits, merge_hits
from ..shard.search.restrictions import Restriction
from .commits.manifest import Commit
from .feedback import with_feedback
from .preparation import Preparer
from .profile import Profile
from .ranking import Ranking
from .runtime import Runtime

_MOST_QUERIES_A_CHUNK = 2048
_MOST_HITS_A_CHUNK = 1 << 20
# What a hit takes, beside a bare one, once it is encoded for a file or has its stored record.
WRITTEN_HIT, FETCHED_HIT = 4, 16


class Searcher:
    """Every call goes to the one commit that it was made with."""

    def __init__(
        self, runtime: Runtime, commit: Commit, allow_partial: bool = False, profile: bool = False
    ) -> None:
        self.commit = commit
        self.analyzer = commit.settings.get_analyzer()
        self.allow_partial = allow_partial
        self.missing: set[int] = set()  # Shards given up on, which only allow_partial does.
        self.will_fetch = 0  # Records a query. If few, they come with the hits and save a round.
        self.profile = Profile(profile)
        self._carried: dict[bytes, bytes | None] = {}
        # Chunks that shared the GIL would all be ready late. In turn, the first is scored meanwhile.
        self._preparing = threading.Lock()
        self._runtime = runtime
        self._sizes = commit.shard_sizes

    def ask_all(self, request: Request) -> dict[int, Any]:
        return self._ask(dict.fromkeys(range(len(self._sizes)), request))

    def shard_statistics(self, terms: Strings) -> list[Statistics]:
        return list(self.ask_all(Gather(terms)).values())

    def gather(self, queries: Queries) -> dict[int, Statistics]:
        return self.ask_all(
            Gather(queries.vocabulary, queries.fields, queries.needs_field_doc_freqs)
        )

    def chunk_size(self, k: int, hit_weight: int = 1) -> int:
        """How many queries to send at a time, so that memory does not grow with the batch."""
        quota = self._quota(k)
        shipped = hit_weight * sum(min(quota, size) for size in self._sizes)
        return max(1, min(_MOST_QUERIES_A_CHUNK, _MOST_HITS_A_CHUNK // max(shipped, 1)))

    def rank(
        self, texts: Strings, k: int, scoring: Scoring, allowed: Restriction | None = None
    ) -> Ranking:
        def ranking(places: Array, quota: int) -> tuple[Ranking, Array]:
            whole = len(places) == texts.size
            some = allowed if whole or allowed is None else allowed.take(places)
            queries = self.prepare(texts if whole else texts.take(places), scoring, some)
            return self._scatter(queries, quota, k, scoring, some)

        k = max(1, min(k, sum(self._sizes)))
        first, unsure = ranking(np.arange(texts.size), self._quota(k))
        return first.patched(unsure, ranking(unsure, k)[0]) if len(unsure) else first

    def prepare(
        self, texts: Strings, scoring: Scoring, allowed: Restriction | None = None
    ) -> Queries:
        preparer = Preparer(self.commit, scoring)
        if scoring.rm3:
            return preparer.compile(with_feedback(self, preparer, texts, allowed))
        with self._preparing:
            started = perf_counter()
            queries = preparer.prepare(texts)
        self.profile.end_phase("analysis", started)
        return queries

    def fetch(
        self, ids: Strings, shards: Array | None = None, read: bool = True
    ) -> list[bytes | None]:
        """As Shard.records, from whichever shard holds each id. `shards` says where to look."""
        if self._carried:
            carried = list(map(self._carried.get, ids.to_bytes()))
            if None not in carried:
                return carried
        started = perf_counter()
        if shards is None and self.commit.routing.kind == "hash":
            shards = self.commit.routing.by_hash(ids)
        if shards is None:
            places = dict.fromkeys(range(len(self._sizes)), np.arange(ids.size))
        else:
            places = _places_by_shard(shards)
        values: list[bytes | None] = [None] * ids.size
        requests = {shard: Fetch(ids.take(wanted), read) for shard, wanted in places.items()}
        for shard, found in self._ask(requests).items():
            for place, value in zip(places[shard].tolist(), found, strict=True):
                if value is not None:
                    values[place] = value
        self.profile.end_phase("fetch", started)
        return values

    def values(self, ranking: Ranking, field: str) -> Strings:
        """As Shard.values, for each hit."""
        started, ids, places = perf_counter(), ranking.hits.ids, _places_by_shard(ranking.shards)
        found = self._ask({shard: Values(ids.take(own), field) for shard, own in places.items()})
        self.profile.end_phase("fetch", started)
        return Strings.placed(ids.size, [(places[shard], own) for shard, own in found.items()])

    def _ask(self, requests: Mapping[int, Request]) -> dict[int, Any]:
        while True:
            if self.missing:
                requests = {n: request for n, request in requests.items() if n not in self.missing}
            try:
                return self._runtime.ask(self.commit.shards, requests) if requests else {}
            except ShardLostError as error:
                if not self.allow_partial or len(self.missing | {error.shard}) == len(self._sizes):
                    raise
                self.missing.add(error.shard)

    def _quota(self, k: int) -> int:
        """How many hits to ask of each shard. Hashing spreads the winners binomially."""
        if self.commit.routing.kind != "hash":
            return k
        share = max(self._sizes) / max(sum(self._sizes), 1)
        deviations = 3.5 + math.log10(len(self._sizes))
        return min(k, math.ceil(k * share + deviations * math.sqrt(k * share * (1 - share)) + 3))

    def _scatter(
        self, queries: Queries, quota: int, k: int, scoring: Scoring, allowed: Restriction | None
    ) -> tuple[Ranking, Array]:
        """Also returns the queries for which some shard may hold winners beyond its quota."""
        weights, clock = None, perf_counter()
        if scoring.stats == "global" and len(self._sizes) > 1:  # A lone shard's own are global.
            weights = weigh(queries, add_up(self.gather(queries).values()), scoring)
            clock = self.profile.end_phase("pre-pass", clock)
        if scoring.synonyms:  # They are in the queries by now, and can be long.
            scoring = dataclasses.replace(scoring, synonyms=None)
        unwanted = queries.size * (quota - min(k, self.will_fetch) / len(self._sizes))  # a shard
        with_records = self.will_fetch > 0 and unwanted < self._runtime.records_worth_a_call
        answers = self.ask_all(Search(queries, weights, scoring, quota, allowed, with_records))
        for shard, (hits, postings, read, seconds, records) in answers.items():
            self.profile.add_shard(shard, postings, read, seconds)
            if records:
                self._carried.update(zip(hits.ids.to_bytes(), records, strict=True))
        clock = self.profile.end_phase("scoring", clock)
        parts = [
            answers[n].hits if n in answers else Hits.none(queries.size)
            for n in range(len(self._sizes))
        ]
        merged = merge_hits(parts, k)
        self.profile.end_phase("merge", clock)
        unsure = np.empty(0, np.int64)
        if quota < k:  # It used its whole quota, and every one of those hits was taken.
            full = np.stack([part.counts for part in parts], axis=1) == quota
            unsure = np.flatnonzero((full & (merged.left_over == 0)).any(axis=1))
        return Ranking(merged.hits, merged.sources), unsure


def _places_by_shard(shards: Array) -> dict[int, Array]:
    present = np.bincount(shards).nonzero()[0].tolist()
    return {shard: (shards == shard).nonzero()[0] for shard in present}
