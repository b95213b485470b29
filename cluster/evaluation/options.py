"""Which options do the studies share? Declared once, for Python and the shell."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...shard.errors import InputError
from ...shard.scoring.options import Scoring, check_whole, option

TESTS = ("t", "randomization")
CORRECTIONS = ("holm", "bonferroni", "none")
MAX_GRID = 2500


def listed(name: str, value: Any) -> list[str]:
    """The distinct items of "a,b", of a list, or of one value."""
    if value is None:
        return []
    if isinstance(value, str):
        value = value.split(",")
    items = [str(item).strip() for item in (value if isinstance(value, Iterable) else [value])]
    if not any(items):
        raise InputError(f"{name} is empty; leave it out, or give a list such as a,b")
    return list(dict.fromkeys(filter(None, items)))


def scoring_options(offered: Callable[[str], bool]) -> type:
    """A dataclass with some of Scoring's fields. Scoring itself checks their values."""
    fields = [
        (field.name, field.type, option(field.default, field.metadata["help"]))
        for field in dataclasses.fields(Scoring)
        if offered(field.name)
    ]
    return dataclasses.make_dataclass("ScoringOptions", fields, frozen=True)


TuneScoring = scoring_options(lambda name: name not in ("k1", "b"))


@dataclass(frozen=True)
class ComparisonOptions:
    test: str = option("t", "The paired test between runs: t or randomization.")
    correction: str = option("holm", "For comparing several runs: holm, bonferroni or none.")

    def __post_init__(self) -> None:
        for name, choices in ("test", TESTS), ("correction", CORRECTIONS):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} is {value!r}; use {' or '.join(choices)}")


@dataclass(frozen=True)
class StudyOptions:
    seed: int = option(0, "Where random choices start.")
    exclude_self: bool = option(False, "Leave out the document that has its query's id.")

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0, 2**31 - 1)


@dataclass(frozen=True)
class TuneOptions(StudyOptions):
    measure: str | Any = option("nDCG@10", "What to maximise, as ir-measures names it.")
    k1: str | float | Sequence[float] | None = option(
        None, "Values of k1 to try, as 0.9,1.2. By default 0.5 to 2, in steps of 0.1."
    )
    b: str | float | Sequence[float] | None = option(
        None, "Values of b to try. By default 0 to 1, in steps of 0.1."
    )
    folds: int = option(5, "Parts that the queries are cut into, for cross-validation.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("folds", self.folds, 2, 1000)
        if (size := len(self.values("k1")) * len(self.values("b"))) > MAX_GRID:
            raise InputError(f"the grid has {size:,} points; the limit is {MAX_GRID:,}")

    def values(self, name: str) -> list[float]:
        """One axis of the grid, ascending."""
        tenths = range(5, 21) if name == "k1" else range(11)
        values = set()
        for text in listed(name, getattr(self, name)):
            try:
                value: Any = float(text)
            except ValueError:
                value = text
            values.add(getattr(Scoring(**{name: value}), name))
        return sorted(values) or [tenth / 10 for tenth in tenths]


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """Keywords as the shell takes them."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words.append(f"--{name.replace('_', '-')}")
            if value is not True:
                words.append(
                    ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
                )
    return words
