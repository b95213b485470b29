"""Which are the best k docs so far?

A key is -score << ROW_BITS | row, so that ascending keys are descending scores, then ascending ids.
"""

import numpy as np

from ..kernels.jit import Array, signed, step, unsigned
from ..segment.numbering import ROW_BITS
from .exact import score_docs
from .lists import Lists
from .query import Query
from .workspace import NO_SCORE, Workspace

NO_KEY = np.iinfo(np.int64).max


@step
def key_of(score: int, row: int) -> int:
    return -score << ROW_BITS | signed(row)


@step
def score_of(key: int) -> int:
    return -(key >> ROW_BITS)


@step
def keep_smallest(keys: Array, k: int) -> int:
    """Move the k smallest of the distinct keys to the front, and return the k-th: quickselect."""
    low, high, draw = signed(0), len(keys), signed(1)
    if high == k:
        largest = signed(keys[0])
        for index in range(high):
            largest = max(largest, keys[index])
        return largest
    while True:
        draw = (draw * 48271) & 0x7FFFFFFF
        pick = low + (draw * (high - low) >> 31)
        pivot, keys[pick] = signed(keys[pick]), keys[high - 1]
        split = low
        for index in range(low, high - 1):  # No branch, which would be mispredicted half the time.
            key = keys[unsigned(index)]
            keys[unsigned(index)] = keys[unsigned(split)]
            keys[unsigned(split)] = key
            split += key < pivot
        keys[high - 1] = keys[split]
        keys[split] = pivot
        if split == k - 1:
            return pivot
        low, high = (split + 1, high) if split < k else (low, split)


@step
def add_leaders(
    lists: Lists, query: Query, docs: Array, held: int, cutoff: int, space: Workspace
) -> int:
    """Score docs exactly, and append the keys that beat the cutoff to those held in space.keys."""
    scores = space.keys[held : held + len(docs)]
    score_docs(lists, query, docs, scores, space)
    for index in range(len(docs)):
        key = key_of(signed(scores[index]), signed(lists.rows[docs[index]]))
        scores[index] = NO_KEY if scores[index] == NO_SCORE else key
    for index in range(len(docs)):
        space.keys[unsigned(held)] = key = signed(scores[index])
        held += key < cutoff
    return held
