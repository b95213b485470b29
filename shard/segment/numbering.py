"""Which numbers does a document have within its segment?

Its *row* is its place by id, so that ties are broken by comparing rows. Its *doc* number is its
place by length, shortest first, so that a range of docs has tight score bounds. Postings use
docs; everything else is stored by row.
"""

import numpy as np

from ..kernels.jit import Array

ROW_BITS = 24


def rows_by_doc(row_lengths: Array) -> Array:
    keys = row_lengths.astype(np.int64) << ROW_BITS | np.arange(len(row_lengths))
    keys.sort()
    return (keys & ((1 << ROW_BITS) - 1)).astype(np.uint32)
