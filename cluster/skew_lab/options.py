"""What can be chosen in a study of skew?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...shard.errors import InputError
from ...shard.scoring.options import check_whole, option
from ..evaluation.options import StudyOptions, listed, scoring_options

MAX_DEPTH = 10_000
MAX_SKEW_K = 1000
_MOST_SHARDS = 4096
_ROUTES = "actual, hash, range, length, topic, uneven, mix:SHARE, field:NAME or file:PATH"
_MODES = "local, global-idf, global-avgdl, sample:SHARE or global"

SkewScoring = scoring_options(lambda name: name in ("model", "k1", "b", "delta", "k3"))


class Choice(NamedTuple):
    """A route or a mode of statistics: `kind`, or `kind:argument`."""

    kind: str
    argument: str = ""

    @staticmethod
    def parse(text: str) -> "Choice":
        kind, _, argument = text.partition(":")
        return Choice(kind, argument)

    def __str__(self) -> str:
        return f"{self.kind}:{self.argument}" if self.argument else self.kind

    @property
    def number(self) -> float:
        """NaN, which lies in no range, if the argument is no number."""
        try:
            return float(self.argument)
        except ValueError:
            return math.nan

    @property
    def is_random(self) -> bool:
        return self.kind in ("hash", "topic", "mix", "uneven", "sample")


@dataclass(frozen=True)
class SkewOptions(StudyOptions):
    shards: str | int | Sequence[int] | None = option(
        None, "Shard counts to try, as 2,8,64. By default, the index's own."
    )
    route: str | Sequence[str] | None = option(None, f"Placements to try, as a,b: {_ROUTES}.")
    stats: str | Sequence[str] | None = option("local", f"Statistics to try, as a,b: {_MODES}.")
    repeats: int = option(3, "How many seeds each random placement or sample gets.")
    depth: int = option(1000, "Hits for each query behind AP, recall and the run files.")
    worst: int = option(5, "How many of the worst queries to explain.")
    runs: bool = option(False, "Also write each ranking as a TREC run.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("repeats", self.repeats, 1, 100)
        check_whole("depth", self.depth, 1, MAX_DEPTH)
        check_whole("worst", self.worst, 0, 100)
        _ = self.shard_counts, self.routes, self.modes

    @property
    def shard_counts(self) -> list[int]:
        counts = [
            int(n) if n.isdecimal() and len(n) < 20 else n for n in listed("shards", self.shards)
        ]
        return sorted({check_whole("shards", count, 1, _MOST_SHARDS) for count in counts})

    @property
    def routes(self) -> list[Choice]:
        routes = list(map(Choice.parse, listed("route", self.route)))
        for route in routes:
            if route.kind == "mix" and not 0 <= route.number <= 1:
                raise InputError(f"route is '{route}'; use mix:0 (topical) to mix:1 (random)")
            if route.kind == "uneven" and route.argument and not 0 <= route.number <= 10:
                raise InputError(f"route is '{route}'; use uneven:0 (equal sizes) to uneven:10")
            plain = str(route) in ("actual", "hash", "range", "length", "topic", "uneven")
            if not plain and not (
                route.argument and route.kind in ("mix", "uneven", "field", "file")
            ):
                raise InputError(f"route is '{route}'; use {_ROUTES}")
        return routes

    @property
    def modes(self) -> list[Choice]:
        modes = list(map(Choice.parse, listed("stats", self.stats) or ["local"]))
        for mode in modes:
            if mode.kind == "sample" and not 0 < mode.number <= 1:
                raise InputError(f"stats is '{mode}'; use a share above 0 and up to 1: sample:0.01")
            if mode.kind != "sample" and str(mode) not in (
                "local",
                "global-idf",
                "global-avgdl",
                "global",
            ):
                raise InputError(f"stats is '{mode}'; use {_MODES}")
        return modes
