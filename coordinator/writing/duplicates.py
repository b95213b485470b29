"""Which staged documents share an id? Found by hash, in as many passes as the memory requires."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...shard.kernels.jit import Array
from ...shard.storage import Storage
from .budget import Budget
from .staging import Staged

_BYTES_AN_ID = 200  # If every one of them turns out to be a duplicate.


class Place(NamedTuple):
    batch: int
    row: int


def find_duplicates(
    storage: Storage, batches: Sequence[Staged], budget: Budget
) -> list[list[Place]]:
    """For each id that occurs more than once, its places in order of arrival."""
    count = sum(batch.size for batch in batches)
    passes = -(-count * _BYTES_AN_ID // budget.task_memory) if count > 1 else 0
    tasks = (partial(_search, storage, batches, turn, passes) for turn in range(passes))
    return sorted((group for found in budget.run(tasks) for group in found), key=lambda g: g[1])


def _search(
    storage: Storage, batches: Sequence[Staged], turn: int, passes: int
) -> list[list[Place]]:
    def hashes_of(batch: Staged) -> Array:
        hashes = batch.load(storage).ids.hashes()
        return hashes[hashes % np.uint64(passes) == turn]

    hashes = np.concatenate([hashes_of(batch) for batch in batches])
    hashes.sort()
    repeated = hashes[1:][hashes[1:] == hashes[:-1]]
    places = defaultdict(list)
    for number, batch in enumerate(batches if len(repeated) else []):
        ids = batch.load(storage).ids
        for row in np.flatnonzero(np.isin(ids.hashes(), repeated)).tolist():
            places[ids.bytes_at(row)].append(Place(number, row))
    return [group for group in places.values() if len(group) > 1]


def without_places(batches: Sequence[Staged], places: Sequence[Place]) -> list[Staged]:
    rows = defaultdict(list)
    for place in places:
        rows[place.batch].append(place.row)
    return [batch.without(np.array(rows[number], np.int64)) for number, batch in enumerate(batches)]
