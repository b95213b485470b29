"""How do a call's keywords become options? Each must be known, and of its declared type."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from ...shard.errors import InputError

# For each declared type: what may be given for it, and what to call that.
_ACCEPTED: dict[Any, tuple[Any, str]] = {
    str: (str, "text"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    bool: (int | None, "True or False"),  # Not text: "false" and "no" would count as true.
    Path: (PathLike, "a path"),
    Callable: (Callable, "a function"),
    Any: (object, ""),
    NoneType: (NoneType, ""),
}
_COLLECTION = Iterable, "a list"


def split_options(given: Mapping[str, Any], *kinds: type) -> list[Any]:
    """An instance of each kind of options, from the keywords that belong to it."""
    groups = [dataclasses.fields(kind) for kind in kinds]
    known = [field.name for group in groups for field in group]
    for name in given.keys() - known:
        guess = difflib.get_close_matches(name, known, 1)
        advice = f"did you mean {guess[0]}?" if guess else f"there are {', '.join(known)}"
        raise InputError(f"there is no option {name}; {advice}")
    return [
        kind(**{f.name: _checked(f.name, f.type, given[f.name]) for f in group if f.name in given})
        for kind, group in zip(kinds, groups, strict=True)
    ]


def _checked(name: str, declared: Any, value: Any) -> Any:
    """As Python's own type, which is what can be stored and can travel to the shards."""
    if hasattr(value, "tolist") and not hasattr(value, "items"):  # numpy's, or a table's columns
        value = value.tolist()
    elif isinstance(value, Iterator):  # Options are read more than once.
        value = list(value)
    members = get_args(declared) if get_origin(declared) in (Union, UnionType) else [declared]
    accepted = [_ACCEPTED.get(get_origin(member) or member, _COLLECTION) for member in members]
    if not any(isinstance(value, kind) for kind, _ in accepted):
        advice = " or ".join(words for _, words in accepted if words)
        raise InputError(f"{name} is {value!r:.80}; use {advice}")
    if isinstance(value, str) and Path not in members:
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InputError(f"{name} is {value[:80]!a}, which is not valid Unicode text") from None
    return bool(value) if declared is bool else value
