"""How are some ids struck from each query's hits?"""

import numpy as np

from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..kernels.strings import Strings, compare, word_at
from .hits import Hits
from .restrictions import IdSets

_SIEVE_BITS = 12


def is_excluded(hits: Hits, excluded: IdSets) -> Array:
    """For each hit. Every query's excluded ids must be sorted."""
    if len(excluded.offsets) == 2:  # The same for all queries.
        return excluded.ids.find(hits.ids) >= 0
    marks = np.zeros(len(hits.scores), bool)
    _mark(hits, excluded, np.full(1 << _SIEVE_BITS, -1, np.int64), marks)
    return marks


@step
def _cell(ids: Strings, index: int) -> int:
    """Of the id's last bytes, where ids differ most."""
    start, stop = ids.offsets[unsigned(index)], ids.offsets[unsigned(index + 1)]
    tail = word_at(ids.data, max(start, stop - 8), stop)
    return tail * unsigned(0x9E3779B97F4A7C15) >> unsigned(64 - _SIEVE_BITS)


@kernel
def _mark(hits: Hits, excluded: IdSets, sieve: Array, marks: Array) -> None:
    for query in range(len(hits.offsets) - 1):
        first, last = signed(excluded.offsets[query]), signed(excluded.offsets[query + 1])
        for index in range(first, last):
            sieve[_cell(excluded.ids, index)] = query
        for hit in range(hits.offsets[query], hits.offsets[query + 1]):
            low, high = first, last if sieve[_cell(hits.ids, hit)] == query else first
            while low < high:
                middle = (low + high) >> 1
                order = compare(excluded.ids, middle, hits.ids, hit)
                marks[hit] |= order == 0
                low, high = (middle + 1, high) if order < 0 else (low, middle)
