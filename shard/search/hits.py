"""How are ranked lists held, and merged? The same for a shard's segments as for shards."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import joined, pooled, sizes_of
from ..kernels.intrinsics import swap_bytes
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..kernels.strings import Strings, compare, copy_bytes, word_at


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


# A tree of losers over the parts' next hits. Row i has both part i and node i of the tree, in which
# node 0 is unused and the leaves are implied.
_TREE = np.dtype(
    [
        ("head", np.int64),  # the part's next hit
        ("end", np.int64),
        ("score", np.float64),  # of that hit, or -inf when the part has run out
        ("prefix", np.uint64),  # the first eight bytes of its id
        ("winner", np.uint64),
        ("loser", np.uint64),
    ]
)


def merge_hits(parts: Sequence[Hits], k: int) -> Merged:
    """The best k of all parts, for each query. No part has more than k."""
    columns = zip(*[(offsets, scores, *ids) for offsets, scores, ids in parts], strict=True)
    bounds, scores, id_offsets, id_data = map(joined, columns)
    queries = len(parts[0].offsets) - 1
    if len(parts) == 1:
        hits = Hits(bounds, scores, Strings(id_offsets, id_data))
        return Merged(hits, np.zeros(len(scores), np.int32), np.zeros((queries, 1), np.int64))
    size, offsets = min(len(scores), k * queries), np.empty(queries + 1, np.int64)
    ids = Strings(pooled(size + 1, np.int64), pooled(len(id_data), np.uint8))
    hits, sources = Hits(offsets, pooled(size, np.float64), ids), pooled(size, np.int32)
    left_over = np.empty((queries, len(parts)), np.int64)
    pool = Hits(bounds.reshape(len(parts), -1), scores, Strings(id_offsets, id_data))
    tree = np.empty(2 << (len(parts) - 1).bit_length(), _TREE)
    size, used = _merge(
        pool, k, pooled(len(scores), np.uint64), tree, Merged(hits, sources, left_over)
    )
    ids = Strings(ids.offsets[: size + 1], ids.data[:used])
    return Merged(Hits(offsets, hits.scores[:size], ids), sources[:size], left_over)


@step
def _line_up(pool: Hits, prefixes: Array) -> None:
    """Each part's offsets count from its own start. Make them count from the pool's."""
    bounds, offsets, first, base = pool.offsets, pool.ids.offsets, signed(0), signed(0)
    for part in range(len(bounds)):
        for query in range(bounds.shape[1]):
            bounds[part, query] += first
        for hit in range(unsigned(first), unsigned(bounds[part, -1])):
            start, stop = offsets[hit], base + offsets[hit + unsigned(part + 1)]
            offsets[hit + unsigned(1)] = stop
            prefixes[hit] = swap_bytes(word_at(pool.ids.data, start, stop))
        first = bounds[part, -1]
        base = offsets[first]


@step
def _beats(part: Any, other: Any, ids: Strings) -> bool:
    """Ties are common and the outcome is a coin toss, so only the rarest case is a branch."""
    tied = part.score == other.score
    if tied & (part.prefix == other.prefix) and part.score > -np.inf:
        return compare(ids, part.head, ids, other.head) < 0
    return (part.score > other.score) | (tied & (part.prefix < other.prefix))


@step
def _move_to(part: Any, pool: Hits, prefixes: Array, hit: int) -> None:
    part.head = hit
    if hit < part.end:
        part.score, part.prefix = pool.scores[unsigned(hit)], prefixes[unsigned(hit)]
    else:
        part.score = -np.inf


@step
def _play(tree: Array, ids: Strings, node: int, part: int) -> int:
    """The loser stays at the node, and the winner goes on."""
    other = tree[node].loser
    swap = (part ^ other) & (unsigned(0) - unsigned(_beats(tree[other], tree[part], ids)))
    tree[node].loser = other ^ swap
    return part ^ swap


@step
def _start_tournament(pool: Hits, prefixes: Array, query: int, tree: Array) -> int:
    """Returns how many hits the parts have for the query."""
    width, count = len(tree) // 2, signed(0)
    for part in range(width):
        tree[width + part].winner, tree[part].score = part, -np.inf
        if part < len(pool.offsets):
            tree[part].end = pool.offsets[part, query + 1]
            _move_to(tree[part], pool, prefixes, pool.offsets[part, query])
            count += tree[part].end - tree[part].head
    for node in range(width - 1, 0, -1):
        tree[node].loser = tree[2 * node].winner
        tree[node].winner = _play(tree, pool.ids, unsigned(node), tree[2 * node + 1].winner)
    return count


@kernel
def _merge(pool: Hits, k: int, prefixes: Array, tree: Array, into: Merged) -> tuple[int, int]:
    """Returns the number of hits, and of their ids' bytes."""
    ids, hits, width = pool.ids, into.hits, unsigned(len(tree) // 2)
    _line_up(pool, prefixes)
    hits.offsets[0] = hits.ids.offsets[0] = count = filled = signed(0)
    for query in range(len(into.left_over)):
        first, count = count, count + min(k, _start_tournament(pool, prefixes, query, tree))
        best, hits.offsets[query + 1] = tree[1].winner, count
        for out in range(unsigned(first), unsigned(count)):
            part = tree[best]
            start, stop = ids.offsets[unsigned(part.head)], ids.offsets[unsigned(part.head + 1)]
            copy_bytes(ids.data, start, hits.ids.data, filled, stop - start)
            filled += stop - start
            hits.ids.offsets[out + unsigned(1)] = filled
            hits.scores[out], into.sources[out] = part.score, best
            _move_to(part, pool, prefixes, part.head + 1)
            above = (width + best) >> unsigned(1)
            while above:
                best = _play(tree, ids, above, best)
                above >>= unsigned(1)
        for number in range(len(pool.offsets)):
            into.left_over[query, number] = tree[number].end - tree[number].head
    return count, filled


@kernel
def copy_kept(
    hits: Hits, sources: Array, kept: Array, k: int, into: Hits, into_sources: Array
) -> int:
    """Copy each query's first k hits that are marked, and return their number."""
    into.offsets[0] = into.ids.offsets[0] = count = filled = signed(0)
    for query in range(len(hits.offsets) - 1):
        for hit in range(unsigned(hits.offsets[query]), unsigned(hits.offsets[query + 1])):
            if kept[hit] and count - into.offsets[query] < k:
                start, stop = hits.ids.offsets[hit], hits.ids.offsets[hit + unsigned(1)]
                copy_bytes(hits.ids.data, start, into.ids.data, filled, stop - start)
                into.scores[unsigned(count)], into_sources[unsigned(count)] = (
                    hits.scores[hit],
                    sources[hit],
                )
                count, filled = count + 1, filled + stop - start
                into.ids.offsets[unsigned(count)] = filled
        into.offsets[query + 1] = count
    return count
