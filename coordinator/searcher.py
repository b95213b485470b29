"""How is a query answered by all shards together? Pre-pass, scatter, merge and fetch."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..shard.analysis.analyzers import analyzer_named
from ..shard.kernels.arrays import offsets_of
from ..shard.kernels.jit import Array
from ..shard.kernels.strings import Strings
from ..shard.requests import Fetch, Gather, Request, Search
from ..shard.scoring.models import weigh
from ..shard.scoring.options import Scoring
from ..shard.scoring.queries import Queries
from ..shard.scoring.statistics import Statistics, add_up
from ..shard.search.hits import Hits, Merged, merge_hits
from .commits.manifest import Commit
from .runtime import Runtime

_MOST_QUERIES_A_CHUNK = 1024
_MOST_HITS_A_CHUNK = 1 << 18


class Ranking(NamedTuple):
    hits: Hits
    shards: Array  # of each hit


class Searcher:
    """Every call goes to the one commit that it was made with."""

    def __init__(self, runtime: Runtime, commit: Commit) -> None:
        self.commit = commit
        self.analyzer = analyzer_named(commit.settings.analyzer)
        self._runtime = runtime
        self._sizes = commit.shard_sizes

    def ask_all(self, request: Request) -> list[Any]:
        requests = dict.fromkeys(range(len(self._sizes)), request)
        answers = self._runtime.ask(self.commit.shards, requests)
        return [answers[shard] for shard in requests]

    def shard_statistics(self, terms: Strings) -> list[Statistics]:
        return self.ask_all(Gather(terms))

    def chunk_size(self, k: int) -> int:
        """How many queries to send at a time, so that memory does not grow with the batch."""
        shipped = sum(min(self._quota(k), size) for size in self._sizes)
        return max(1, min(_MOST_QUERIES_A_CHUNK, _MOST_HITS_A_CHUNK // max(shipped, 1)))

    def rank(self, texts: Strings, k: int, scoring: Scoring) -> Ranking:
        k = max(1, min(k, sum(self._sizes)))
        quota = self._quota(k)
        merged, counts = self._scatter(texts, quota, k, scoring)
        # A shard that used its whole quota, and had every hit taken, may hold more winners.
        unsure = np.flatnonzero(((counts == quota) & (merged.left_over == 0)).any(axis=1))
        if quota == k or not len(unsure):
            return Ranking(merged.hits, merged.sources)
        return _patched(merged, unsure, self._scatter(texts.take(unsure), k, k, scoring)[0])

    def fetch(self, ids: Strings, shards: Array | None = None) -> list[bytes | None]:
        """Stored records as JSON, None for ids that are not there. `shards` says where to look."""
        if shards is None and self.commit.routing.kind == "hash":
            shards = self.commit.routing.by_hash(ids)
        if shards is None:
            places = dict.fromkeys(range(len(self._sizes)), np.arange(ids.size))
        else:
            places = {shard: np.flatnonzero(shards == shard) for shard in set(shards.tolist())}
        requests = {shard: Fetch(ids.take(wanted)) for shard, wanted in places.items()}
        records: list[bytes | None] = [None] * ids.size
        for shard, found in self._runtime.ask(self.commit.shards, requests).items():
            for place, record in zip(places[shard].tolist(), found, strict=True):
                records[place] = record or records[place]
        return records

    def _quota(self, k: int) -> int:
        """How many hits to ask of each shard. Hashing spreads the winners binomially."""
        if self.commit.routing.kind != "hash":
            return k
        share = max(self._sizes) / max(sum(self._sizes), 1)
        deviations = 4 + math.log10(len(self._sizes)) / 2
        return min(k, math.ceil(k * share + deviations * math.sqrt(k * share * (1 - share)) + 3))

    def _scatter(
        self, texts: Strings, quota: int, k: int, scoring: Scoring
    ) -> tuple[Merged, Array]:
        queries, weights = Queries.parse(texts, self.analyzer), None
        if scoring.stats == "global":
            statistics = add_up(self.shard_statistics(queries.vocabulary), queries.vocabulary.size)
            weights = weigh(queries, statistics, scoring)
        parts: Sequence[Hits] = self.ask_all(Search(queries, weights, scoring, quota))
        return merge_hits(parts, k), np.stack([part.counts for part in parts], axis=1)


def _patched(first: Merged, queries: Array, second: Merged) -> Ranking:
    """The first ranking, with the second's hits in place of those for some queries."""
    starts, counts = first.hits.offsets[:-1].copy(), first.hits.counts
    starts[queries] = len(first.sources) + second.hits.offsets[:-1]
    counts[queries] = second.hits.counts
    offsets = offsets_of(counts)
    picks = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
    scores = np.concatenate([first.hits.scores, second.hits.scores])[picks]
    ids = Strings.concat([first.hits.ids, second.hits.ids]).take(picks)
    return Ranking(
        Hits(offsets, scores, ids), np.concatenate([first.sources, second.sources])[picks]
    )
