"""How does the caller want documents scored?"""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from ..errors import InputError

MODEL_NAMES = ("bm25", "lucene")


def option(default: Any, help: str) -> Any:
    """A dataclass field that is also an option of the command line."""
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Scoring:
    stats: str = option("global", "global: gather N, df and avgdl first. local: each shard's own.")
    model: str = option("bm25", f"The scoring model: {', '.join(MODEL_NAMES)}.")
    k1: float = option(1.2, "How slowly repeats of a term saturate, 0 to 100.")
    b: float = option(0.75, "How much length counts, 0 to 1.")
    algorithm: str = option("auto", "auto prunes; exhaustive scores every match. Same results.")

    def __post_init__(self) -> None:
        self._choose("stats", ("global", "local"))
        self._choose("model", MODEL_NAMES)
        self._choose("algorithm", ("auto", "exhaustive"))
        self._bound("k1", 100, "0 (count a term once) to 100 (hardly saturate)")
        self._bound("b", 1, "0 (ignore length) to 1 (normalise fully)")

    def _choose(self, name: str, choices: tuple[str, ...]) -> None:
        if (value := getattr(self, name)) not in choices:
            raise InputError(f"{name} is {value!r}; use {' or '.join(choices)}")

    def _bound(self, name: str, highest: float, advice: str) -> None:
        value = getattr(self, name)
        if not isinstance(value, Real) or not 0 <= float(value) <= highest:
            raise InputError(f"{name} is {value!r}; use {advice}")
        object.__setattr__(self, name, float(value))
