"""What exactly do these docs score?"""

from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..scoring.models import term_score
from .candidates import Query
from .lists import MATCHES, REPEATS, Lists
from .lookup import has_bit, locate
from .workspace import Workspace


@step
def _count_term(lists: Lists, slot: int, window: int, docs: Array, space: Workspace) -> int:
    """Find a term in some docs of a window, and return in how many.

    Leaves which of the docs they are in space.owners, and their tf in space.counts.
    """
    here, after = lists.directory[slot, window], lists.directory[slot, window + 1]
    matches, count = lists.docs[MATCHES][here[MATCHES] : after[MATCHES]], signed(0)
    if len(matches) == 0:
        return 0
    if lists.bitmap_numbers[slot] >= 0:
        bitmap, start = lists.bitmaps[lists.bitmap_numbers[slot]], lists.window_starts[window]
        for index in range(len(docs)):
            space.owners[unsigned(count)] = index
            count += has_bit(bitmap, start + docs[index])
    else:
        locate(matches, docs, space.places, space.found)
        for index in range(len(docs)):
            space.owners[unsigned(count)] = index
            count += matches[space.found[index]] == docs[index]

    matched, repeats = space.gains[:count], lists.docs[REPEATS][here[REPEATS] : after[REPEATS]]
    for index in range(count):
        matched[index], space.counts[index] = docs[space.owners[index]], 1
    if count and len(repeats):
        locate(repeats, matched, space.places, space.found)
        for index in range(count):
            place = space.found[index]
            tf = lists.repeat_counts[here[REPEATS] + place]
            space.counts[index] += (tf - 1) * (repeats[place] == matched[index])
    return count


@step
def score_docs(lists: Lists, query: Query, docs: Array, scores: Array, space: Workspace) -> None:
    """The docs must come window by window, in any order within one."""
    first = window = signed(0)
    while first < len(docs):
        while lists.window_starts[window + 1] <= docs[first]:
            window += 1
        start, stop, size = lists.window_starts[window], lists.window_starts[window + 1], signed(0)
        while first + size < len(docs) and docs[first + size] < stop:
            space.survivors[size], scores[first + size] = docs[first + size] - start, 0
            size += 1
        for clause in range(len(query.slots)):
            if query.slots[clause] < 0:
                continue
            slot, weight = signed(query.slots[clause]), query.weights[clause]
            for index in range(_count_term(lists, slot, window, space.survivors[:size], space)):
                owner = unsigned(first + space.owners[index])
                tf, length = signed(space.counts[index]), signed(lists.lengths[docs[owner]])
                scores[owner] += term_score(weight, tf, length, query.saturation)
        first += size


@kernel
def count_in_doc(
    lists: Lists, slots: Array, window: int, doc: Array, space: Workspace, into: Array
) -> None:
    """The tf of each term in one doc, given as its place in its window."""
    for index in range(len(slots)):
        if slots[index] >= 0 and _count_term(lists, signed(slots[index]), window, doc, space):
            into[index] = space.counts[0]
