"""Which hits does the caller want left out? The ranking is deepened until k others are found."""

from typing import NamedTuple

import numpy as np

from ..shard.kernels.arrays import sizes_of
from ..shard.kernels.interner import Interner
from ..shard.kernels.jit import Array
from ..shard.kernels.strings import Strings
from ..shard.scoring.options import Scoring
from ..shard.search.exclusion import is_excluded
from ..shard.search.restrictions import IdSets, Restriction
from .ranking import Ranking
from .searcher import FETCHED_HIT, Searcher


class Selection(NamedTuple):
    allowed: Restriction | None = None
    excluded: tuple[IdSets, ...] = ()
    group_by: str | None = None
    after: tuple[float, str] | None = None

    def take(self, queries: Array) -> "Selection":
        excluded = tuple(ids.take(queries) for ids in self.excluded)
        return self._replace(allowed=self.allowed and self.allowed.take(queries), excluded=excluded)


def select(
    searcher: Searcher,
    texts: Strings,
    k: int,
    scoring: Scoring,
    selection: Selection,
    depth: int = 0,
) -> Ranking:
    allowed, excluded, group_by, after = selection
    if not (excluded or group_by or after):
        return searcher.rank(texts, k, scoring, allowed)
    if not depth:
        # Enough for most queries. One with very many exclusions must not slow all the others.
        extra = min(sum(int(sizes_of(ids.offsets).max(initial=0)) for ids in excluded), 4 * k + 32)
        depth = extra + (3 * k if group_by or after else k)
    ranking = searcher.rank(texts, depth, scoring, allowed)
    kept = np.ones(len(ranking.shards), bool)
    for ids in excluded:
        kept &= ~is_excluded(ranking.hits, ids)
    if group_by:
        kept &= _is_best_of_group(searcher, ranking, kept, group_by)
    if after:
        kept &= _comes_after(ranking, *after)
    chosen = ranking.first_kept(kept, k)

    short = np.flatnonzero((chosen.hits.counts < k) & (ranking.hits.counts == depth))
    step = searcher.chunk_size(4 * depth, FETCHED_HIT if group_by else 1)
    for queries in (short[start : start + step] for start in range(0, len(short), step)):
        deeper = select(
            searcher, texts.take(queries), k, scoring, selection.take(queries), 4 * depth
        )
        chosen = chosen.patched(queries, deeper)
    return chosen


def _is_best_of_group(searcher: Searcher, ranking: Ranking, kept: Array, field: str) -> Array:
    """A document without the field is a group by itself."""
    values, hits = searcher.values(ranking, field), np.flatnonzero(kept)
    groups = ranking.owners() << 32 | Interner().number(values)
    best = values.lengths == 0
    best[hits[np.unique(groups[hits], return_index=True)[1]]] = True
    return best


def _comes_after(ranking: Ranking, score: float, doc_id: str) -> Array:
    later, tied = ranking.hits.scores < score, np.flatnonzero(ranking.hits.scores == score)
    later[tied] = [other > doc_id for other in ranking.hits.ids.take(tied).to_list()]
    return later
