"""How does the caller want documents scored?"""

from dataclasses import dataclass
from numbers import Real

from ..errors import InputError

MODEL_NAMES = ("bm25", "lucene")


@dataclass(frozen=True)
class Scoring:
    stats: str = "global"
    model: str = "bm25"
    k1: float = 1.2
    b: float = 0.75
    algorithm: str = "auto"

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
