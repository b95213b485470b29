"""How does a set of ids, or a filter of its own, travel with each query?"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from ..kernels.arrays import offsets_of, runs_at, sizes_of
from ..kernels.jit import Array
from ..kernels.strings import Strings


class IdSets(NamedTuple):
    """Set i is ids[offsets[i]:offsets[i + 1]], sorted. A single set stands for all queries."""

    offsets: Array
    ids: Strings

    @staticmethod
    def of(sets: Iterable[Iterable[str]]) -> "IdSets":
        ordered = list(map(sorted, sets))
        sizes = np.fromiter(map(len, ordered), np.int64, len(ordered))
        return IdSets(offsets_of(sizes), Strings.of([item for ids in ordered for item in ids]))

    def take(self, queries: Array) -> "IdSets":
        if len(self.offsets) == 2:
            return self
        offsets, picks = runs_at(self.offsets[queries], sizes_of(self.offsets)[queries])
        return IdSets(offsets, self.ids.take(picks))


class Filters(msgspec.Struct):
    """In place of the one filter of a batch. Neighbours with the same one share its work."""

    texts: list[str]  # for each query; empty for none

    def take(self, queries: Array) -> "Filters":
        return Filters([self.texts[query] for query in queries.tolist()])


Restriction = IdSets | Filters
