"""Which shard owns this document?"""

from collections.abc import Iterable

import msgspec
import numpy as np

from ..shard.errors import InputError
from ..shard.kernels.jit import Array
from ..shard.kernels.strings import Strings
from ..shard.scoring.options import check_whole

MAX_SHARDS = 4096


class Routing(msgspec.Struct, frozen=True):
    kind: str  # hash, range or field
    shards: int
    field: str | None = None
    range_starts: tuple[int, ...] = ()  # the first arrival number of each shard after the first
    own_shards: tuple[str, ...] = ()  # the value that each shard was first given to

    @staticmethod
    def parse(route: str, shards: int) -> "Routing":
        shards = check_whole("shards", shards, 1, MAX_SHARDS)
        kind, _, field = str(route).partition(":")
        if route not in ("hash", "range") and not (kind == "field" and field.strip()):
            raise InputError(f"route is {route!r}; use hash, range or field:NAME")
        return Routing(kind, shards, field or None)

    def __str__(self) -> str:
        return f"field:{self.field}" if self.field else self.kind

    def with_values(self, values: Iterable[str]) -> "Routing":
        """Give each new value, in order of arrival, a shard of its own while there are any."""
        own_shards = tuple(dict.fromkeys((*self.own_shards, *values)))[: self.shards]
        return msgspec.structs.replace(self, own_shards=own_shards)

    def with_equal_ranges(self, samples: Array, weights: Array) -> "Routing":
        """Cut ascending arrival numbers, each standing for `weight` documents, into equal runs."""
        shares = -(-int(weights.sum()) * np.arange(1, self.shards) // self.shards)
        cuts = np.searchsorted(np.cumsum(weights) - weights, shares)
        starts = np.append(samples, samples[-1:] + weights[-1:] if len(samples) else 0)[cuts]
        return msgspec.structs.replace(self, range_starts=tuple(starts.tolist()))

    def assign(self, ids: Strings, arrivals: Array, values: Strings | None) -> Array:
        if self.kind == "range":
            return np.searchsorted(np.array(self.range_starts, np.int64), arrivals, side="right")
        if self.kind == "hash" or values is None:
            return self.by_hash(ids)
        # Code points sort as UTF-8 bytes do. The last entry is for values that find no shard.
        order = sorted(range(len(self.own_shards)), key=self.own_shards.__getitem__)
        places = Strings.of([self.own_shards[shard] for shard in order]).find(values)
        return np.where(places >= 0, np.array([*order, 0])[places], self.by_hash(values))

    def by_hash(self, keys: Strings) -> Array:
        return (keys.hashes() % np.uint64(self.shards)).astype(np.int64)


def default_shard_count(documents: int, cores: int) -> int:
    """One for each core, but none below 50,000 documents or above 8 million, whose lists fit its cache."""
    return min(max(1, min(cores, documents // 50_000), -(-documents // 8_000_000)), MAX_SHARDS)
