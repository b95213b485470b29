"""What does scoring need to know about a collection? Integers, which add across its parts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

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

    def field_averages(self) -> list[float]:
        """Each field's average length, over the documents where it is not empty."""
        return [total / max(filled, 1) for filled, total in self.fields[:, :2].tolist()]

    def of_field(self, field: int) -> "Statistics":
        nonempty, total_length = self.fields[field, :2].tolist()
        return Statistics(self.documents, nonempty, total_length, self.fields[field, 2:])


def add_up(parts: Iterable[Statistics]) -> Statistics:
    """There must be at least one."""
    columns: Iterable[Any] = zip(*parts, strict=True)
    return Statistics._make([sum(rest, first) for first, *rest in columns])
