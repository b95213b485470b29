"""How do phrases, synonyms and weighted fields become lists like any term's?

Counts are combined first and saturated afterwards. A document's *value* is the sum over its
fields of weight * tf / B(field), times B(whole document), which scoring then divides out again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..scoring.models import FieldNorms
from ..scoring.queries import ANY_FIELD, Compounds
from ..segment.postings import FIELD_BITS, MAX_FIELDS
from .layout import Layout
from .lists import FRACTIONS, Counted
from .occurrences import Occurrences
from .phrases import match_phrases

_HIGHEST_VALUE = 2.0**31 / FRACTIONS - 1  # Eight million: saturated long before.


class _Fields(NamedTuple):
    """By the queries' numbering of fields, whose order fixes that of the sum in any segment."""

    columns: Array  # the segment's number for each, or -1
    weights: Array
    bases: Array
    slopes: Array
    lengths: Array  # [doc, column]
    whole_lengths: Array


class Deriver:
    def __init__(self, layout: Layout, names: Sequence[str], norms: FieldNorms) -> None:
        own = layout.segment.field_names
        self._fields = _Fields(
            np.array([own.index(name) if name in own else -1 for name in names], np.int64),
            np.array(norms.weights, np.float64),
            np.array(norms.bases, np.float64),
            np.array(norms.slopes, np.float64),
            layout.field_lengths if names else np.empty((0, 0), np.uint32),
            layout.lengths,
        )

    def terms(self, occurrences: Occurrences, ranges: Array, fields: Array) -> Counted:
        return self._count(occurrences.places, ranges, fields)

    def compounds(self, occurrences: Occurrences, ranges: Array, compounds: Compounds) -> Counted:
        """`ranges` has a row for each term of the vocabulary."""
        places, offsets = match_phrases(occurrences, ranges, compounds)
        return self._count(places, np.stack([offsets[:-1], offsets[1:]], axis=1), compounds.fields)

    def _count(self, places: Array, ranges: Array, only_fields: Array) -> Counted:
        room = int((ranges[:, 1] - ranges[:, 0]).sum())
        offsets = np.zeros(len(ranges) + 1, np.int64)
        counted = Counted(
            offsets, np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room)
        )
        _fold(places, ranges, only_fields, self._fields, np.zeros(MAX_FIELDS, np.int64), counted)
        return counted


@step
def _value(fields: _Fields, doc: int, counts: Array, only_field: int) -> float:
    value = 0.0
    for field in range(len(fields.columns)):
        column = signed(fields.columns[field])
        if column >= 0 and counts[column] and only_field in (ANY_FIELD, field):
            weight = fields.weights[field] if only_field == ANY_FIELD else 1.0
            norm = fields.bases[field] + fields.slopes[field] * fields.lengths[doc, column]
            value += weight * counts[column] / norm
    return value * (fields.bases[-1] + fields.slopes[-1] * fields.whole_lengths[doc])


@kernel
def _fold(
    places: Array, ranges: Array, only_fields: Array, fields: _Fields, counts: Array, into: Counted
) -> None:
    kept = signed(0)
    for index in range(len(ranges)):
        at, stop, only_field = ranges[index, 0], ranges[index, 1], signed(only_fields[index])
        while at < stop:
            doc, first = unsigned(places[unsigned(at)] >> FIELD_BITS), at
            while at < stop and places[unsigned(at)] >> FIELD_BITS == doc:
                counts[unsigned(places[unsigned(at)] & (MAX_FIELDS - 1))] += 1
                at += 1
            by_field = only_field != ANY_FIELD or len(fields.weights) > 0
            value = _value(fields, doc, counts, only_field) if by_field else float(at - first)
            for column in range(fields.lengths.shape[1]):
                counts[column] = 0
            value = min(value, _HIGHEST_VALUE)
            into.docs[unsigned(kept)], into.values[unsigned(kept)] = doc, value
            into.counts[unsigned(kept)] = signed(np.ceil(value * FRACTIONS))
            kept += value > 0
        into.offsets[index + 1] = kept
