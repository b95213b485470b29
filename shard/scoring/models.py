"""What does a term add to a document's score? A model is the numbers that decide it.

Every model is weight * tf / (tf + base + slope * length), rounded to a whole number of the query's
unit. Whole numbers add up the same in any order, so no layout can change a score by a bit.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Array, kernel, signed, step
from .options import Scoring
from .queries import Queries
from .statistics import Statistics

SCORE_BITS = 38  # No score exceeds 2^SCORE_BITS units.


@dataclass(frozen=True)
class Model:
    scaled_by_k1: bool  # multiplies by k1 + 1, so that one occurrence at average length gives idf
    counts_empty_documents: bool
    one_byte_lengths: bool

    def documents(self, statistics: Statistics) -> int:
        if self.counts_empty_documents:
            return statistics.documents
        return statistics.nonempty_documents

    def average_length(self, statistics: Statistics) -> float:
        return statistics.total_length / max(self.documents(statistics), 1)

    def idf(self, statistics: Statistics) -> Array:
        """0 for a term that no live document has."""
        doc_freqs = statistics.doc_freqs
        odds = (self.documents(statistics) - doc_freqs + 0.5) / (doc_freqs + 0.5)
        return np.log1p(odds) * (doc_freqs > 0)

    def lengths(self, exact: Array) -> Array:
        if not self.one_byte_lengths:
            return exact
        # Lucene's norms: lengths to 24 are exact, and the excess keeps four significant bits.
        excess = np.maximum(exact.astype(np.int64) - 24, 0)
        dropped_bits = np.maximum(np.frexp(excess)[1] - 4, 0)
        return (exact - (excess & ((1 << dropped_bits) - 1))).astype(np.uint32)


MODELS = {
    "bm25": Model(scaled_by_k1=True, counts_empty_documents=True, one_byte_lengths=False),
    "lucene": Model(scaled_by_k1=False, counts_empty_documents=False, one_byte_lengths=True),
}


class Saturation(NamedTuple):
    """A term earns half its weight when tf = base + slope * length."""

    base: float
    slope: float


class Weights(NamedTuple):
    clauses: Array  # float64: the most that each clause can add, in units
    units: Array  # float64: each query's unit, a power of two
    saturation: Saturation


def weigh(queries: Queries, statistics: Statistics, scoring: Scoring) -> Weights:
    model, k1, b = MODELS[scoring.model], scoring.k1, scoring.b
    weights = model.idf(statistics)[queries.terms] * queries.counts
    if model.scaled_by_k1:
        weights *= k1 + 1
    # Bounded by the largest weight, not the sum, whose rounding would depend on the terms' order.
    owners, largest = queries.owners(), np.zeros(queries.size)
    np.maximum.at(largest, owners, weights)
    ceilings = largest * np.bincount(owners[weights != 0], minlength=queries.size)
    units = np.ldexp(1.0, np.frexp(ceilings)[1] - SCORE_BITS)
    slope = k1 * b / (model.average_length(statistics) or 1.0)
    return Weights(weights / units[owners], units, Saturation(k1 * (1 - b), slope))


@step
def half_point(saturation: Saturation, length: int) -> float:
    return saturation.base + saturation.slope * length


@kernel
def term_score(weight: float, count: int, length: int, saturation: Saturation) -> int:
    """In units. The one place where a score is made."""
    return signed(weight * (count / (count + half_point(saturation, length))) + 0.5)
