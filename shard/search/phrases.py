"""Where does a phrase occur?"""

import numpy as np

from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..scoring.queries import Phrase
from .occurrences import Occurrences


def match_phrase(occurrences: Occurrences, ranges: Array, phrase: Phrase, slop: int) -> Array:
    """The place of each match. `ranges` has a row for each term of the vocabulary."""
    if len(phrase) == 1:
        start, stop = ranges[phrase[0][0]]
        return occurrences.places[start:stop]
    words = np.array(phrase, np.int64)
    spans = ranges[words[:, 0]]
    matches = np.empty(spans[0, 1] - spans[0, 0], np.uint32)
    rarest = int((spans[:, 1] - spans[:, 0]).argmin())
    return matches[: _match(occurrences, spans, words, rarest, slop, matches)]


@step
def _gallop(places: Array, start: int, stop: int, target: int) -> int:
    """The first index from `start` on whose place is not below the target."""
    span = signed(4)
    while start + span < stop and places[unsigned(start + span)] < target:
        start += span
        span *= 4
    span = min(span, stop - start)
    while span > 1:
        half = span >> 1
        start += half * (places[unsigned(start + half)] < target)
        span -= half
    return start + (start < stop and places[unsigned(start)] < target)


@step
def _count_in_place(occurrences: Occurrences, spans: Array, words: Array, slop: int) -> int:
    """All spans start at one place. Each occurrence of the first word can begin a match.

    Taking each later word's earliest possible occurrence gives the shortest match, and what is
    too early for one beginning is too early for the next.
    """
    places, positions = occurrences
    place, count = places[spans[0, 0]], signed(0)
    for first in range(spans[0, 0], spans[0, 1]):
        if places[first] != place:
            break
        position = signed(positions[first])
        for word in range(1, len(words)):
            earliest, at = position + words[word, 1] - words[word - 1, 1], spans[word, 0]
            while at < spans[word, 1] and places[at] == place and positions[at] < earliest:
                at += 1
            if at == spans[word, 1] or places[at] != place:
                return count
            spans[word, 0], position = at, signed(positions[at])
        count += position - signed(positions[first]) <= words[-1, 1] - words[0, 1] + slop
    return count


@kernel
def _match(
    occurrences: Occurrences, spans: Array, words: Array, rarest: int, slop: int, matches: Array
) -> int:
    places, count, done = occurrences.places, signed(0), signed(-1)
    for lead in range(spans[rarest, 0], spans[rarest, 1]):
        place = signed(places[unsigned(lead)])
        if place <= done:
            continue
        done, everywhere = place, True
        for word in range(len(words)):
            spans[word, 0] = at = _gallop(places, spans[word, 0], spans[word, 1], place)
            if at == spans[word, 1]:
                return count
            if places[unsigned(at)] != place:
                done, everywhere = signed(places[unsigned(at)]) - 1, False
                break
        for _ in range(_count_in_place(occurrences, spans, words, slop) if everywhere else 0):
            matches[count] = place
            count += 1
    return count
