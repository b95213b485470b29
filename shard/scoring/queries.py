"""In what form does a batch of queries travel to the shards?"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ..analysis.analyzers import Analyzer
from ..analysis.tokenizer import Tokenizer
from ..errors import InputError
from ..kernels.arrays import offsets_of
from ..kernels.jit import Array
from ..kernels.strings import Strings

MAX_QUERY_TERMS = 4096
MAX_QUERY_BYTES = 1 << 20
MAX_DEPTH = 32
ANY_FIELD = -1

# A program's steps, in prefix order. A row is (step, role, musts, shoulds, tie).
# OPEN starts a group. CLAUSE takes the query's next clause into it, in a role. CLOSE ends it: it
# matches if all `musts` and at least `shoulds` optional members did and no forbidden one, and
# joins the enclosing group in a role. It scores the best member and tie / WHOLE of the others.
OPEN, CLAUSE, CLOSE = range(3)
WHOLE = 1 << 30
# Roles are what a matching member adds to its group's tally.
SHOULD, MUST, MUST_NOT = 1, 1 << 16, 1 << 32
_NONE = np.empty(0, np.int64)

Phrase = tuple[tuple[int, int], ...]  # each word's term in the vocabulary, and its position


class Compound(Struct, frozen=True, gc=False, array_like=True):
    """Scored as one term: a word in one field, a phrase, or several of those as synonyms."""

    phrases: tuple[Phrase, ...]
    field: int = ANY_FIELD
    slop: int = 0


class Structure(NamedTuple):
    """What queries have beyond a bag of terms. A query with no steps is a plain OR."""

    compounds: tuple[Compound, ...] = ()  # Clause term vocabulary.size + i is compound i.
    step_offsets: Array = _NONE
    steps: Array = np.empty((0, 5), np.int64)
    required: Array = np.empty(0, bool)  # for each clause: whether every hit matches it


class Queries(NamedTuple):
    """Query q has the clauses offsets[q]:offsets[q + 1]."""

    vocabulary: Strings
    offsets: Array  # int64
    terms: Array  # int64: each clause's term, in the vocabulary
    counts: Array  # int64: how often the query has it
    boosts: Array | None = None  # float64
    structure: Structure = Structure()
    fields: tuple[str, ...] = ()  # The index's, sorted, if they are scored apart.
    count_unit: float = 1.0  # What one stored count stands for, where counts are learned weights.

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def needs_field_doc_freqs(self) -> bool:
        return any(compound.field != ANY_FIELD for compound in self.structure.compounds)

    def as_compounds(self, terms: Array) -> list[Compound]:
        """A plain term becomes a compound of one word."""
        first, compounds = self.vocabulary.size, self.structure.compounds
        return [
            compounds[t - first] if t >= first else Compound((((t, 0),),)) for t in terms.tolist()
        ]

    @staticmethod
    def parse(texts: Strings, analyzer: Analyzer) -> "Queries":
        """Plain text, with a clause for each distinct term."""
        check_query_bytes(texts)
        if texts.size == 1:  # Setting up a Tokenizer would take longer than the search.
            counted = Counter(analyzer.terms(texts.data.tobytes().decode()))
            check_query_terms(size := len(counted))
            counts = np.fromiter(counted.values(), np.int64, size)
            return Queries(Strings.of(list(counted)), np.array([0, size]), np.arange(size), counts)
        tokenizer = Tokenizer(analyzer)
        tokens = tokenizer.tokenize(texts)
        owners = np.repeat(np.arange(texts.size), tokens.counts)
        clauses, counts = np.unique(owners << 32 | tokens.terms, return_counts=True)
        sizes = np.bincount(clauses >> 32, minlength=texts.size)
        check_query_terms(int(sizes.max(initial=0)))
        return Queries(tokenizer.terms, offsets_of(sizes), clauses & 0xFFFFFFFF, counts)


def check_query_bytes(texts: Strings) -> None:
    if len(texts.data) > MAX_QUERY_BYTES and texts.lengths.max() > MAX_QUERY_BYTES:
        raise InputError(f"a query is longer than the limit of {MAX_QUERY_BYTES >> 20} MB")


def check_query_terms(count: int) -> None:
    if count > MAX_QUERY_TERMS:
        raise InputError(f"a query has {count:,} distinct terms; the limit is {MAX_QUERY_TERMS:,}")
