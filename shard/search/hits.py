"""How are ranked lists held, and merged? The same for a shard's segments as for shards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import offsets_of, sizes_of
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..kernels.strings import Strings, compare


class Hits(NamedTuple):
    """Query q has the hits offsets[q]:offsets[q + 1], by descending score, then ascending id."""

    offsets: Array  # int64
    scores: Array  # float64
    ids: Strings

    @staticmethod
    def none(queries: int) -> "Hits":
        return Hits(np.zeros(queries + 1, np.int64), np.empty(0), Strings.of([]))

    @property
    def counts(self) -> Array:
        return sizes_of(self.offsets)


class Merged(NamedTuple):
    hits: Hits
    sources: Array  # int32: the part that each hit came from
    left_over: Array  # int64 [query, part]: how many of the part's hits missed the cut


def merge_hits(parts: Sequence[Hits], k: int) -> Merged:
    """The best k of all parts, for each query."""
    bases = offsets_of(np.array([len(part.scores) for part in parts]))[:-1]
    bounds = np.stack([part.offsets for part in parts], axis=1) + bases
    heads, ends = bounds[:-1].copy(), bounds[1:]
    offsets = offsets_of(np.minimum((ends - heads).sum(axis=1), k))
    scores = np.concatenate([part.scores for part in parts])
    pool = Hits(offsets, scores, Strings.concat([part.ids for part in parts]))
    picks, sources = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.int32)
    _merge(pool, heads, ends, np.empty(len(parts), np.uint32), picks, sources)
    return Merged(Hits(offsets, scores[picks], pool.ids.take(picks)), sources, ends - heads)


@step
def _ranks_before(pool: Hits, hit: int, other: int) -> bool:
    score, other_score = pool.scores[unsigned(hit)], pool.scores[unsigned(other)]
    if score != other_score:
        return score > other_score
    return compare(pool.ids, hit, pool.ids, other) < 0


@step
def _sink(pool: Hits, heads: Array, heap: Array, size: int, place: int) -> None:
    part = heap[unsigned(place)]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _ranks_before(pool, heads[heap[child + 1]], heads[heap[child]])
        if _ranks_before(pool, heads[part], heads[heap[unsigned(child)]]):
            break
        heap[unsigned(place)] = heap[unsigned(child)]
        place = signed(child)
    heap[unsigned(place)] = part


@kernel
def _merge(
    pool: Hits, all_heads: Array, ends: Array, heap: Array, picks: Array, sources: Array
) -> None:
    """Keeps a heap of the parts, ordered by their next hits."""
    for query in range(len(all_heads)):
        heads, size = all_heads[query], signed(0)
        for part in range(len(heads)):
            heap[size] = part
            size += heads[part] < ends[query, part]
        for place in range(size // 2 - 1, -1, -1):
            _sink(pool, heads, heap, size, place)
        for out in range(pool.offsets[query], pool.offsets[query + 1]):
            best = heap[0]
            picks[unsigned(out)], sources[unsigned(out)] = heads[best], best
            heads[best] += 1
            if heads[best] == ends[query, best]:
                size -= 1
                heap[0] = heap[size]
            _sink(pool, heads, heap, size, signed(0))
