"""What can a query be made of? The parser makes these, and programs may make them directly."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import msgspec

from ..errors import InputError

MAX_BOOST = 1e9
MAX_SLOP = 1_000_000
# No UTF-8 text starts with this byte, so objects can travel in a column of query strings.
_OBJECT = b"\xff"
# Defaults are told by identity, which spares most of a batch's nodes their checks.
_ONE, _ZERO = 1.0, 0

# For each attribute: what it may be given as, what it travels as, and its highest value.
_ATTRIBUTES: dict[str, tuple[Any, Any, float | None]] = {
    "text": (str, str, None),
    "field": (str | None, lambda name: name and str(name), None),
    "boost": (Real, float, MAX_BOOST),
    "slop": (Integral, int, MAX_SLOP),
    "min_should_match": (Integral, int, MAX_SLOP),
}


def _settle(node: Any, *names: str) -> None:
    """Check attributes, and turn the likes of numpy's numbers into Python's own."""
    for name in names:
        value, (kind, convert, highest) = getattr(node, name), _ATTRIBUTES[name]
        if not isinstance(value, kind) or (highest and not 0 <= value <= highest):
            limit = f"; use 0 to {highest:,.0f}" if highest else ""
            raise InputError(f"{type(node).__name__}'s {name} cannot be {value!r:.80}{limit}")
        msgspec.structs.force_setattr(node, name, convert(value))


class Term(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    """Text that is analysed. If that gives several terms, a required Term needs them all."""

    text: str
    field: str | None = None
    boost: float = _ONE

    def __post_init__(self) -> None:
        if not (type(self.text) is str and self.field is None and self.boost is _ONE):
            _settle(self, "text", "field", "boost")


class Phrase(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    """Words in this order within one field, with at most `slop` extra positions among them."""

    text: str
    slop: int = _ZERO
    field: str | None = None
    boost: float = _ONE

    def __post_init__(self) -> None:
        is_plain = type(self.text) is str and self.field is None and self.boost is _ONE
        if not (is_plain and self.slop is _ZERO):
            _settle(self, "text", "slop", "field", "boost")


class Range(msgspec.Struct, frozen=True, tag=True):
    """For filters. A bound of None is open."""

    field: str
    low: str | None = None
    high: str | None = None
    include_low: bool = True
    include_high: bool = True


class Bool(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    """All of `must`, none of `must_not`, and enough of `should`: one, unless there is a `must`."""

    must: "tuple[Node, ...]" = ()
    should: "tuple[Node, ...]" = ()
    must_not: "tuple[Node, ...]" = ()
    min_should_match: int = _ZERO
    boost: float = _ONE

    def __post_init__(self) -> None:
        if not (self.min_should_match is _ZERO and self.boost is _ONE):
            _settle(self, "min_should_match", "boost")
        if not (
            type(self.must) is type(self.should) is type(self.must_not) is tuple
            and _NODE_TYPES.issuperset(map(type, self.must + self.should + self.must_not))
        ):
            for role in "must", "should", "must_not":
                msgspec.structs.force_setattr(self, role, _members(role, getattr(self, role)))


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
    if isinstance(query, tuple):
        raise InputError(
            f"{query!r:.80} could be an id and a query, or tokens; "
            "give a dict from ids to queries, or a list of tokens"
        )
    try:
        if isinstance(query, list) and all(isinstance(token, str) for token in query):
            query = " ".join(query)
        if isinstance(query, str):
            return query.encode()
        if isinstance(query, Mapping):
            query = Vector({str(term): float(weight) for term, weight in query.items()})
        if isinstance(query, Term | Phrase | Bool | Vector):
            return _OBJECT + msgspec.msgpack.encode(query)
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object[:80]!a} is not valid Unicode text") from None
    except (TypeError, ValueError, OverflowError, RecursionError):
        pass
    raise InputError(f"{query!r:.80} is not a string or any other kind of query")


def unpack_query(packed: bytes) -> str | Node | Vector:
    if packed.startswith(_OBJECT):
        return msgspec.msgpack.decode(packed[1:], type=Node | Vector)
    return packed.decode()


def holds_objects(data: Any) -> bool:
    return _OBJECT in data.tobytes()
