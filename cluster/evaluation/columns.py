"""How are short files of a few columns read, whatever separates them and with or without a header?"""

import csv
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...shard.errors import InputError
from ...shard.field_names import field_key
from .tables import numbered_lines


class Columns(NamedTuple):
    names: Sequence[Sequence[str]]  # what a header may call each wanted column
    places: Sequence[int]  # where each is otherwise
    widths: Sequence[int]  # how many cells a line may have, without a header
    example: str

    def read(self, path: Any) -> Iterator[tuple[str, list[str]]]:
        """Each line's whereabouts and wanted cells. The first line settles the form of them all."""
        separator, places, width = None, self.places, 0
        for number, line in numbered_lines(path):
            if not width:
                separator = next((s for s in "\t,;" if self._fits(line, s)), None)
            cells, where = _cells(line, separator), f"{path}, line {number}"
            if not width and (named := self._named_places(cells)):
                places, width = named, len(cells)
                continue
            if not width and len(cells) in self.widths:
                width = len(cells)
            if separator == "\t" and len(cells) != width and "\t\t" not in line:
                cells = line.split()  # TREC files mix tabs and spaces.
            # Under a header, the columns after the wanted ones may be empty.
            if len(cells) != width and (min(places) < 0 or not max(places) < len(cells) < width):
                raise InputError(f"{where}: expected {self.example}, found {line[:80]!r}")
            yield where, [cells[place] for place in places]

    def _fits(self, line: str, separator: str) -> bool:
        cells, words = _cells(line, separator), line.split()
        # A TREC line is cut at its spaces, even if it also has a tab or its id has commas.
        is_trec = len(words) == 4 and words[1] in ("0", "Q0") and len(cells) != 4
        return bool(self._named_places(cells)) or (len(cells) in self.widths and not is_trec)

    def _named_places(self, cells: list[str]) -> list[int] | None:
        """None unless the cells are a header, which names the first column and another."""
        keys = [field_key(cell) for cell in cells]
        found = [
            next((n for n, key in enumerate(keys) if key in names), None) for names in self.names
        ]
        if found[0] is None or found.count(None) == len(found) - 1 or len(keys) < len(found):
            return None
        usual = (place % len(keys) for place in self.places)
        places = [place if n is None else n for n, place in zip(found, usual, strict=True)]
        return places if len(set(places)) == len(places) else None


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    line = line.rstrip(f" {separator}")
    if '"' in line and len(line) <= csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]
