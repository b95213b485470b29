"""What does a search give for a batch, and how are such results cut and put together?"""

from typing import NamedTuple

import numpy as np

from ..shard.kernels.arrays import pooled, runs_at
from ..shard.kernels.jit import Array
from ..shard.kernels.strings import Strings
from ..shard.search.hits import Hits, copy_kept


class Ranking(NamedTuple):
    hits: Hits
    shards: Array  # of each hit

    @staticmethod
    def empty() -> "Ranking":
        return Ranking(Hits.none(0), np.empty(0, np.int32))

    def owners(self) -> Array:
        """The query of each hit."""
        return np.repeat(np.arange(len(self.hits.offsets) - 1), self.hits.counts)

    def first_kept(self, kept: Array, k: int) -> "Ranking":
        """For each query, the first k of the hits that are marked."""
        hits, size = self.hits, len(self.shards)
        ids = Strings(pooled(size + 1, np.int64), pooled(len(hits.ids.data), np.uint8))
        offsets, scores, shards = (
            np.empty_like(hits.offsets),
            pooled(size, np.float64),
            pooled(size, np.int32),
        )
        count = copy_kept(hits, self.shards, kept, k, Hits(offsets, scores, ids), shards)
        return Ranking(Hits(offsets, scores[:count], ids.between(0, count)), shards[:count])

    def patched(self, queries: Array, other: "Ranking") -> "Ranking":
        """With the other's hits in place of those for some queries."""
        starts, counts = self.hits.offsets[:-1].copy(), self.hits.counts
        starts[queries] = len(self.shards) + other.hits.offsets[:-1]
        counts[queries] = other.hits.counts
        offsets, picks = runs_at(starts, counts)
        scores = np.concatenate([self.hits.scores, other.hits.scores])[picks]
        ids = Strings.concat([self.hits.ids, other.hits.ids]).take(picks)
        return Ranking(
            Hits(offsets, scores, ids), np.concatenate([self.shards, other.shards])[picks]
        )
