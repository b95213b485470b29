"""Where in these distinct strings is that one? A hash table, for when binary search is too slow."""

import numpy as np

from .intrinsics import prefetch
from .jit import Array, kernel, signed, step, unsigned
from .strings import SEED, Strings, compare, hash_into

_AHEAD = 16


class Finder:
    def __init__(self, strings: Strings) -> None:
        self._strings = strings
        self._table = np.full(1 << (3 * strings.size // 2).bit_length(), -1, np.int32)
        _fill(self._table, SEED, strings, np.empty(strings.size, np.int64))

    def find(self, wanted: Strings) -> Array:
        """-1 for a string that is absent."""
        places = np.empty(wanted.size, np.int64)
        _probe(self._table, SEED, self._strings, wanted, places)
        return places


@step
def _find_homes(table: Array, seed: int, strings: Strings, homes: Array) -> None:
    hash_into(strings, seed, homes.view(np.uint64))
    for index in range(len(homes)):
        homes[index] &= len(table) - 1


@kernel
def _fill(table: Array, seed: int, strings: Strings, homes: Array) -> None:
    _find_homes(table, seed, strings, homes)
    for index in range(len(homes)):
        prefetch(table, homes[min(index + _AHEAD, len(homes) - 1)])
        slot = homes[index]
        while table[unsigned(slot)] >= 0:
            slot = (slot + 1) & (len(table) - 1)
        table[unsigned(slot)] = index


@kernel
def _probe(table: Array, seed: int, strings: Strings, wanted: Strings, places: Array) -> None:
    """The three loads of a lookup are started in turn, some way ahead."""
    _find_homes(table, seed, wanted, places)
    last = len(places) - 1
    for index in range(len(places)):
        prefetch(table, places[min(index + _AHEAD, last)])
        prefetch(strings.offsets, table[places[min(index + _AHEAD // 2, last)]])
        prefetch(strings.data, strings.offsets[table[places[min(index + _AHEAD // 4, last)]]])
        slot = places[index]
        while table[slot] >= 0 and compare(strings, signed(table[slot]), wanted, index) != 0:
            slot = (slot + 1) & (len(table) - 1)
        places[index] = table[slot]
