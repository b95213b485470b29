"""How are a segment's docs cut into windows, within which lengths hardly differ?"""

from functools import cached_property

import numpy as np

from ..kernels.arrays import inverse
from ..kernels.jit import Array
from ..scoring.models import Model
from ..segment.live import LiveSegment

WINDOW_DOCS = 1 << 15
COARSE_SHIFT = 7
_SMALL_WINDOW = 8192


class Layout:
    """A segment by doc number, with lengths as a model sees them."""

    def __init__(self, live: LiveSegment, model: Model) -> None:
        self.segment, self.model = live.segment, model
        self.rows = self.segment.rows
        self.term_count = self.segment.terms.size
        self.alive, self.has_deletes = live.alive[self.rows], live.ref.deleted > 0
        self.lengths = model.lengths(self.segment.lengths[self.rows])
        self.window_starts = _cut_windows(self.lengths)
        self.coarse_lengths = np.append(self.lengths[:: 1 << COARSE_SHIFT], self.lengths[-1:])
        self.first_rows = np.minimum.reduceat(self.rows, self.window_starts[:-1])

    @cached_property
    def docs(self) -> Array:
        """The doc of each row."""
        return inverse(self.rows)

    @cached_property
    def field_lengths(self) -> Array:
        return self.model.lengths(self.segment.field_lengths().take(self.rows, axis=0))


def _cut_windows(lengths: Array) -> Array:
    """Lengths vary by half within a window, or fourfold if it would otherwise be small.

    The first windows are small, so that a search has a threshold before most of its work.
    """

    def end_of(length: float) -> int:
        return int(lengths.searchsorted(np.uint32(min(length, 2**32 - 1)), side="right"))

    starts = [end_of(0)]  # Empty documents match nothing.
    while (start := starts[-1]) < len(lengths):
        shortest, most = int(lengths[start]), min(WINDOW_DOCS, 128 + 8 * (start - starts[0]))
        wide = min(end_of(4 * shortest), start + _SMALL_WINDOW)
        starts.append(min(max(end_of(1.5 * shortest + 3), wide), start + most))
    return np.array(starts, np.int64)
