"""What does one document hold of each clause of one query? Explanations are made from this."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..kernels.jit import Array
from ..scoring.models import FieldNorms, Weights
from ..scoring.queries import Compound, Queries
from .segment_cache import SegmentCache


class Counts(NamedTuple):
    length: int
    values: Array  # for each clause
    field_lengths: list[int]
    field_counts: list[Array]  # for each field, each clause's tf


def count_in_row(
    cache: SegmentCache, row: int, queries: Queries, weights: Weights, model: str
) -> Counts:
    layout, compounds = cache.layout(model), queries.as_compounds(queries.terms)
    doc, own = int(np.argmax(layout.rows == row)), layout.segment.field_names
    terms = layout.segment.dictionary.find(queries.vocabulary)

    def values(compounds: list[Compound], norms: FieldNorms) -> Array:
        counted = cache.derive(compounds, terms, queries.fields, norms, layout)
        found = np.flatnonzero(counted.docs[: counted.offsets[-1]] == doc)
        values = np.zeros(len(compounds))
        values[counted.offsets.searchsorted(found, side="right") - 1] = counted.values[found]
        return values

    size = len(queries.fields)
    flat = FieldNorms((), (1.0,) * (size + 1), (0.0,) * (size + 1))  # Leaves plain counts.
    by_field = [values([replace(c, field=field) for c in compounds], flat) for field in range(size)]
    lengths = [
        int(layout.field_lengths[doc, own.index(name)]) if name in own else 0
        for name in queries.fields
    ]
    return Counts(int(layout.lengths[doc]), values(compounds, weights.norms), lengths, by_field)
