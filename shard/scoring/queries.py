"""In what form does a batch of queries travel to the shards?"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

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


class Compounds(NamedTuple):
    """Each is scored as one term: a word, a phrase, or several of those as synonyms."""

    fields: Array  # int64: the one that it must be in, or ANY_FIELD
    slops: Array
    phrase_offsets: Array  # of each one's phrases, where a lone word counts as a phrase
    word_offsets: Array  # of each phrase's words
    terms: Array  # each word's, in the vocabulary
    positions: Array  # each word's, in its phrase

    @staticmethod
    def of_words(size: int) -> "Compounds":
        """One for each term of a vocabulary."""
        numbers, zeros = np.arange(size + 1), np.zeros(size, np.int64)
        return Compounds(zeros + ANY_FIELD, zeros, numbers, numbers, numbers[:-1], zeros)

    @property
    def has_phrases(self) -> bool:
        return len(self.terms) >= len(self.word_offsets)

    @property
    def are_words(self) -> bool:
        return len(self.terms) == len(self.fields)

    def phrases_of(self, number: int) -> list[list[int]]:
        first, stop = self.phrase_offsets[number : number + 2]
        return [self.terms[a:b].tolist() for a, b in pairwise(self.word_offsets[first : stop + 1])]


class Structure(NamedTuple):
    """What queries have beyond a bag of terms. A query with no steps is a plain OR."""

    compounds: Compounds | None = None  # unless all clauses are plain terms
    step_offsets: Array = _NONE
    steps: Array = np.empty((0, 5), np.int64)
    required: Array = np.empty(0, bool)  # for each clause: whether every hit matches it


class Queries(NamedTuple):
    """Query q has the clauses offsets[q]:offsets[q + 1]."""

    vocabulary: Strings
    offsets: Array  # int64
    terms: Array  # int64: each clause's compound if there are any, or else its term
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
        compounds = self.structure.compounds
        return compounds is not None and bool((compounds.fields != ANY_FIELD).any())

    def as_compounds(self) -> Compounds:
        return self.structure.compounds or Compounds.of_words(self.vocabulary.size)

    @staticmethod
    def parse(texts: Strings, analyzer: Analyzer) -> "Queries":
        """Plain text, with a clause for each distinct term."""
        check_query_bytes(texts)
        if texts.size == 1:  # Setting up a Tokenizer would take longer than the search.
            counted = Counter(analyzer.terms(texts.data.tobytes().decode()))
            check_query_terms(size := len(counted))
            counts = np.fromiter(counted.values(), np.int64, size)
            return Queries(Strings.of(list(counted)), np.array([0, size]), np.arange(size), counts)
        tokenizer = Tokenizer(analyzer, min(len(texts.data) // 16, 1 << 13))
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
