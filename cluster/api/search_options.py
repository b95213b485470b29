"""What can be chosen about a search, beyond its scoring?"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any

from ...shard.errors import InputError
from ...shard.scoring.options import Scoring, check_whole, option
from .content_options import Names
from .keywords import split_options


@dataclass(frozen=True)
class ResultOptions:
    show: Names | None = option(None, "The stored fields to return, as a,b.")
    group_by: str | None = option(None, "Only the best hit for each value of this field.")
    profile: bool = option(False, "Report time by phase, and postings scored by shard.")
    allow_partial: bool = option(False, "If a shard is lost, answer from the others and say so.")


@dataclass(frozen=True)
class BatchOptions:
    exclude: Path | Any | None = option(
        None, "Ids that each query may not return: judgements or a run."
    )
    allow: Path | Any | None = option(None, "The only ids that each query may return, likewise.")
    exclude_self: bool = option(False, "Never return the document that has the query's id.")
    coordinators: int = option(1, "Analyse and merge in this many Ray tasks, for large clusters.")

    def __post_init__(self) -> None:
        check_whole("coordinators", self.coordinators, 1, 10_000)


@dataclass(frozen=True)
class SingleOptions:
    """For Python only."""

    exclude: str | int | Iterable[str | int] | None = None
    allow: str | int | Iterable[str | int] | None = None
    search_after: Any = None  # a Hit, or its (score, id)
    rerank: Callable[[list[tuple[str, str]]], Sequence[float]] | None = None
    rerank_depth: int = 100


def split_scoring(options: Mapping[str, Any], *kinds: type) -> list[Any]:
    """As split_options, with a Scoring first. Takes Python's forms of the options that are text."""
    if set(map(type, options.values())) <= {str, int, float, bool, type(None)}:
        return _split_plain(kinds, **options)
    return _split(options, kinds)


# Checking options takes as long as a short search does. Typed, because True is not the count 1.
@lru_cache(maxsize=32, typed=True)
def _split_plain(kinds: tuple[type, ...], /, **options: Any) -> list[Any]:
    return _split(options, kinds)


def _split(options: Mapping[str, Any], kinds: tuple[type, ...]) -> list[Any]:
    return split_options(with_scoring_as_text(options), Scoring, *kinds)


def with_scoring_as_text(options: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(options)
    for name in "weights", "field_b":
        if isinstance(value := given.get(name), Mapping):
            given[name] = ",".join(f"{field}={number}" for field, number in value.items())
    if isinstance(count := given.get("min_should_match"), Integral):
        given["min_should_match"] = str(count)
    if not isinstance(rules := given.get("synonyms"), str | None):
        given["synonyms"] = _synonym_rules(rules)
    return given


def _synonym_rules(rules: Any) -> str:
    from ..formats.paths import read_lines

    if isinstance(rules, os.PathLike):
        return "\n".join(read_lines(Path(rules)))
    if not isinstance(rules, Iterable):
        raise InputError(f"synonyms is {rules!r:.80}; use rules as text, a Path, a list or a dict")
    if isinstance(rules, Mapping):
        listed = {
            word: [others] if isinstance(others, str) else others for word, others in rules.items()
        }
        return "\n".join(
            f"{word} => {', '.join([word, *others])}" for word, others in listed.items()
        )
    return "\n".join(rule if isinstance(rule, str) else ", ".join(rule) for rule in rules)
