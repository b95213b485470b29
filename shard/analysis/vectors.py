"""How do learned term weights become counts?"""

import json
from typing import Any

import numpy as np

from ..kernels.interner import Interner
from ..kernels.strings import Strings
from ..scoring.models import MAX_LEARNED_COUNT
from .tokenizer import Tokens

LEVELS = 255


def count_unit(max_weight: float | None) -> float:
    return max_weight / LEVELS if max_weight else 1.0


def quantise(vector: str, max_weight: float | None) -> dict[str, int]:
    """A JSON object of weights as counts. Raises ValueError for what the range cannot hold."""
    weights: Any = json.loads(vector) if vector.startswith("{") else None if vector else {}
    if weights is None:
        raise ValueError("the vector is not an object of terms and weights")
    counts, unit = {}, count_unit(max_weight)
    for term, weight in weights.items():
        if type(weight) not in (int, float) or not 0 <= weight <= (max_weight or MAX_LEARNED_COUNT):
            limit = f"--max-weight, {max_weight:g}" if max_weight else f"{MAX_LEARNED_COUNT:,}"
            raise ValueError(f"the weight of {term!r} is {weight!r}; use 0 to {limit}")
        if not max_weight and weight % 1:
            raise ValueError(f"the weight of {term!r} is not whole; give --max-weight to quantise")
        if weight and term.encode():
            counts[term] = max(1, round(weight / unit))
    if sum(counts.values()) >> 31:
        raise ValueError("the vector's weights add up to more than two billion")
    return counts


class VectorTokenizer:
    """As Tokenizer, for quantised vectors. Each term is one token, with its count for a position."""

    def __init__(self, max_weight: float | None) -> None:
        self._max_weight = max_weight
        self._terms = Interner()

    @property
    def terms(self) -> Strings:
        return self._terms.strings

    def tokenize(self, texts: Strings, positions: bool = True) -> Tokens:
        vectors = [quantise(text, self._max_weight) for text in texts.to_list()]
        return Tokens(
            counts=np.array([len(vector) for vector in vectors], np.uint32),
            lengths=np.array([sum(vector.values()) for vector in vectors], np.uint32),
            terms=self._terms.number(Strings.of([term for vector in vectors for term in vector])),
            positions=np.array(
                [count for vector in vectors for count in vector.values()], np.uint32
            ),
        )
