"""How are ranked lists held, and merged? The same for a shard's segments as for shards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import joined, offsets_of, pooled, sizes_of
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


class _Tournament(NamedTuple):
    """A tree of losers over the parts' next hits. Node 0 is unused, and leaves are implied."""

    heads: Array  # each part's next hit
    scores: Array  # its score, or -inf when the part has run out
    prefixes: Array  # the first eight bytes of its id
    winners: Array
    losers: Array


def merge_hits(parts: Sequence[Hits], k: int) -> Merged:
    """The best k of all parts, for each query."""
    bounds, base = np.empty((len(parts[0].offsets), len(parts)), np.int64), 0
    for number, part in enumerate(parts):
        np.add(part.offsets, base, out=bounds[:, number])
        base += len(part.scores)
    left_over = bounds[1:] - bounds[:-1]
    offsets = offsets_of(np.minimum(np.add.reduce(left_over, axis=1), k))
    scores, ids = joined([p.scores for p in parts]), Strings.concat([p.ids for p in parts])
    size, width = offsets[-1], 1 << (len(parts) - 1).bit_length()
    merged_ids = Strings(pooled(size + 1, np.int64), pooled(len(ids.data), np.uint8))
    merged = Merged(
        Hits(offsets, pooled(size, np.float64), merged_ids), pooled(size, np.int32), left_over
    )
    tree = _Tournament(
        np.empty(width, np.int64), np.empty(width), np.empty(width, np.uint64),
        np.empty(2 * width, np.uint64), np.empty(width, np.uint64),
    )  # fmt: skip
    _merge(Hits(offsets, scores, ids), pooled(len(scores), np.uint64), bounds, tree, merged)
    return merged._replace(hits=merged.hits._replace(ids=merged_ids.trimmed()))


@step
def _beats(tree: _Tournament, ids: Strings, part: int, other: int) -> bool:
    """Ties are common and the outcome is a coin toss, so only the rarest case is a branch."""
    tied = tree.scores[part] == tree.scores[other]
    if tied & (tree.prefixes[part] == tree.prefixes[other]) and tree.scores[part] > -np.inf:
        return compare(ids, tree.heads[part], ids, tree.heads[other]) < 0
    earlier = tree.prefixes[part] < tree.prefixes[other]
    return (tree.scores[part] > tree.scores[other]) | (tied & earlier)


@step
def _move_to(tree: _Tournament, pool: Hits, prefixes: Array, part: int, hit: int, end: int) -> None:
    tree.heads[part] = hit
    if hit < end:
        tree.scores[part], tree.prefixes[part] = pool.scores[unsigned(hit)], prefixes[unsigned(hit)]
    else:
        tree.scores[part] = -np.inf


@step
def _play(tree: _Tournament, ids: Strings, node: int, part: int) -> int:
    """The loser stays at the node, and the winner goes on."""
    other = tree.losers[node]
    swap = (part ^ other) & (unsigned(0) - unsigned(_beats(tree, ids, other, part)))
    tree.losers[node] = other ^ swap
    return part ^ swap


@kernel
def _merge(pool: Hits, prefixes: Array, bounds: Array, tree: _Tournament, into: Merged) -> None:
    ids, out_ids, width = pool.ids, into.hits.ids, len(tree.heads)
    for hit in range(len(prefixes)):
        prefixes[hit] = swap_bytes(word_at(ids.data, ids.offsets[hit], ids.offsets[hit + 1]))
    out_ids.offsets[0] = filled = signed(0)
    for query in range(len(bounds) - 1):
        starts, ends = bounds[query], bounds[query + 1]
        for part in range(width):
            tree.winners[width + part], tree.scores[part] = part, -np.inf
            if part < len(starts):
                _move_to(tree, pool, prefixes, unsigned(part), starts[part], ends[part])
        for node in range(width - 1, 0, -1):
            tree.losers[node] = tree.winners[2 * node]
            tree.winners[node] = _play(tree, ids, unsigned(node), tree.winners[2 * node + 1])

        best = tree.winners[1]
        for out in range(pool.offsets[query], pool.offsets[query + 1]):
            hit = tree.heads[best]
            start, stop = ids.offsets[unsigned(hit)], ids.offsets[unsigned(hit + 1)]
            copy_bytes(ids.data, start, out_ids.data, filled, stop - start)
            filled += stop - start
            out_ids.offsets[unsigned(out + 1)] = filled
            into.hits.scores[unsigned(out)], into.sources[unsigned(out)] = tree.scores[best], best
            _move_to(tree, pool, prefixes, best, hit + 1, ends[best])
            above = (unsigned(width) + best) >> unsigned(1)
            while above:
                best = _play(tree, ids, above, best)
                above >>= unsigned(1)
        for part in range(len(starts)):
            into.left_over[query, part] = ends[part] - tree.heads[part]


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
