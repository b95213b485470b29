"""Block-Max WAND (Ding and Suel, 2011), a document at a time. For comparison, not for speed.

It stores nothing: docs ascend by length, so a block's bound is the score of its highest tf at its
first doc's length.
"""

import numpy as np

from ..errors import InputError
from ..kernels.jit import Array, kernel, signed, step
from ..scoring.models import Weights, term_score
from ..scoring.queries import Queries
from .layout import Layout
from .leaders import keep_smallest, key_of, score_of
from .lists import Counted, decode
from .topk import Batch, keep_best
from .workspace import HELD, READ, Workspace

_BLOCK = 64
_END = 1 << 40
_CURSOR = np.dtype(
    [
        (name, np.int64)
        for name in ("doc", "at", "start", "stop", "bound", "block_end", "block_bound")
    ]
    + [("weight", np.float64)]
)


def check_plain(queries: Queries, weights: Weights, is_restricted: bool) -> None:
    is_shaped = len(queries.structure.steps) or queries.structure.compounds or queries.fields
    if is_shaped or is_restricted or (weights.clauses < 0).any():
        raise InputError(
            "bmw takes only a plain OR of terms: no operators, fields, phrases, synonyms, filter "
            "or negative weight"
        )


def bmw_keys(
    layout: Layout, terms: Array, batch: Batch, space: Workspace, best: Array, counts: Array
) -> None:
    """As best_keys. The batch's slots index `terms`, all of which the segment has."""
    cursors = np.empty(np.diff(batch.offsets).max(initial=0) + 1, _CURSOR)
    _search(decode(layout, terms), layout.lengths, layout.rows, batch, cursors, space, best, counts)


@step
def _bound(
    postings: Counted, lengths: Array, batch: Batch, weight: float, start: int, stop: int
) -> int:
    most = signed(1)
    for count in postings.counts[start:stop]:
        most = max(most, signed(count))
    return term_score(weight, float(most), signed(lengths[postings.docs[start]]), batch.saturation)


@step
def _seek(postings: Counted, start: int, stop: int, doc: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if postings.docs[middle] < doc else (start, middle)
    return start


@step
def _move(postings: Counted, cursors: Array, index: int, doc: int) -> None:
    """Advance a cursor to a doc or beyond, and put it back in order. The last entry is spare."""
    cursor = cursors[index]
    cursor.at = _seek(postings, cursor.at, cursor.stop, doc)
    cursor.doc = signed(postings.docs[cursor.at]) if cursor.at < cursor.stop else _END
    while index + 2 < len(cursors) and cursors[index + 1].doc < cursors[index].doc:
        cursors[-1] = cursors[index]
        cursors[index] = cursors[index + 1]
        cursors[index + 1] = cursors[-1]
        index += 1


@step
def _find_pivot(cursors: Array, threshold: int) -> int:
    """The last cursor on the first doc that the lists' bounds could lift to the threshold."""
    total = signed(0)
    for index in range(len(cursors) - 1):
        total += cursors[index].bound
        if cursors[index].doc == _END:
            break
        if total >= threshold and (
            index + 2 == len(cursors) or cursors[index + 1].doc > cursors[index].doc
        ):
            return index
    return -1


@step
def _block_bounds(
    postings: Counted, lengths: Array, batch: Batch, cursors: Array, doc: int
) -> tuple[int, int]:
    """The bound of the blocks that could hold the doc, and the first doc after any of them."""
    total, after = signed(0), signed(_END)
    for index in range(len(cursors)):
        cursor = cursors[index]
        if cursor.block_end <= doc:
            at = _seek(postings, cursor.at, cursor.stop, doc)
            start = at - (at - cursor.start) % _BLOCK
            stop = min(start + _BLOCK, cursor.stop)
            cursor.block_end, cursor.block_bound = _END, 0
            if at < cursor.stop:
                cursor.block_end = signed(postings.docs[stop - 1]) + 1
                cursor.block_bound = _bound(postings, lengths, batch, cursor.weight, start, stop)
        total, after = total + cursor.block_bound, min(after, cursor.block_end)
    return total, after


@step
def _open(postings: Counted, lengths: Array, batch: Batch, query: int, cursors: Array) -> int:
    count = signed(0)
    for clause in range(batch.offsets[query], batch.offsets[query + 1]):
        slot, cursor = batch.slots[clause], cursors[count]
        if slot >= 0 and postings.offsets[slot] < postings.offsets[slot + 1]:
            cursor.start, cursor.stop = (
                signed(postings.offsets[slot]),
                signed(postings.offsets[slot + 1]),
            )
            cursor.at, cursor.weight, cursor.block_end = cursor.start, batch.weights[clause], 0
            cursor.bound = _bound(
                postings, lengths, batch, cursor.weight, cursor.start, cursor.stop
            )
            count += 1
    for index in range(count - 1, -1, -1):
        _move(postings, cursors[: count + 1], index, signed(0))
    return count


@kernel
def _search(
    postings: Counted, lengths: Array, rows: Array, batch: Batch, all_cursors: Array,
    space: Workspace, best: Array, counts: Array,
) -> None:  # fmt: skip
    for query in range(len(counts)):
        cursors = all_cursors[: _open(postings, lengths, batch, query, all_cursors) + 1]
        for index in range(len(cursors) - 1):
            space.effort[HELD] += cursors[index].stop - cursors[index].start
        held, threshold = signed(0), batch.floors[query]
        pivot = _find_pivot(cursors, threshold)
        while pivot >= 0:
            doc = cursors[pivot].doc
            bound, target = _block_bounds(postings, lengths, batch, cursors[: pivot + 1], doc)
            if bound < threshold:
                target = min(target, cursors[pivot + 1].doc) if pivot + 2 < len(cursors) else target
            elif cursors[0].doc < doc:
                target = doc
            else:
                score, target = signed(0), doc + 1
                for index in range(pivot + 1):
                    tf = float(postings.counts[cursors[index].at])
                    score += term_score(
                        cursors[index].weight, tf, signed(lengths[doc]), batch.saturation
                    )
                space.effort[READ] += pivot + 1
                space.keys[held] = key_of(score, signed(rows[doc]))
                held += score >= threshold
                if held > batch.k + batch.k // 4:
                    held, threshold = batch.k, score_of(keep_smallest(space.keys[:held], batch.k))
            for index in range(pivot, -1, -1):
                _move(postings, cursors, index, target)
            pivot = _find_pivot(cursors, threshold)
        keep_best(batch, query, held, space, best, counts)
