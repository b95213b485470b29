"""How does the caller want documents matched and scored?"""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from ..errors import InputError
from ..field_names import field_key

MODEL_NAMES = ("bm25", "lucene", "robertson", "atire", "bm25plus", "bm25l", "impact")


def option(default: Any, help: str) -> Any:
    """A dataclass field that is also an option of the command line."""
    return field(default=default, metadata={"help": help})


def given_twice(name: str, spelled: str) -> str:
    advice = "join filters with AND" if name == "filter" else "give it once"
    return f"{spelled} is given twice; {advice}"


def check_whole(name: str, value: Any, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not lowest <= value <= highest:
        raise InputError(f"{name} is {value!r}; use a whole number from {lowest} to {highest:,}")
    return int(value)


@dataclass(frozen=True)
class Scoring:
    """Holds text and numbers only, and never names a file, so that it can come from a request."""

    stats: str = option("global", "global: gather N, df and avgdl first. local: each shard's own.")
    model: str = option("bm25", f"One of {', '.join(MODEL_NAMES)}.")
    k1: float = option(1.2, "How slowly repeats of a term saturate, 0 to 100.")
    b: float = option(0.75, "How much length counts, 0 to 1.")
    delta: float | None = option(None, "What any match earns under bm25plus (1) and bm25l (0.5).")
    k3: float | None = option(None, "Saturates a repeated query term; 0 counts it once.")
    weights: str | None = option(None, "Field weights for BM25F, as title=3,text=1.")
    field_b: str | None = option(None, "A field's own b, as title=0.3.")
    combine: str | None = option(None, "Score the fields separately, and take their sum or dismax.")
    tie_breaker: float = option(0.0, "Under dismax, the share of the other fields' scores, 0 to 1.")
    syntax: bool = option(False, 'Read +must -not AND OR ( ) field:term term^2 "phrases"~2.')
    min_should_match: str | None = option(None, "How many optional terms must match: 2, or 75%.")
    filter: str | None = option(
        None, "Only documents that pass, as 'year:[2020 TO *] AND lang:en'."
    )
    synonyms: str | None = option(
        None, "Rules, as 'tv, telly; nyc => new york'. A command also takes a file."
    )
    rm3: bool = option(False, "Expand the query from its best documents.")
    fb_docs: int = option(10, "RM3: how many documents.")
    fb_terms: int = option(10, "RM3: how many terms.")
    fb_weight: float = option(0.5, "RM3: the original query's share, 0 to 1.")
    algorithm: str = option("auto", "auto, exhaustive, maxscore or bmw. All give the same results.")

    def __post_init__(self) -> None:
        self._choose("stats", "global", "local")
        self._choose("model", *MODEL_NAMES)
        self._choose("algorithm", "auto", "exhaustive", "maxscore", "bmw")
        self._bound("k1", 100, "0 (count a term once) to 100 (hardly saturate)")
        self._bound("b", 1, "0 (ignore length) to 1 (normalise fully)")
        self._bound("tie_breaker", 1, "0 (the best field only) to 1 (the sum)")
        self._bound("fb_weight", 1, "0 (feedback only) to 1 (the original query only)")
        check_whole("fb_docs", self.fb_docs, 1, 1000)
        check_whole("fb_terms", self.fb_terms, 1, 1000)
        if self.k3 is not None:
            self._bound("k3", math.inf, "0 (count a repeated term once) or more")
        if self.delta is not None:
            self._bound("delta", 100, "0 to 100")
            if self.model not in ("bm25plus", "bm25l"):
                raise InputError(f"delta is for bm25plus and bm25l, not {self.model}")
        if self.combine is not None:
            self._choose("combine", "sum", "dismax")
        if self.tie_breaker and self.combine != "dismax":
            raise InputError("tie_breaker needs --combine dismax")
        self.field_weights(), self.field_bs(), self.should_count(0)  # pyright: ignore[reportUnusedExpression]

    @property
    def is_bm25f(self) -> bool:
        return bool(self.weights or self.field_b) and not self.combine

    def field_weights(self) -> dict[str, float]:
        return _by_field("weights", self.weights, 1000)

    def field_bs(self) -> dict[str, float]:
        return _by_field("field_b", self.field_b, 1)

    def should_count(self, optional: int) -> int:
        """How many of a query's optional clauses must match. A percentage is rounded down."""
        text = (self.min_should_match or "0").strip()
        number = text.removesuffix("%")
        if not number.isdecimal() or len(number) > 9 or (text != number and int(number) > 100):
            raise InputError(f"min_should_match is {text!r}; use a count or a share, as 2 or 75%")
        return min(int(number), optional) if text == number else optional * int(number) // 100

    def _choose(self, name: str, *choices: str) -> None:
        if (value := getattr(self, name)) not in choices:
            raise InputError(f"{name} is {value!r}; use {', '.join(choices[:-1])} or {choices[-1]}")

    def _bound(self, name: str, highest: float, advice: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, (float, Real)) or not 0 <= float(value) <= highest:
            raise InputError(f"{name} is {value!r}; use {advice}")
        object.__setattr__(self, name, float(value))


def _by_field(name: str, text: str | None, highest: float) -> dict[str, float]:
    values = {}
    for entry in filter(str.strip, (text or "").split(",")):
        key, _, number = entry.rpartition("=")
        try:
            value = values[field_key(key)] = float(number)
        except ValueError:
            value = math.nan
        if not key.strip() or not 0 <= value <= highest:
            raise InputError(f"{name} has {entry!r}; use FIELD=NUMBER, from 0 to {highest:,.0f}")
    return values
