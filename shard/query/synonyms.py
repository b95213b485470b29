"""Which words of a query stand for others too?"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..analysis.analyzers import Analyzer
from ..errors import InputError

Words = tuple[tuple[str, int], ...]  # terms with their positions, the first at 0


def from_zero(words: Sequence[tuple[str, int]]) -> Words:
    first = words[0][1]
    return tuple([(term, position - first) for term, position in words] if first else words)


class Synonyms:
    """Rules as Solr writes them, on lines or between semicolons: `a, b c` or `a, b => c, d`."""

    def __init__(self, rules: str, analyzer: Analyzer) -> None:
        self._meanings: dict[Words, dict[Words, None]] = {}
        for rule in filter(str.strip, re.split(r"[;\r\n]", re.sub(r"(?m)^\s*#.*", "", rules))):
            sides = [
                [from_zero(words) for part in side.split(",") if (words := analyzer.words(part))]
                for side in rule.split("=>")
            ]
            if (
                len(sides) > 2
                or (len(sides) == 1 and "," not in rule)
                or (sides[0] and not sides[-1])
            ):
                raise InputError(
                    f"{rule.strip()[:80]!r} is no synonym rule; write 'a, b' or 'a => b'"
                )
            for source in sides[0]:
                self._meanings.setdefault(source, {}).update(dict.fromkeys(sides[-1]))
        self._longest = max(map(len, self._meanings), default=0)

    def expand(self, words: Sequence[tuple[str, int]]) -> Iterator[tuple[Words, ...]]:
        """For each word, or longest run of words that has a rule, all that it stands for."""
        place = 0
        while place < len(words):
            runs = (from_zero(words[place : place + size]) for size in range(self._longest, 0, -1))
            run = next((run for run in runs if run in self._meanings), ((words[place][0], 0),))
            yield tuple(sorted(self._meanings.get(run, (run,))))
            place += len(run)


read_synonyms = lru_cache(maxsize=8)(Synonyms)
