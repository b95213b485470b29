"""Which number does this string have, counting distinct strings as they first appear?"""

import numpy as np

from .arrays import with_room
from .intrinsics import prefetch
from .jit import Array, kernel, signed, step, unsigned
from .strings import SEED, Strings, copy_bytes, word_at

# A slot holds a string's first 16 bytes, so most words are recognised without a second look.
_HEAD, _TAIL, _SIZE_AND_NUMBER = range(3)
_INLINE_BYTES = 16
_LOOKAHEAD = 64


class Interner:
    def __init__(self, expected: int = 0) -> None:
        self.size = 0
        self._slots = np.zeros((2 << max(expected, 32).bit_length(), 3), np.uint64)
        self._known = Strings(np.zeros(len(self._slots) // 2 + 1, np.int64), np.empty(0, np.uint8))
        self._homes = np.empty((_LOOKAHEAD, 3), np.uint64)

    @property
    def strings(self) -> Strings:
        return self.strings_from(0)

    def strings_from(self, first: int) -> Strings:
        return self._known.between(first, self.size)

    def number(self, strings: Strings) -> Array:
        return self.number_spans(strings.data, strings.offsets[:-1], strings.offsets[1:])

    def number_spans(self, data: Array, starts: Array, stops: Array) -> Array:
        """The number of each data[start:stop]. The spans must not overlap."""
        numbers = np.empty(len(starts), np.uint32)
        offsets, known_data = self._known
        self._known = Strings(offsets, with_room(known_data, offsets[self.size], len(data)))
        done = 0
        while True:
            added, self.size = _intern(
                self._slots, self._homes, SEED, self._known, self.size,
                data, starts[done:], stops[done:], numbers[done:],
            )  # fmt: skip
            done += added
            if done == len(numbers):
                return numbers
            self._grow(len(data))

    def _grow(self, spare_bytes: int) -> None:
        known = self.strings
        self.__init__(2 * self.size)
        room = np.empty(len(known.data) + spare_bytes, np.uint8)
        self._known = Strings(self._known.offsets, room)
        self.number(known)


@step
def _mix(state: int, word: int) -> int:
    state = (state ^ word) * unsigned(0x9E3779B97F4A7C15)
    return state ^ (state >> unsigned(32))


@step
def _find_homes(
    slots: Array, homes: Array, seed: int, data: Array, starts: Array, stops: Array
) -> None:
    """Hash a few strings ahead of their turn, so that their slots are in the cache by then."""
    for index in range(len(starts)):
        start, stop = starts[index], stops[index]
        head, tail = word_at(data, start, stop), word_at(data, start + 8, stop)
        state = _mix(_mix(unsigned(seed), head), tail)
        for rest in range(start + _INLINE_BYTES, stop, 8):
            state = _mix(state, word_at(data, rest, stop))
        home = state & unsigned(len(slots) - 1)
        homes[index, 0], homes[index, 1], homes[index, 2] = head, tail, home
        prefetch(slots, 3 * home + 1)


@step
def _same_rest(known: Strings, number: int, data: Array, start: int, stop: int) -> bool:
    for done in range(_INLINE_BYTES, stop - start, 8):
        theirs = word_at(known.data, known.offsets[number] + done, known.offsets[number + 1])
        if theirs != word_at(data, start + done, stop):
            return False
    return True


@kernel
def _intern(
    slots: Array, homes: Array, seed: int, known: Strings, count: int,
    data: Array, starts: Array, stops: Array, numbers: Array,
) -> tuple[int, int]:  # fmt: skip
    """Number strings until the table is half full. Returns how many, and the new count."""
    for index in range(len(starts)):
        if index % _LOOKAHEAD == 0:
            ahead = slice(index, index + _LOOKAHEAD)
            _find_homes(slots, homes, seed, data, starts[ahead], stops[ahead])
        start, stop, turn = starts[index], stops[index], index % _LOOKAHEAD
        head, tail, slot = homes[turn, 0], homes[turn, 1], homes[turn, 2]
        label = (stop - start + 1) << 32  # Never 0, which marks a free slot.
        while True:
            entry = signed(slots[slot, _SIZE_AND_NUMBER])
            number = entry & 0xFFFFFFFF
            alike = (slots[slot, _HEAD] == head) & (slots[slot, _TAIL] == tail)
            if alike & (entry - number == label) and _same_rest(known, number, data, start, stop):
                break
            if entry == 0:
                if 2 * count == len(slots):
                    return index, count
                number = count
                count += 1
                slots[slot, _HEAD], slots[slot, _TAIL] = head, tail
                slots[slot, _SIZE_AND_NUMBER] = label | number
                copy_bytes(data, start, known.data, known.offsets[number], stop - start)
                known.offsets[count] = known.offsets[number] + stop - start
                break
            slot = (slot + unsigned(1)) & unsigned(len(slots) - 1)
        numbers[index] = number
    return len(starts), count
