"""Which small array operations does everything else share?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .jit import Array

_POOLED = 1 << 13


def pooled(count: int, dtype: Any) -> Array:
    """Like np.empty. Arrow's pool reuses memory that malloc would give back and fault in again."""
    if count < _POOLED:
        return np.empty(count, dtype)
    return np.frombuffer(pa.allocate_buffer(count * np.dtype(dtype).itemsize), dtype)


def joined(parts: Sequence[Array]) -> Array:
    size = sum(map(len, parts))
    return np.concatenate(parts, out=pooled(size, parts[0].dtype) if size >= _POOLED else None)


def offsets_of(sizes: Array) -> Array:
    """Where each run starts when they are laid end to end, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def sizes_of(offsets: Array) -> Array:
    return offsets[1:] - offsets[:-1]


def runs_at(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """The offsets of some runs laid end to end, and the index that each item comes from."""
    offsets = offsets_of(sizes)
    return offsets, np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def inverse(permutation: Array) -> Array:
    result = np.empty_like(permutation)
    result[permutation] = np.arange(len(permutation), dtype=permutation.dtype)
    return result


def with_room(array: Array, used: int, extra: int) -> Array:
    """The array itself if `extra` more rows fit after the first `used`, or else a larger copy."""
    if used + extra <= len(array):
        return array
    # Generous, as pages that are never written take no memory.
    larger = np.empty((4 * used + extra, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def cut_by_weight(weights: Array, limit: float) -> list[slice]:
    """Cut a sequence into runs of about equal weight, over the limit by one item at most."""
    ends = np.cumsum(weights)
    if not len(ends):
        return []
    runs = max(1, int(np.ceil(ends[-1] / limit)))
    middles = ends - weights / 2
    cuts = np.searchsorted(middles, np.arange(1, runs) * (ends[-1] / runs)).tolist()
    bounds = zip([0, *cuts], [*cuts, len(ends)], strict=True)
    return [slice(start, stop) for start, stop in bounds if start < stop]
