"""Which of many 16-bit numbers reach a floor? They are compared a vector at a time."""

from ..kernels.intrinsics import LANES, lanes_at_least, trailing_zeros
from ..kernels.jit import Array, step, unsigned


@step
def reaching(shorts: Array, start: int, stop: int, floor: int) -> int:
    """Bit i tells whether shorts[start + i] >= floor, for up to LANES of them before `stop`."""
    within = ~unsigned(0) >> unsigned(max(start + LANES - stop, 0))
    return lanes_at_least(shorts, start, floor) & within


@step
def pop_lane(mask: int) -> tuple[int, int]:
    """The lowest bit that is set, and the mask without it."""
    return unsigned(trailing_zeros(mask)), mask & mask - unsigned(1)
