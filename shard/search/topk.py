"""Which are a segment's best k documents for each query?"""

from typing import NamedTuple

import numpy as np

from ..kernels.arrays import offsets_of, pooled
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..kernels.strings import Strings
from ..scoring.models import Saturation, Weights
from ..segment.numbering import ROW_BITS
from .candidates import Query, find_candidates, widest_stretch
from .exact import score_docs
from .hits import Hits
from .lists import Lists
from .workspace import Workspace, workspace

# A key is -score << ROW_BITS | row: ascending keys are descending scores, then ascending ids.
_NO_KEY = np.iinfo(np.int64).max


class Batch(NamedTuple):
    offsets: Array  # of each query's clauses
    slots: Array
    weights: Weights
    floors: Array  # int64: raised to each query's k-th score, for the next segment
    k: int
    prune: bool


def top_hits(lists: Lists, batch: Batch, ids: Strings) -> Hits:
    size = len(batch.floors)
    width = min(batch.k, ids.size)
    keys = pooled(size * width, np.int64).reshape(size, width)
    counts = np.empty(size, np.int64)
    _best_keys(lists, batch, workspace(ids.size), keys, counts)
    keys[:, : counts.max(initial=0)].sort(axis=1)
    offsets = offsets_of(counts)
    rows, scores = pooled(offsets[-1], np.int64), pooled(offsets[-1], np.float64)
    _unpack(keys, offsets, batch.weights.units, rows, scores)
    return Hits(offsets, scores, ids.take(rows))


@step
def _select_smallest(keys: Array, k: int) -> None:
    """Move the k smallest of the distinct keys to the front: quickselect, without branches."""
    low, high, draw = signed(0), len(keys), signed(1)
    while low < k < high:
        draw = (draw * 48271) & 0x7FFFFFFF
        pick = low + (draw * (high - low) >> 31)
        pivot, keys[pick] = keys[pick], keys[high - 1]
        split = low
        for index in range(low, high - 1):
            key = keys[unsigned(index)]
            keys[unsigned(index)] = keys[unsigned(split)]
            keys[unsigned(split)] = key
            split += key < pivot
        keys[high - 1] = keys[split]
        keys[split] = pivot
        low, high = (split + 1, high) if split < k else (low, split)


@kernel
def _best_keys(lists: Lists, batch: Batch, space: Workspace, best: Array, counts: Array) -> None:
    saturation: Saturation = batch.weights.saturation
    stretch = widest_stretch(lists, saturation)
    for number in range(len(counts)):
        clauses = slice(batch.offsets[number], batch.offsets[number + 1])
        slots, weights = batch.slots[clauses], batch.weights.clauses[clauses]
        query = Query(slots, weights, saturation, batch.k, batch.floors[number], batch.prune)
        docs = space.candidates[: find_candidates(lists, query, stretch, space)]
        keys = space.keys[: len(docs)]
        score_docs(lists, query, docs, keys, space)
        for index in range(len(docs)):
            keys[index] = -keys[index] << ROW_BITS | lists.rows[docs[index]]
        _select_smallest(keys, batch.k)

        counts[number] = count = min(len(keys), batch.k)
        worst = -_NO_KEY
        for index in range(count):
            best[number, index] = keys[index]
            worst = max(worst, keys[index])
        for index in range(count, best.shape[1]):
            best[number, unsigned(index)] = _NO_KEY
        if count == batch.k:
            batch.floors[number] = max(query.floor, -(worst >> ROW_BITS))


@kernel
def _unpack(keys: Array, offsets: Array, units: Array, rows: Array, scores: Array) -> None:
    for query in range(len(keys)):
        for index in range(offsets[query + 1] - offsets[query]):
            place = unsigned(offsets[query] + index)
            rows[place] = keys[query, index] & ((1 << ROW_BITS) - 1)
            scores[place] = -(keys[query, index] >> ROW_BITS) * units[query]
