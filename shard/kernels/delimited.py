"""Where do the records of a CSV or TSV file end, and are they well formed?

Arrow parses the cells. It cannot say where a file may be cut, or on which line a record lies.
"""

from typing import NamedTuple

import numpy as np

from .jit import Array, kernel, signed, step, unsigned

BAD_QUOTES = -1
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


class Records(NamedTuple):
    ends: Array  # each just after its line break
    cells: Array  # how many each has, or BAD_QUOTES


def scan_delimited(data: Array, delimiter: str, quoted: bool, final: bool) -> Records:
    """Unless the data is `final`, an unfinished record at its end is left out."""
    room = int(np.count_nonzero(data == _NEWLINE)) + 1
    records = Records(np.empty(room, np.int64), np.empty(room, np.int64))
    count = _scan(data, ord(delimiter), quoted, final, records)
    return Records(records.ends[:count], records.cells[:count])


@step
def _closing_quote(data: Array, place: int) -> int:
    while place < len(data):
        if data[unsigned(place)] == _QUOTE:
            if place + 1 == len(data) or data[unsigned(place + 1)] != _QUOTE:
                break
            place += 1
        place += 1
    return place


@kernel
def _scan(data: Array, delimiter: int, quoted: bool, final: bool, into: Records) -> int:
    count = place = signed(0)
    cells, sound = 1, True
    while place < len(data):  # One cell each time round.
        if quoted and data[unsigned(place)] == _QUOTE:
            place = _closing_quote(data, place + 1) + 1
            after = data[unsigned(place)] if place < len(data) else _NEWLINE
            sound &= place <= len(data) and after in (delimiter, _NEWLINE, _RETURN)
        while place < len(data):
            byte = data[unsigned(place)]
            if (byte == delimiter) | (byte == _NEWLINE):
                break
            place += 1
        at_end = place >= len(data)
        if not at_end and data[unsigned(place)] == delimiter:
            cells += 1
            at_end = place + 1 == len(data)
            if not at_end:
                place += 1
                continue
        if final or not at_end:
            into.ends[count], into.cells[count] = (
                min(place + 1, len(data)),
                cells if sound else BAD_QUOTES,
            )
            count += 1
        place, cells, sound = place + 1, 1, True
    return count
