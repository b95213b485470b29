"""How do lists of integers become bits, and back? Exponential-Golomb codes, low bit first.

A code of order k for v, with n = floor(log2(v + 2^k)), is n - k zeros, a one, and the n low
bits of v + 2^k. Streams end with PADDING spare bytes, since whole words are read and written.
"""

from ..kernels.intrinsics import leading_zeros, load_word, store_word, trailing_zeros
from ..kernels.jit import Array, signed, step, unsigned

PADDING = 8
_SURE_BITS = 57  # of a word that was loaded from the middle of a byte

# Where a writer stands: the byte, the bits of it that are already decided, and their number.
Pen = tuple[int, int, int]


@step
def _put_bits(stream: Array, pen: Pen, bits: int, width: int) -> Pen:
    byte, pending, used = pen
    pending |= bits << used
    used += width
    store_word(stream, byte, pending)
    return byte + (used >> 3), pending >> (used & ~7), used & 7


@step
def put(stream: Array, pen: Pen, value: int, order: int) -> Pen:
    value += 1 << order
    width = 63 - leading_zeros(value)
    zeros, low_bits = width - order, value - (1 << width)
    if zeros + width < 48:
        return _put_bits(stream, pen, (2 * low_bits + 1) << zeros, zeros + 1 + width)
    return _put_bits(stream, _put_bits(stream, pen, 1 << zeros, zeros + 1), low_bits, width)


@step
def next_byte(pen: Pen) -> Pen:
    return pen[0] + (pen[2] > 0), signed(0), signed(0)


@step
def get(stream: Array, bit: int, order: int) -> tuple[int, int]:
    """The value that starts at a bit, and the bit after it."""
    zeros = trailing_zeros(load_word(stream, bit >> 3) >> unsigned(bit & 7))
    bit += zeros + 1
    width = zeros + order
    low_bits = signed(load_word(stream, bit >> 3) >> unsigned(bit & 7)) & ((1 << width) - 1)
    return (1 << width) + low_bits - (1 << order), bit + width


@step
def _take(word: int, order: int) -> tuple[int, int, int]:
    """The word's first value, what follows it, and its size. Only the size holds if it is cut off."""
    zeros = trailing_zeros(word)
    width, size = zeros + order, 2 * zeros + order + 1
    low_bits = signed(word >> unsigned(zeros + 1 & 63)) & ((1 << (width & 63)) - 1)
    return (1 << (width & 63)) + low_bits - (1 << order), word >> unsigned(size & 63), size


@step
def _gap_order(count: int, universe: int) -> int:
    """Somewhat below the average gap, because a term's documents come in clusters."""
    return max(0, leading_zeros(count) - leading_zeros(universe) - 2)


@step
def put_ascending(stream: Array, pen: Pen, values: Array, universe: int) -> Pen:
    """Distinct values below `universe`, as gaps. Their number is the caller's to store."""
    order, previous = _gap_order(len(values), universe), signed(-1)
    for index in range(len(values)):
        pen = put(stream, pen, signed(values[index]) - previous - 1, order)
        previous = signed(values[index])
    return pen


@step
def get_ascending(stream: Array, bit: int, values: Array, universe: int) -> int:
    order, previous, index = _gap_order(len(values), universe), signed(-1), signed(0)
    while index < len(values):
        # Each code's place depends on the last, so several are taken from one load if they fit.
        word = load_word(stream, bit >> 3) >> unsigned(bit & 7)
        first, rest, used = _take(word, order)
        second, rest, more = _take(rest, order)
        third, rest, most = _take(rest, order)
        if used + more + most <= _SURE_BITS and index + 3 <= len(values):
            values[unsigned(index)] = previous = previous + first + 1
            values[unsigned(index + 1)] = previous = previous + second + 1
            values[unsigned(index + 2)] = previous = previous + third + 1
            index, bit = index + 3, bit + used + more + most
        else:
            gap, bit = get(stream, bit, order)
            values[unsigned(index)] = previous = previous + gap + 1
            index += 1
    return bit
