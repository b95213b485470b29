"""What does a term add to a document's score? A model is the numbers that decide it.

Every model is weight * (floor + (1 - floor) * tf / (tf + base + slope * length)), rounded to a
whole number of the query's unit. Whole numbers add up the same in any order, so no layout can
change a score by a bit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import sizes_of
from ..kernels.jit import Array, kernel, signed, step
from .options import Scoring
from .queries import ANY_FIELD, Queries
from .statistics import Statistics

SCORE_BITS = 38  # No score exceeds 2^SCORE_BITS units.
MAX_LEARNED_COUNT = 65535
# With so distant a half point, tf + half point rounds to it, and the curve is exactly a line.
_LINEAR = 2.0**72


class Curve(NamedTuple):
    """How the tf factor rises: from floor * height towards height, half way at tf = half * B."""

    height: float
    half: float
    floor: float = 0.0


@dataclass(frozen=True)
class Model:
    odds: Callable[[int, Array], Array]  # Of N and df. The idf is their logarithm.
    curve: Callable[[float, float], Curve] = lambda k1, _: Curve(k1 + 1, k1)  # of k1 and delta
    delta: float = 0.0
    counts_empty_documents: bool = True
    one_byte_lengths: bool = False

    def documents(self, statistics: Statistics) -> int:
        if self.counts_empty_documents:
            return statistics.documents
        return statistics.nonempty_documents

    def average_length(self, statistics: Statistics) -> float:
        return statistics.total_length / max(self.documents(statistics), 1)

    def idf(self, statistics: Statistics) -> Array:
        """0 for a term that no live document has."""
        doc_freqs = statistics.doc_freqs
        odds = self.odds(max(self.documents(statistics), 1), np.maximum(doc_freqs, 1))
        return np.log(odds) * (doc_freqs > 0)

    def lengths(self, exact: Array) -> Array:
        if not self.one_byte_lengths:
            return exact
        # Lucene's norms: lengths to 24 are exact, and the excess keeps four significant bits.
        excess = np.maximum(exact.astype(np.int64) - 24, 0)
        dropped_bits = np.maximum(np.frexp(excess)[1] - 4, 0)
        return (exact - (excess & ((1 << dropped_bits) - 1))).astype(np.uint32)


def _smoothed(n: int, df: Array) -> Array:
    return (n + 1) / (df + 0.5)  # That is 1 + (n - df + 0.5) / (df + 0.5).


MODELS = {
    "bm25": Model(_smoothed),
    "lucene": Model(
        _smoothed, lambda k1, _: Curve(1, k1), counts_empty_documents=False, one_byte_lengths=True
    ),
    "robertson": Model(lambda n, df: (n - df + 0.5) / (df + 0.5)),
    "atire": Model(lambda n, df: n / df),
    "bm25plus": Model(
        lambda n, df: (n + 1) / df, lambda k1, d: Curve(k1 + 1 + d, k1, d / (k1 + 1 + d)), delta=1.0
    ),
    "bm25l": Model(_smoothed, lambda k1, d: Curve(k1 + 1, k1 + d, d / (k1 + d or 1)), delta=0.5),
    "impact": Model(lambda _, df: np.full(len(df), math.e), lambda *_: Curve(_LINEAR, _LINEAR)),
}


class Saturation(NamedTuple):
    """A term earns `floor` of its weight at once, and half the rest at tf = base + slope * length."""

    base: float
    slope: float
    floor: float = 0.0


class FieldNorms(NamedTuple):
    """B = base + slope * length, for each of the queries' fields, and last for whole documents."""

    weights: tuple[float, ...] = ()  # Empty unless a term's fields are weighed together: BM25F.
    bases: tuple[float, ...] = ()
    slopes: tuple[float, ...] = ()


class Weights(NamedTuple):
    clauses: Array  # float64: each clause's weight, in units
    units: Array  # float64: each query's unit, a power of two
    saturation: Saturation
    norms: FieldNorms = FieldNorms()


def weigh(queries: Queries, statistics: Statistics, scoring: Scoring) -> Weights:
    model = MODELS[scoring.model]
    curve = model.curve(scoring.k1, model.delta if scoring.delta is None else scoring.delta)
    weights = term_idfs(queries, statistics, model)[queries.terms] * query_weights(queries, scoring)
    is_linear = curve.half == _LINEAR
    highest = MAX_LEARNED_COUNT * queries.count_unit if is_linear else curve.height
    units = np.empty(queries.size)
    _into_units(queries.offsets, float(highest), float(curve.height), weights, units)

    b, half = 0.0 if is_linear else scoring.b, curve.half / queries.count_unit
    slope = b / (model.average_length(statistics) or 1.0)
    saturation = Saturation(half * (1 - b), half * slope, curve.floor)
    norms = _field_norms(queries, statistics, scoring, slope) if queries.fields else FieldNorms()
    return Weights(weights, units, saturation, norms)


@kernel
def _into_units(
    offsets: Array, highest: float, height: float, weights: Array, units: Array
) -> None:
    """Choose each query's unit, and express its weights in that."""
    for query in range(len(units)):
        own, largest, count = weights[offsets[query] : offsets[query + 1]], 0.0, 0
        for weight in own:
            largest, count = max(largest, abs(weight)), count + (weight != 0)
        # Bounded by the largest weight, not the sum, whose rounding would depend on the order.
        exponent = math.frexp(highest * largest * count)[1]
        units[query] = math.ldexp(1.0, max(exponent, -900) - SCORE_BITS)
        for clause in range(len(own)):
            own[clause] = own[clause] * height / units[query]


def query_weights(queries: Queries, scoring: Scoring) -> Array:
    """What each clause's score is multiplied by, for its repeats and its boost."""
    counts, k3 = queries.counts, scoring.k3
    repeats = counts if k3 is None or k3 > 1e15 else (k3 + 1) * counts / (k3 + counts)
    return repeats if queries.boosts is None else repeats * queries.boosts


def term_idfs(queries: Queries, statistics: Statistics, model: Model) -> Array:
    """For the compounds if there are any, or else for the vocabulary.

    A phrase has the sum of its words' idf, and synonyms that of the commonest among them.
    """
    if not (compounds := queries.structure.compounds):
        return model.idf(statistics)
    fields, _, phrase_offsets, word_offsets, terms, _ = compounds
    phrases = np.arange(len(word_offsets) - 1).repeat(sizes_of(word_offsets))
    word_fields, idfs = fields.repeat(sizes_of(phrase_offsets))[phrases], np.empty(len(terms))
    for field in set(fields.tolist()):
        used = statistics if field == ANY_FIELD else statistics.of_field(field)
        own = word_fields == field
        idfs[own] = np.where(used.doc_freqs > 0, model.idf(used), np.inf)[terms[own]]
    least = np.minimum.reduceat(np.bincount(phrases, idfs), phrase_offsets[:-1])
    return np.where(least < np.inf, least, 0.0)


def _field_norms(
    queries: Queries, statistics: Statistics, scoring: Scoring, whole_slope: float
) -> FieldNorms:
    weights, own_bs = scoring.field_weights(), scoring.field_bs()
    bs = [own_bs.get(name, scoring.b) for name in queries.fields]
    averages = statistics.field_averages()
    return FieldNorms(
        tuple(weights.get(name, 1.0) for name in queries.fields) if scoring.is_bm25f else (),
        tuple(1 - b for b in [*bs, scoring.b]),
        (*(b / (average or 1.0) for b, average in zip(bs, averages, strict=True)), whole_slope),
    )


@step
def half_point(saturation: Saturation, length: int) -> float:
    return saturation.base + saturation.slope * length


@step
def share(saturation: Saturation, count: float, length: int) -> float:
    """The part of its weight that a term earns."""
    rising = count / (count + half_point(saturation, length))
    return saturation.floor + (1 - saturation.floor) * rising


@kernel
def term_score(weight: float, count: float, length: int, saturation: Saturation) -> int:
    """In units. The one place where a score is made."""
    return signed(np.rint(weight * share(saturation, count, length)))
