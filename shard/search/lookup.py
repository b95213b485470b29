"""Does this list hold these docs, and where?"""

from ..kernels.intrinsics import leading_zeros
from ..kernels.jit import Array, signed, step, unsigned


@step
def has_bit(bitmap: Array, doc: int) -> int:
    return signed(bitmap[unsigned(doc >> 3)]) >> (doc & 7) & 1


@step
def locate(listed: Array, docs: Array, places: Array, found: Array) -> None:
    """Set found[i] so that listed[found[i]] == docs[i], if the sorted, non-empty list has it.

    Otherwise found[i] is some other valid index. The docs may come in any order.
    """
    if len(docs) * (64 - leading_zeros(len(listed))) * 3 > len(listed):
        # What earlier lists left in `places` fails the caller's comparison, so it needs no clearing.
        for index in range(len(listed)):
            places[listed[index]] = index
        for index in range(len(docs)):
            found[index] = min(places[docs[index]], len(listed) - 1)
        return
    # All the binary searches take each step together, so that their cache misses overlap.
    for index in range(len(docs)):
        found[index] = 0
    span = len(listed)
    while span > 1:
        half = span >> 1
        for index in range(len(docs)):
            found[index] += half * (listed[unsigned(found[index] + half)] <= docs[index])
        span -= half
