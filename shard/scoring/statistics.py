"""What does scoring need to know about a collection? Integers, which add across its parts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Array

_NO_FIELDS = np.zeros((0, 2), np.int64)


class Statistics(NamedTuple):
    documents: int
    nonempty_documents: int
    total_length: int
    doc_freqs: Array  # int64, for the terms that were asked about
    # A row for each field that was asked about: the documents where it is not empty, its total
    # length, and then the terms' df in it, if those were asked for too.
    fields: Array = _NO_FIELDS

    def of_field(self, field: int) -> "Statistics":
        nonempty, total_length = self.fields[field, :2].tolist()
        return Statistics(self.documents, nonempty, total_length, self.fields[field, 2:])


def add_up(parts: Iterable[Statistics], term_count: int) -> Statistics:
    total = None
    for part in parts:
        total = Statistics._make(a + b for a, b in zip(total, part, strict=True)) if total else part
    return total or Statistics(0, 0, 0, np.zeros(term_count, np.int64))
