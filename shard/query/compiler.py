"""How do planned queries become the arrays that travel to the shards?"""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from ..errors import InputError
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
    Compound,
    Queries,
    Structure,
    check_query_terms,
)
from .nodes import MAX_BOOST
from .plan import Group, Leaf


def compile_queries(plans: Iterable[Group], fields: Sequence[str]) -> Queries:
    """`fields` are the index's, sorted. Clauses come in the order of a group's leaves, then groups."""
    compiler = _Compiler(fields)
    for plan in plans:
        compiler.add(plan)
    return compiler.queries()


def _flattened(group: Group) -> Group:
    """A sum of sums is one sum, which needs no program and prunes best."""
    if not group.groups:
        return group
    inner = [_flattened(member) for role, member in group.groups if role == SHOULD]
    if len(inner) < len(group.groups) or not all(member.is_plain_or for member in inner):
        return group
    if not replace(group, groups=[]).is_plain_or:
        return group
    leaves = group.leaves.copy()
    for member in inner:
        for (role, leaf), count in member.leaves.items():
            if (key := (role, replace(leaf, boost=leaf.boost * member.boost))) in leaves:
                return group  # k3 saturates repeats within a group only.
            leaves[key] = count
    return Group(leaves, [], boost=group.boost)


class _Compiler:
    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._terms: dict[str, int] = {}
        self._compounds: dict[Compound, int] = {}
        self._clauses: list[tuple[int, int, float, bool]] = []  # Compound i has the term ~i.
        self._steps: list[tuple[int, int, int, int, int]] = []
        self._offsets, self._step_offsets = [0], [0]

    def add(self, plan: Group) -> None:
        plan = _flattened(plan)
        self._add_group(plan, SHOULD, 1.0, required=True)
        if plan.is_plain_or:
            del self._steps[self._step_offsets[-1] :]
        check_query_terms(len(self._clauses) - self._offsets[-1])
        self._offsets.append(len(self._clauses))
        self._step_offsets.append(len(self._steps))

    def queries(self) -> Queries:
        terms, counts, boosts, required = np.array(self._clauses, np.float64).reshape(-1, 4).T
        structure = Structure(
            tuple(self._compounds),
            np.array(self._step_offsets),
            np.array(self._steps, np.int64).reshape(-1, 5),
            required.astype(bool),
        )
        terms = np.where(terms < 0, len(self._terms) - 1 - terms, terms).astype(np.int64)
        vocabulary, offsets = Strings.of(list(self._terms)), np.array(self._offsets)
        return Queries(
            vocabulary, offsets, terms, counts.astype(np.int64), boosts.copy(), structure
        )

    def _add_group(self, group: Group, role: int, boost: float, required: bool) -> None:
        boost *= group.boost * (role != MUST_NOT)
        self._steps.append((OPEN, 0, 0, 0, 0))
        for (leaf_role, leaf), count in group.leaves.items():
            weight = boost * leaf.boost * (leaf_role != MUST_NOT)
            if abs(weight) > MAX_BOOST**2:
                raise InputError("the query's boosts multiply to more than a score can hold")
            self._clauses.append(
                (self._number(leaf), count, weight, required and leaf_role == MUST)
            )
            self._steps.append((CLAUSE, leaf_role, 0, 0, 0))
        for inner_role, inner in group.groups:
            self._add_group(inner, inner_role, boost, required and inner_role == MUST)
        musts = group.roles.count(MUST)
        shoulds = min(max(group.min_should_match, not musts), MUST - 1)
        self._steps.append((CLOSE, role, musts, shoulds, round(group.tie * WHOLE)))

    def _number(self, leaf: Leaf) -> int:
        terms = self._terms
        if len(leaf.phrases) == len(leaf.phrases[0]) == 1 and not leaf.field:
            return terms.setdefault(leaf.phrases[0][0][0], len(terms))
        phrases = [
            tuple([(terms.setdefault(term, len(terms)), position) for term, position in phrase])
            for phrase in leaf.phrases
        ]
        check_query_terms(sum(map(len, phrases)))
        field = self._fields.index(leaf.field) if leaf.field else ANY_FIELD
        return ~self._compounds.setdefault(
            Compound(tuple(phrases), field, leaf.slop), len(self._compounds)
        )
