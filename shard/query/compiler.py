"""How do planned queries become the arrays that travel to the shards?"""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from ..errors import InputError
from ..kernels.arrays import offsets_of, sizes_of
from ..kernels.jit import Array
from ..kernels.strings import Strings
from ..scoring.queries import (
    ANY_FIELD,
    CLAUSE,
    CLOSE,
    MUST,
    MUST_NOT,
    OPEN,
    SHOULD,
    WHOLE,
    Compounds,
    Queries,
    Structure,
    check_query_terms,
)
from .nodes import MAX_BOOST
from .plan import Group, Leaf
from .synonyms import Words


def compile_queries(plans: Iterable[Group], fields: Sequence[str]) -> Queries:
    """`fields` are the index's, sorted. Clauses come in the order of a group's leaves, then groups."""
    compiler = _Compiler(fields)
    for plan in plans:
        compiler.add(plan)
    return compiler.queries()


def _flattened(group: Group) -> Group:
    """A sum of sums is one sum, which needs no program and prunes best."""
    if not group.groups or not group.is_sum:
        return group
    leaves = group.leaves.copy()
    for _, inner in group.groups:
        if not (member := _flattened(inner)).is_plain_or:
            return group
        for (role, leaf), count in member.leaves.items():
            field, boost = leaf.field or member.field, leaf.boost * member.boost
            if (key := (role, Leaf(leaf.phrases, field, leaf.slop, boost))) in leaves:
                return group  # k3 saturates repeats within a group only.
            leaves[key] = count
    return Group(leaves, [], boost=group.boost)


class _Compiler:
    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._numbers: dict[tuple[tuple[Words, ...], str | None, int], int] = {}
        # Rows are laid end to end, which numpy reads several times as fast as a list of tuples.
        self._clauses: list[int] = []  # term, count, required
        self._steps: list[int] = []
        self._boosts: list[float] = []
        self._offsets, self._step_offsets = [0], [0]

    def add(self, plan: Group) -> None:
        plan = _flattened(plan)
        self._add_group(plan, SHOULD, 1.0, required=True)
        if plan.is_plain_or:
            del self._steps[self._step_offsets[-1] :]
        self._offsets.append(len(self._boosts))
        self._step_offsets.append(len(self._steps))

    def queries(self) -> Queries:
        terms, counts, required = _integers(self._clauses).reshape(-1, 3).T.copy()
        offsets, boosts = _integers(self._offsets), np.array(self._boosts, np.float64)
        check_query_terms(sizes_of(offsets).max(initial=0))
        if abs(boosts).max(initial=0) > MAX_BOOST**2:
            raise InputError("the query's boosts multiply to more than a score can hold")
        vocabulary, compounds = self._vocabulary_and_compounds()
        steps = _integers(self._step_offsets) // 5, _integers(self._steps).reshape(-1, 5)
        structure = Structure(compounds, *steps, required.astype(bool))
        return Queries(vocabulary, offsets, terms, counts, boosts, structure)

    def _add_group(self, group: Group, role: int, boost: float, required: bool) -> None:
        boost *= group.boost * (role != MUST_NOT)
        numbers, clauses, steps, musts = self._numbers, self._clauses, self._steps, 0
        steps += OPEN, 0, 0, 0, 0
        for (leaf_role, leaf), count in group.leaves.items():
            key, is_must = (leaf.phrases, leaf.field or group.field, leaf.slop), leaf_role == MUST
            clauses += numbers.setdefault(key, len(numbers)), count, required and is_must
            self._boosts.append(boost * leaf.boost if leaf_role != MUST_NOT else 0.0)
            steps += CLAUSE, leaf_role, 0, 0, 0
            musts += is_must
        for inner_role, inner in group.groups:
            self._add_group(inner, inner_role, boost, required and inner_role == MUST)
            musts += inner_role == MUST
        shoulds = min(group.min_should_match or not musts, MUST - 1)
        steps += CLOSE, role, musts, shoulds, round(group.tie * WHOLE)

    def _vocabulary_and_compounds(self) -> tuple[Strings, Compounds | None]:
        listed, names, slops = zip(*self._numbers, strict=True) if self._numbers else ((), (), ())
        phrases = list(chain.from_iterable(listed))
        words = list(chain.from_iterable(phrases))
        if len(words) == len(listed) and not any(names):
            return Strings.of([term for term, _ in words]), None
        vocabulary: dict[str, int] = {}
        compounds = Compounds(
            np.array([self._fields.index(name) if name else ANY_FIELD for name in names]),
            np.array(slops),
            offsets_of(np.array(list(map(len, listed)))),
            offsets_of(np.array(list(map(len, phrases)))),
            np.array([vocabulary.setdefault(term, len(vocabulary)) for term, _ in words]),
            np.array([position for _, position in words]),
        )
        check_query_terms(sizes_of(compounds.word_offsets[compounds.phrase_offsets]).max())
        return Strings.of(list(vocabulary)), compounds


def _integers(numbers: list[int]) -> Array:
    return np.fromiter(numbers, np.int64, len(numbers))
