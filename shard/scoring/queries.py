"""Which terms does each query of a batch have, and how often?"""

from typing import NamedTuple

import numpy as np

from ..analysis.analyzers import Analyzer
from ..analysis.tokenizer import Tokenizer
from ..errors import InputError
from ..kernels.arrays import offsets_of, sizes_of
from ..kernels.jit import Array
from ..kernels.strings import Strings

MAX_QUERY_TERMS = 4096


class Queries(NamedTuple):
    """Query q has the clauses offsets[q]:offsets[q + 1], one for each of its distinct terms."""

    vocabulary: Strings
    offsets: Array  # int64
    terms: Array  # int64: each clause's term, in the vocabulary
    counts: Array  # int64: how often the query has it

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @staticmethod
    def parse(texts: Strings, analyzer: Analyzer) -> "Queries":
        tokenizer = Tokenizer(analyzer)
        tokens = tokenizer.tokenize(texts)
        owners = np.repeat(np.arange(texts.size), tokens.lengths)
        clauses, counts = np.unique(owners << 32 | tokens.terms, return_counts=True)
        sizes = np.bincount(clauses >> 32, minlength=texts.size)
        if sizes.max(initial=0) > MAX_QUERY_TERMS:
            start = texts.bytes_at(int(sizes.argmax())).decode()[:40]
            raise InputError(
                f"the query that starts {start!r} has {sizes.max():,} distinct terms; "
                f"the limit is {MAX_QUERY_TERMS:,}"
            )
        return Queries(tokenizer.terms, offsets_of(sizes), clauses & 0xFFFFFFFF, counts)

    def owners(self) -> Array:
        """The query of each clause."""
        return np.repeat(np.arange(self.size), sizes_of(self.offsets))
