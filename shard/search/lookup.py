"""Does this list hold these docs, and where?"""

from ..kernels.intrinsics import LANES, lanes_at_least, leading_zeros, trailing_zeros
from ..kernels.jit import Array, signed, step, unsigned


@step
def has_bit(bitmap: Array, doc: int) -> int:
    return signed(bitmap[unsigned(doc >> 3)]) >> (doc & 7) & 1


@step
def locate(listed: Array, docs: Array, places: Array, found: Array) -> None:
    """Set found[i] so that listed[found[i]] == docs[i], if the sorted, non-empty list has it.

    Otherwise found[i] is some other valid index. The docs may come in any order.
    """
    steps = 66 - leading_zeros(len(listed) // LANES | 1)
    if 2 * steps * len(docs) > len(listed) + 32:
        # What earlier lists left in `places` fails the caller's comparison, so it needs no clearing.
        for index in range(len(listed)):
            places[listed[index]] = index
        for index in range(len(docs)):
            found[index] = min(places[docs[index]], len(listed) - 1)
        return
    # All the binary searches take each step together, so that their cache misses overlap. One
    # comparison of vectors stands for the last steps.
    for index in range(len(docs)):
        found[index] = 0
    span = len(listed)
    while span > LANES:
        half = span >> 1
        for index in range(len(docs)):
            found[index] += half * (listed[unsigned(found[index] + half)] <= docs[index])
        span -= half
    for index in range(len(docs)):
        lane = trailing_zeros(lanes_at_least(listed, found[index], docs[index]))
        found[index] = min(found[index] + lane, len(listed) - 1)
