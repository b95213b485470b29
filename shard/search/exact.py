"""Do these docs match a query, and what exactly do they score?"""

from ..kernels.jit import Array, kernel, signed, step, unsigned
from ..scoring.models import term_score
from ..scoring.queries import CLAUSE, MUST, OPEN, SHOULD, WHOLE
from .lists import MATCHES, REPEATS, Lists, length_of
from .lookup import has_bit, locate
from .query import Query
from .workspace import BEST, GROUP_DOCS, NO_SCORE, TALLY, TOTAL, Workspace


@step
def _find_matches(lists: Lists, slot: int, window: int, docs: Array, space: Workspace) -> int:
    """Leave the indices of those docs that have the term in space.owners, and count them."""
    start, stop = lists.directory[slot, window, MATCHES], lists.directory[slot, window + 1, MATCHES]
    matches, count = lists.docs[MATCHES][start:stop], signed(0)
    if len(matches) == 0:
        return 0
    present = space.gains
    if lists.bitmap_numbers[slot] >= 0 and lists.one == 1:
        bitmap, first = lists.bitmaps[lists.bitmap_numbers[slot]], lists.window_starts[window]
        for index in range(len(docs)):
            present[index] = has_bit(bitmap, first + docs[index])
    else:
        locate(matches, docs, space.places, space.found)
        for index in range(len(docs)):
            present[index] = matches[space.found[index]] == docs[index]
    for index in range(len(docs)):
        space.owners[unsigned(count)] = index
        count += signed(present[index])
    return count


@step
def count_term(lists: Lists, slot: int, window: int, docs: Array, space: Workspace) -> int:
    """Count the docs that have the term. Leaves their indices in space.owners, their tf in .counts."""
    here, after = lists.directory[slot, window], lists.directory[slot, window + 1]
    count = _find_matches(lists, slot, window, docs, space)
    if lists.one > 1:
        for index in range(count):
            space.counts[index] = lists.values[here[MATCHES] + space.found[space.owners[index]]]
        return count
    matched, repeats = space.gains[:count], lists.docs[REPEATS][here[REPEATS] : after[REPEATS]]
    for index in range(count):
        matched[index], space.counts[index] = docs[space.owners[index]], 1
    if count and len(repeats):
        locate(repeats, matched, space.places, space.found)
        for index in range(count):
            place = space.found[index]
            tf = lists.repeat_counts[here[REPEATS] + place]
            space.counts[index] = 1 + (tf - 1) * (repeats[place] == matched[index])
    return count


@step
def _open_group(group: Array, size: int) -> None:
    for index in range(size):
        group[index, TALLY], group[index, TOTAL], group[index, BEST] = 0, 0, NO_SCORE


@step
def _join(group: Array, index: int, role: int, score: int) -> None:
    group[index, TALLY] += role
    group[index, TOTAL] += score
    group[index, BEST] = max(group[index, BEST], score)


@step
def _close_group(group: Array, outer: Array, size: int, closing: Array) -> None:
    _, role, musts, shoulds, tie = closing
    for index in range(size):
        tally, best = group[index, TALLY], group[index, BEST]
        # A forbidden member sets a higher bit, so it fails the test for the musts.
        if tally // MUST == musts and tally % MUST >= shoulds:
            others = (group[index, TOTAL] - best) * (tie / WHOLE)
            _join(outer, unsigned(index), role, best + signed(others))


@step
def _add_clause(
    lists: Lists, query: Query, clause: int, window: int, docs: Array, role: int, group: Array,
    space: Workspace,
) -> None:  # fmt: skip
    slot, weight, saturation = signed(query.slots[clause]), query.weights[clause], query.saturation
    count = count_term(lists, slot, window, docs, space) if slot >= 0 else 0
    for index in range(count):
        owner = unsigned(space.owners[index])
        score = term_score(weight, space.counts[index], signed(space.lengths[owner]), saturation)
        _join(group, owner, role, score)


@step
def _run_program(lists: Lists, query: Query, window: int, docs: Array, space: Workspace) -> None:
    """For a few docs of one window. The outcome is in space.groups[0]."""
    local, groups, depth, clause = space.survivors[: len(docs)], space.groups, signed(0), signed(0)
    for index in range(len(docs)):
        local[index] = docs[index] - lists.window_starts[window]
        space.lengths[index] = length_of(lists, signed(docs[index]))
    _open_group(groups[0], len(docs))
    for number in range(len(query.steps) or len(query.slots)):
        kind, role = CLAUSE, SHOULD
        if len(query.steps):
            kind, role = query.steps[number, 0], query.steps[number, 1]
        if kind == CLAUSE:
            _add_clause(lists, query, clause, window, local, role, groups[depth], space)
            clause += 1
        elif kind == OPEN:
            depth += 1
            _open_group(groups[depth], len(docs))
        else:
            depth -= 1
            _close_group(groups[depth + 1], groups[depth], len(docs), query.steps[number])


@kernel
def score_docs(lists: Lists, query: Query, docs: Array, scores: Array, space: Workspace) -> None:
    """NO_SCORE for a doc that does not match. Docs come window by window, in any order within."""
    first = window = signed(0)
    while first < len(docs):
        while lists.window_starts[window + 1] <= docs[first]:
            window += 1
        stop, most = first + 1, min(first + GROUP_DOCS, len(docs))
        while stop < most and docs[stop] < lists.window_starts[window + 1]:
            stop += 1
        _run_program(lists, query, window, docs[first:stop], space)
        for index in range(stop - first):
            scores[first + index] = (
                space.groups[0, index, TOTAL] if space.groups[0, index, TALLY] else NO_SCORE
            )
        first = stop
