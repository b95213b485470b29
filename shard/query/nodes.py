"""What can a query be made of? The parser makes these, and programs may make them directly."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from ..errors import InputError

MAX_BOOST = 1e9
MAX_SLOP = 1_000_000
# No UTF-8 text starts with this byte, so objects can travel in a column of query strings.
_OBJECT = b"\xff"


def _check(node: Any, name: str, kinds: type | tuple[type, ...], highest: float = math.inf) -> None:
    value = getattr(node, name)
    if not isinstance(value, kinds) or (
        isinstance(value, int | float) and not 0 <= value <= highest
    ):
        limit = f"; use 0 to {highest:,.0f}" if highest < math.inf else ""
        raise InputError(f"{type(node).__name__}'s {name} cannot be {value!r:.80}{limit}")


class Term(msgspec.Struct, frozen=True, tag=True):
    """Text that is analysed. If that gives several terms, a required Term needs them all."""

    text: str
    field: str | None = None
    boost: float = 1.0

    def __post_init__(self) -> None:
        if type(self.text) is not str or self.boost != 1:
            _check(self, "text", str)
            _check(self, "boost", (int, float), MAX_BOOST)


class Phrase(msgspec.Struct, frozen=True, tag=True):
    """Words in this order within one field, with at most `slop` extra positions among them."""

    text: str
    slop: int = 0
    field: str | None = None
    boost: float = 1.0

    def __post_init__(self) -> None:
        _check(self, "text", str)
        _check(self, "slop", int, MAX_SLOP)
        _check(self, "boost", (int, float), MAX_BOOST)


class Range(msgspec.Struct, frozen=True, tag=True):
    """For filters. A bound of None is open."""

    field: str
    low: str | None = None
    high: str | None = None
    include_low: bool = True
    include_high: bool = True


class Bool(msgspec.Struct, frozen=True, tag=True):
    """All of `must`, none of `must_not`, and enough of `should`: one, unless there is a `must`."""

    must: "tuple[Node, ...]" = ()
    should: "tuple[Node, ...]" = ()
    must_not: "tuple[Node, ...]" = ()
    min_should_match: int = 0
    boost: float = 1.0

    def __post_init__(self) -> None:
        if self.min_should_match != 0 or self.boost != 1:
            _check(self, "min_should_match", int)
            _check(self, "boost", (int, float), MAX_BOOST)
        for role, given in (
            ("must", self.must),
            ("should", self.should),
            ("must_not", self.must_not),
        ):
            if type(given) is not tuple or not _NODE_TYPES.issuperset(map(type, given)):
                msgspec.structs.force_setattr(self, role, _members(role, given))


class Vector(msgspec.Struct, frozen=True, tag=True):
    """Terms with weights, taken as they are, without analysis."""

    weights: dict[str, float]


Node = Term | Phrase | Range | Bool
_NODE_TYPES = {Term, Phrase, Range, Bool}


def _members(role: str, given: Any) -> tuple[Node, ...]:
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    members = tuple(Term(member) if isinstance(member, str) else member for member in listed)
    if not _NODE_TYPES.issuperset(map(type, members)):
        raise InputError(f"Bool's {role} holds strings, Terms, Phrases and Bools only")
    return members


def pack_query(query: Any) -> bytes:
    """Text, a list of tokens, a dict of weights or a query object, for a column of strings."""
    try:
        if isinstance(query, list | tuple) and all(isinstance(token, str) for token in query):
            query = " ".join(query)
        if isinstance(query, str):
            return query.encode()
        if isinstance(query, Mapping):
            query = Vector({str(term): float(weight) for term, weight in query.items()})
        if isinstance(query, Term | Phrase | Bool | Vector):
            return _OBJECT + msgspec.msgpack.encode(query)
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object[:80]!a} is not valid Unicode text") from None
    except (TypeError, ValueError, RecursionError):
        pass
    raise InputError(f"{query!r:.80} is not a string or any other kind of query")


def unpack_query(packed: bytes) -> str | Node | Vector:
    if packed.startswith(_OBJECT):
        return msgspec.msgpack.decode(packed[1:], type=Node | Vector)
    return packed.decode()


def holds_objects(data: Any) -> bool:
    return _OBJECT in data.tobytes()
