"""What would the ranking be if each document were scored with the statistics of its own group?

Every match is scored, by the same `term_score` and `Weights` as on a real shard. So a group that
holds a shard's documents gives that shard's scores to the bit.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ..kernels.arrays import sizes_of
from ..kernels.intrinsics import intrinsic
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..scoring.models import Saturation, Weights, term_score
from ..scoring.queries import Queries
from .term_lists import TermLists

_WINDOW = 1 << 14  # Positions scored at a time, so that their totals stay in cache.
_SATURATION = types.NamedUniTuple(types.float64, len(Saturation._fields), Saturation)


class Matches(NamedTuple):
    """Some queries, and what scoring them needs whatever the groups are."""

    offsets: Array  # of each query's clauses
    terms: Array  # of each clause, in the lists
    lists: TermLists
    lengths: Array  # uint32, by position, as the model sees them
    id_ranks: Array  # int32, by position

    @staticmethod
    def of(queries: Queries, lists: TermLists, lengths: Array, id_ranks: Array) -> "Matches":
        return Matches(queries.offsets, queries.terms, lists, lengths, id_ranks)


class GroupWeights(NamedTuple):
    groups: Array  # uint16, by position
    clauses: Array  # float64 [clause, group]
    units: Array  # float64 [query, group]
    saturations: Array  # float64 [group, field of Saturation]

    @staticmethod
    def of(groups: Array, weights: Sequence[Weights]) -> "GroupWeights":
        return GroupWeights(
            groups,
            np.ascontiguousarray(np.array([part.clauses for part in weights]).T),
            np.ascontiguousarray(np.array([part.units for part in weights]).T),
            np.array([part.saturation for part in weights], np.float64),
        )


class Ranked(NamedTuple):
    """Query q's hits are the first counts[q] of row q. The rest is position 0 with score 0."""

    counts: Array  # int64
    positions: Array  # int64 [query, rank]
    scores: Array  # float64 [query, rank]


class _Scratch(NamedTuple):
    cursors: Array  # each clause's next posting
    totals: Array  # by position in the window
    matched: Array
    touched: Array  # the positions in the window that are matched


def rank(matches: Matches, weights: GroupWeights, depth: int, excluded: Array) -> Ranked:
    """The best documents of each query, other than its excluded position (-1 for none)."""
    size = len(matches.offsets) - 1
    blanks = np.full((size, depth), -np.inf)  # Each row is a heap, which any hit enters.
    ranked = Ranked(np.zeros(size, np.int64), np.zeros((size, depth), np.int64), blanks)
    scratch = _Scratch(
        matches.lists.offsets[matches.terms], np.zeros(_WINDOW, np.int64),
        np.zeros(_WINDOW, np.uint8), np.empty(_WINDOW + 1, np.uint32),
    )  # fmt: skip
    _rank(matches, weights, excluded, scratch, ranked)
    return ranked


def contributions(matches: Matches, weights: GroupWeights, ranked: Ranked) -> Array:
    """[clause, rank]: what each clause adds, under these weights, to each hit of its query."""
    parts = np.zeros((len(matches.terms), ranked.positions.shape[1]))
    _contributions(matches, weights, ranked, parts)
    return parts


def rescored(matches: Matches, weights: GroupWeights, ranked: Ranked) -> Array:
    """[query, rank]: the hits' scores under other weights. Multiples of one unit add exactly."""
    scores, asked = np.zeros_like(ranked.scores), sizes_of(matches.offsets) > 0
    parts = contributions(matches, weights, ranked)
    scores[asked] = np.add.reduceat(parts, matches.offsets[:-1][asked])
    return scores


@intrinsic
def _saturation_at(_: Any, rows: Any, row: Any) -> Any:
    """A row of a C-ordered table as a Saturation, whatever fields that has."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table = context.make_array(signature.args[0])(context, builder, args[0])
        first = builder.bitcast(table.data, context.get_value_type(_SATURATION).as_pointer())
        return builder.load(builder.gep(first, [args[1]]), align=8)

    return _SATURATION(rows, row), generate


@step
def _score(matches: Matches, weights: GroupWeights, clause: int, posting: int) -> int:
    position = matches.lists.positions[unsigned(posting)]
    group = weights.groups[position]
    saturation = _saturation_at(weights.saturations, unsigned(group))
    count, length = matches.lists.counts[unsigned(posting)], matches.lengths[position]
    weight = weights.clauses[unsigned(clause), group]
    return term_score(weight, float(count), signed(length), saturation)


@step
def _add_window(
    matches: Matches, weights: GroupWeights, query: int, start: int, scratch: _Scratch
) -> int:
    """Returns how many positions of the window match."""
    lists, count = matches.lists, signed(0)
    for clause in range(matches.offsets[query], matches.offsets[query + 1]):
        posting, end = scratch.cursors[clause], lists.offsets[matches.terms[clause] + 1]
        while posting < end and lists.positions[unsigned(posting)] < start + _WINDOW:
            place = unsigned(lists.positions[unsigned(posting)] - start)
            scratch.totals[place] += _score(matches, weights, clause, posting)
            scratch.touched[unsigned(count)] = place
            count += scratch.matched[place] == 0
            scratch.matched[place] = 1
            posting += 1
        scratch.cursors[clause] = posting
    return count


@step
def _loses(score: float, position: int, other_score: float, other: int, id_ranks: Array) -> bool:
    if score != other_score:
        return score < other_score
    return id_ranks[unsigned(position)] > id_ranks[unsigned(other)]


@step
def _sink(
    scores: Array, positions: Array, id_ranks: Array, node: int, score: float, position: int
) -> None:
    """Put a hit at or below a node of a heap that has its worst hit on top."""
    while 2 * node + 1 < len(scores):
        child = 2 * node + 1
        if child + 1 < len(scores):
            right = child + 1
            child += _loses(
                scores[right], positions[right], scores[child], positions[child], id_ranks
            )
        if not _loses(scores[child], positions[child], score, position, id_ranks):
            break
        scores[node], positions[node], node = scores[child], positions[child], child
    scores[node], positions[node] = score, position


@step
def _sort_heap(scores: Array, positions: Array, id_ranks: Array) -> int:
    """Best first. Returns how many are hits, and gives the blanks after them the score 0."""
    count = signed(0)
    for last in range(len(scores) - 1, -1, -1):
        worst, worst_position = scores[0], positions[0]
        _sink(scores[:last], positions, id_ranks, signed(0), scores[last], positions[last])
        count += worst > -np.inf
        scores[last], positions[last] = worst if worst > -np.inf else 0.0, worst_position
    return count


@kernel
def _rank(
    matches: Matches, weights: GroupWeights, excluded: Array, scratch: _Scratch, heaps: Ranked
) -> None:
    id_ranks = matches.id_ranks
    for query in range(len(heaps.counts)):
        scores, positions = heaps.scores[query], heaps.positions[query]
        units, floor = weights.units[query], scores[0]
        for start in range(0, len(id_ranks), _WINDOW):
            for place in scratch.touched[: _add_window(matches, weights, query, start, scratch)]:
                position = start + signed(place)
                score = scratch.totals[place] * units[weights.groups[unsigned(position)]]
                scratch.totals[place], scratch.matched[place] = 0, 0
                if score < floor or position == excluded[query]:
                    continue
                if _loses(floor, positions[0], score, position, id_ranks):
                    _sink(scores, positions, id_ranks, signed(0), score, position)
                    floor = scores[0]
        heaps.counts[query] = _sort_heap(scores, positions, id_ranks)


@kernel
def _contributions(matches: Matches, weights: GroupWeights, ranked: Ranked, parts: Array) -> None:
    lists = matches.lists
    for query in range(len(ranked.counts)):
        for clause in range(matches.offsets[query], matches.offsets[query + 1]):
            first, end = lists.offsets[matches.terms[clause] :][:2]
            for hit in range(ranked.counts[query] if first < end else 0):
                position, posting, span = ranked.positions[query, hit], first, end - first
                while span > 1:
                    half = span >> 1
                    posting += half * (lists.positions[unsigned(posting + half)] <= position)
                    span -= half
                if lists.positions[posting] == position:
                    unit = weights.units[query, weights.groups[position]]
                    parts[clause, hit] = _score(matches, weights, clause, posting) * unit
