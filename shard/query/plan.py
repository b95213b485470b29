"""What does a query ask for, once its words are analysed and its fields are settled?"""

import json
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..analysis.analyzers import Analyzer
from ..errors import InputError
from ..field_names import field_key
from ..scoring.options import Scoring
from ..scoring.queries import MAX_DEPTH, MUST, MUST_NOT, SHOULD
from .nodes import MAX_BOOST, Bool, Node, Phrase, Term, Vector
from .parser import parse_query
from .synonyms import Words, from_zero, read_synonyms


# Structs, since a batch makes many: a NamedTuple takes five times as long.
class Leaf(Struct, frozen=True, gc=False, cache_hash=True):
    """Scored as one term."""

    phrases: tuple[Words, ...]
    field: str | None = None
    slop: int = 0
    boost: float = 1.0

    @staticmethod
    def of(term: str, boost: float = 1.0) -> "Leaf":
        return Leaf((((term, 0),),), boost=boost)


Leaves = dict[tuple[int, Leaf], int]  # How often each leaf occurs in each role.


class Group(Struct, frozen=True, gc=False):
    leaves: Leaves
    groups: list[tuple[int, "Group"]]  # with their roles
    min_should_match: int = 0
    tie: float = 1.0  # the share of all but the best member's score
    boost: float = 1.0
    field: str | None = None  # of the leaves that name none

    @property
    def roles(self) -> list[int]:
        return [role for role, _ in (*self.leaves, *self.groups)]

    @property
    def is_sum(self) -> bool:
        """Whether it matches if any member does, and adds them all up."""
        for role, _ in (*self.leaves, *self.groups):
            if role != SHOULD:
                return False
        return self.min_should_match <= 1 and self.tie == 1

    @property
    def is_plain_or(self) -> bool:
        return not self.groups and self.is_sum


class Planner:
    def __init__(
        self, analyzer: Analyzer, fields: Sequence[str], scoring: Scoring, learned: bool
    ) -> None:
        self._analyzer, self._fields, self._scoring, self._learned = (
            analyzer,
            fields,
            scoring,
            learned,
        )
        self._synonyms = read_synonyms(scoring.synonyms, analyzer) if scoring.synonyms else None
        weights = dict.fromkeys(fields, 1.0) | scoring.field_weights()
        self._weights = [(name, weight) for name, weight in weights.items() if weight]
        self._by_chunk: dict[str, list[str]] = {}

    def plan_all(self, queries: Iterable[str | Node | Vector]) -> list[Group]:
        parsed = [self._parse(query) if isinstance(query, str) else query for query in queries]
        self._by_chunk = self._analyzer.by_chunk(_texts(parsed))
        return list(map(self._plan, parsed))

    def _parse(self, text: str) -> Node | Vector:
        if self._learned and text.lstrip().startswith("{"):
            return _vector_of(text)
        return parse_query(text, self._fields) if self._scoring.syntax else Term(text)

    def _plan(self, query: Node | Vector) -> Group:
        if isinstance(query, Vector):
            if not all(abs(weight) <= MAX_BOOST for weight in query.weights.values()):
                raise InputError(f"a query's weights must be numbers within ±{MAX_BOOST:,.0f}")
            leaves = (Leaf.of(term, weight) for term, weight in query.weights.items() if weight)
            return Group({(SHOULD, leaf): 1 for leaf in leaves}, [])
        group = self._group(query if isinstance(query, Bool) else Bool(should=(query,)), 1)
        if not self._scoring.min_should_match:
            return group
        wanted = max(group.min_should_match, self._scoring.should_count(group.roles.count(SHOULD)))
        return replace(group, min_should_match=wanted)

    def split_fields(self, group: Group) -> Group:
        """Under `combine`, put each field's own leaves in the place of those for any field."""
        if not self._scoring.combine:
            return group
        leaves, groups = {}, [(role, self.split_fields(g)) for role, g in group.groups]
        together: Leaves = {}
        for key, count in group.leaves.items():
            role, leaf = key
            if leaf.field:
                leaves[key] = count
            elif role == SHOULD and group.min_should_match <= 1:
                together[key] = count  # A field is then scored on all of these at once.
            else:
                groups.append((role, self._across_fields({(SHOULD, leaf): count})))
        if together:
            groups.append((SHOULD, self._across_fields(together)))
        return _unwrapped(Group(leaves, groups, group.min_should_match, group.tie, group.boost))

    def _across_fields(self, leaves: Leaves) -> Group:
        by_field = [
            (SHOULD, Group(leaves, [], boost=weight, field=name)) for name, weight in self._weights
        ]
        tie = self._scoring.tie_breaker if self._scoring.combine == "dismax" else 1.0
        return Group({}, by_field, tie=tie)

    def _group(self, node: Bool, depth: int) -> Group:
        if depth > MAX_DEPTH - 4:
            raise InputError(f"the query is nested deeper than the limit of {MAX_DEPTH - 4}")
        group = Group({}, [], node.min_should_match, 1.0, node.boost)
        for role, members in (MUST, node.must), (SHOULD, node.should), (MUST_NOT, node.must_not):
            for member in members:
                if isinstance(member, Bool):
                    self._add_group(group, role, self._group(member, depth + 1))
                elif len(leaves := self._leaves(member, role)) > 1 and role == MUST_NOT:
                    group.groups.append((role, Group({(MUST, leaf): 1 for leaf in leaves}, [])))
                else:
                    for leaf in leaves:
                        key = role, leaf
                        group.leaves[key] = group.leaves.get(key, 0) + 1
        return _unwrapped(group)

    def _add_group(self, outer: Group, role: int, inner: Group) -> None:
        if MUST in inner.roles or SHOULD in inner.roles:
            outer.groups.append((role, inner))
        elif role != MUST_NOT:  # In "a AND (NOT b)" the inner group alone would match nothing.
            outer.leaves.update(inner.leaves)
            outer.groups.extend(inner.groups)

    def _leaves(self, node: Node, role: int) -> list[Leaf]:
        if not isinstance(node, (Term, Phrase)):
            raise InputError("a Range belongs in a filter, not in a query")
        name = field_key(node.field) if node.field else None
        if name and name not in self._fields:
            raise InputError(f"{name} is not one of the fields ({', '.join(self._fields)})")
        words = self._analyzer.words(
            node.text, isinstance(node, Term) and role == SHOULD, self._by_chunk
        )
        if isinstance(node, Phrase):
            slop = node.slop if len(words) > 1 else 0
            return [Leaf((from_zero(words),), name, slop, node.boost)] if words else []
        if self._synonyms:
            return [
                Leaf(meanings, name, 0, node.boost) for meanings in self._synonyms.expand(words)
            ]
        return [Leaf((((term, 0),),), name, 0, node.boost) for term, _ in words]


def _unwrapped(group: Group) -> Group:
    """A group that holds one group and nothing else says no more than that one."""
    if group.leaves or len(group.groups) != 1 or group.min_should_match:
        return group
    role, only = group.groups[0]
    return group if role == MUST_NOT else replace(only, boost=only.boost * group.boost)


def _texts(nodes: Iterable[Node | Vector]) -> Iterator[str]:
    waiting = list(nodes)
    for node in waiting:
        if isinstance(node, Bool):
            waiting += node.must + node.should + node.must_not
        elif isinstance(node, (Term, Phrase)):
            yield node.text


def _vector_of(text: str) -> Vector:
    try:
        return Vector({term: float(weight) for term, weight in json.loads(text).items()})
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise InputError(f"{text[:80]!r} is not a JSON object of terms and weights") from None
