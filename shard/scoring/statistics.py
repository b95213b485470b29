"""What does scoring need to know about a collection? Integers, which add across its parts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Array


class Statistics(NamedTuple):
    documents: int
    nonempty_documents: int
    total_length: int
    doc_freqs: Array  # int64, for the terms that were asked about


def add_up(parts: Iterable[Statistics], term_count: int) -> Statistics:
    total = Statistics(0, 0, 0, np.zeros(term_count, np.int64))
    for part in parts:
        total = Statistics._make(ours + theirs for ours, theirs in zip(total, part, strict=True))
    return total
