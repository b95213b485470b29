"""Where does a phrase occur?"""

import numpy as np

from ..kernels.arrays import sizes_of, with_room
from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..scoring.queries import Compounds
from .occurrences import Occurrences

_LEAST_ROOM = 1 << 20


def match_phrases(
    occurrences: Occurrences, ranges: Array, compounds: Compounds
) -> tuple[Array, Array]:
    """The places of all matches, and the offsets of each compound's, which ascend.

    `ranges` has a row for each term of the vocabulary.
    """
    counts, spans = sizes_of(compounds.phrase_offsets), ranges[compounds.terms]
    slops, ends = compounds.slops.repeat(counts), np.zeros(len(compounds.word_offsets), np.int64)
    places, done = np.empty(0, np.uint32), 0
    while done < len(slops):
        start, stop = spans[compounds.word_offsets[done]]
        places = with_room(places, ends[done], max(stop - start, _LEAST_ROOM))
        done = _match_while_room(occurrences, spans, compounds, slops, done, places, ends)
    offsets = ends[compounds.phrase_offsets]
    for synonyms in np.flatnonzero(counts > 1):
        places[offsets[synonyms] : offsets[synonyms + 1]].sort()
    return places, offsets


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
            earliest, at = position + words[word] - words[word - 1], spans[word, 0]
            while at < spans[word, 1] and places[at] == place and positions[at] < earliest:
                at += 1
            if at == spans[word, 1] or places[at] != place:
                return count
            spans[word, 0], position = at, signed(positions[at])
        count += position - signed(positions[first]) <= words[-1] - words[0] + slop
    return count


@step
def _match(occurrences: Occurrences, spans: Array, words: Array, slop: int, matches: Array) -> int:
    places, count, done, rarest = occurrences.places, signed(0), signed(-1), signed(0)
    if len(words) == 1:
        for index in range(spans[0, 1] - spans[0, 0]):
            matches[index] = places[unsigned(spans[0, 0] + index)]
        return spans[0, 1] - spans[0, 0]
    for word in range(len(words)):
        if spans[word, 1] - spans[word, 0] < spans[rarest, 1] - spans[rarest, 0]:
            rarest = word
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


@kernel
def _match_while_room(
    occurrences: Occurrences, spans: Array, compounds: Compounds, slops: Array, first: int,
    places: Array, ends: Array,
) -> int:  # fmt: skip
    """Returns the phrase to go on with. None matches more often than its first word occurs."""
    words, offsets = compounds.positions, compounds.word_offsets
    for number in range(first, len(slops)):
        own, matches = slice(offsets[number], offsets[number + 1]), places[ends[number] :]
        if spans[own.start, 1] - spans[own.start, 0] > len(matches):
            return number
        count = _match(occurrences, spans[own], words[own], slops[number], matches)
        ends[number + 1] = ends[number] + count
    return len(slops)
