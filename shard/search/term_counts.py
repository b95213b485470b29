"""What does one document hold of each clause of one query? Explanations are made from this."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Array
from ..scoring.models import FieldNorms, Weights
from ..scoring.queries import Compounds, Queries
from .segment_cache import SegmentCache


class Counts(NamedTuple):
    length: int
    values: Array  # for each clause
    field_lengths: list[int]
    field_counts: list[Array]  # for each field, each clause's tf


def count_in_row(
    cache: SegmentCache, row: int, queries: Queries, weights: Weights, model: str
) -> Counts:
    layout, compounds = cache.layout(model), queries.as_compounds()
    doc, own = int(np.argmax(layout.rows == row)), layout.segment.field_names
    terms = layout.segment.dictionary.find(queries.vocabulary)

    def values(compounds: Compounds, norms: FieldNorms) -> Array:
        counted = cache.derive(compounds, terms, queries.fields, norms, layout)
        found = np.flatnonzero(counted.docs[: counted.offsets[-1]] == doc)
        values = np.zeros(len(compounds.fields))
        values[counted.offsets.searchsorted(found, side="right") - 1] = counted.values[found]
        return values[queries.terms]

    size = len(queries.fields)
    flat = FieldNorms((), (1.0,) * (size + 1), (0.0,) * (size + 1))  # Leaves plain counts.
    by_field = [
        values(compounds._replace(fields=np.full_like(compounds.fields, field)), flat)
        for field in range(size)
    ]
    lengths = [
        int(layout.field_lengths[doc, own.index(name)]) if name in own else 0
        for name in queries.fields
    ]
    return Counts(int(layout.lengths[doc]), values(compounds, weights.norms), lengths, by_field)
