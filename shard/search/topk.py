"""Which are a segment's best k documents for each query of a batch?"""

from typing import NamedTuple

import numpy as np

from ..kernels.arrays import pooled
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..kernels.strings import Strings
from ..scoring.models import Saturation
from ..segment.numbering import ROW_BITS
from .cursors import widest_stretch
from .hits import Hits
from .leaders import NO_KEY, add_leaders, keep_smallest, score_of
from .lists import MATCHES, Lists
from .maxscore import find_best
from .query import Query
from .workspace import HELD, READ, Workspace


class Allowed(NamedTuple):
    """Query q may return only docs[offsets[q]:offsets[q + 1]], unless there are no offsets."""

    offsets: Array = np.empty(0, np.int64)
    docs: Array = np.empty(0, np.uint32)  # ascending for each query, and none of them empty


class Batch(NamedTuple):
    offsets: Array  # of each query's clauses
    slots: Array
    weights: Array
    required: Array
    step_offsets: Array
    steps: Array
    saturation: Saturation
    floors: Array  # int64: raised to each query's k-th score, for the next segment
    k: int
    prune: bool
    allowed: Allowed


def key_table(queries: int, width: int) -> tuple[Array, Array]:
    return pooled(queries * width, np.int64).reshape(queries, width), np.empty(queries, np.int64)


def hits_of(keys: Array, counts: Array, units: Array, ids: Strings) -> Hits:
    sizes = counts.tolist()
    keys[:, : max(sizes, default=0)].sort()
    offsets, size = np.empty(len(sizes) + 1, np.int64), sum(sizes)
    rows, scores = pooled(size, np.int64), pooled(size, np.float64)
    _unpack(keys, counts, units, offsets, rows, scores)
    return Hits(offsets, scores, ids.take(rows))


@step
def query_at(batch: Batch, number: int) -> Query:
    clauses = slice(batch.offsets[number], batch.offsets[number + 1])
    first = last = signed(0)
    if len(batch.step_offsets):
        first, last = batch.step_offsets[number], batch.step_offsets[number + 1]
    return Query(
        batch.slots[clauses], batch.weights[clauses], batch.steps[first:last],
        batch.required[clauses], batch.saturation, batch.k, batch.floors[number], batch.prune,
    )  # fmt: skip


@step
def count_postings(lists: Lists, query: Query) -> int:
    count = signed(0)
    for slot in query.slots:
        if slot >= 0:
            count += signed(lists.directory[slot, -1, MATCHES] - lists.directory[slot, 0, MATCHES])
    return count


@step
def keep_best(
    batch: Batch, number: int, held: int, space: Workspace, best: Array, counts: Array
) -> None:
    """Fill a query's row with the best of the keys held, in any order, and then with NO_KEY."""
    if held >= batch.k:
        held, worst = batch.k, keep_smallest(space.keys[:held], batch.k)
        batch.floors[number] = max(batch.floors[number], score_of(worst))
    counts[number] = held
    for index in range(best.shape[1]):
        best[number, index] = space.keys[index] if index < held else NO_KEY


@kernel
def best_keys(lists: Lists, batch: Batch, space: Workspace, best: Array, counts: Array) -> None:
    stretch, allowed = widest_stretch(lists, batch.saturation), batch.allowed
    for number in range(len(counts)):
        query, held = query_at(batch, number), signed(0)
        postings = count_postings(lists, query)
        space.effort[HELD] += postings
        if len(allowed.offsets):
            docs = allowed.docs[allowed.offsets[number] : allowed.offsets[number + 1]]
            space.effort[READ] += len(docs) * len(query.slots)
            held = add_leaders(lists, query, docs, held, signed(NO_KEY), space)
        elif postings:
            held = find_best(lists, query, stretch, space)
        keep_best(batch, number, held, space, best, counts)


@kernel
def _unpack(
    keys: Array, counts: Array, units: Array, offsets: Array, rows: Array, scores: Array
) -> None:
    offsets[0] = 0
    for query in range(len(keys)):
        offsets[query + 1] = offsets[query] + counts[query]
        for index in range(counts[query]):
            place = unsigned(offsets[query] + index)
            rows[place] = keys[query, index] & ((1 << ROW_BITS) - 1)
            scores[place] = score_of(keys[query, index]) * units[query]
