"""What can be chosen about hard negatives?"""

import re
from dataclasses import dataclass

from ...shard.errors import InputError
from ...shard.scoring.options import check_whole, option

LAYOUTS = ("triplet", "n-tuple", "tevatron")


@dataclass(frozen=True)
class NegativeOptions:
    count: int = option(5, "Negatives for each query.")
    ranks: str | tuple[int, int] = option("1-200", "The ranks to draw from, both ends included.")
    seed: int = option(0, "With the query's id, this alone decides the draw.")
    layout: str = option("triplet", "triplet or n-tuple (sentence-transformers), or tevatron.")

    def __post_init__(self) -> None:
        check_whole("count", self.count, 1, 10_000)
        if type(self.seed) is not int or self.seed < 0:
            raise InputError(f"seed is {self.seed!r}; use a whole number from 0")
        if self.layout not in LAYOUTS:
            raise InputError(f"layout is {self.layout!r}; use one of {', '.join(LAYOUTS)}")
        self.rank_range()

    def rank_range(self) -> tuple[int, int]:
        text = self.ranks if isinstance(self.ranks, str) else "-".join(map(str, self.ranks))
        ends = [int(end) for end in re.findall(r"\d{1,9}", text)]
        if len(ends) != 2 or not 1 <= ends[0] <= ends[1]:
            raise InputError(
                f"ranks is {self.ranks!r}; use FIRST-LAST, counted from 1, as in 30-200"
            )
        return ends[0], ends[1]
