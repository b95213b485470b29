"""Which documents does a file or a table list for each query?"""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from ...shard.errors import InputError
from ...shard.field_names import field_key
from .files import extension_of
from .names import QUERY_ID_NAMES
from .paths import read_lines


def read_pairs(source: Any) -> dict[str, list[str]]:
    """Judgements (those of grade 1 or more), a run, or lines of a query's id and a document's."""
    from ..evaluation.judgements import read_qrels, read_run

    cells: list[str] = []
    if isinstance(source, str | os.PathLike) and extension_of(str(source)) not in (
        ".parquet",
        ".jsonl",
    ):
        cells = _cells(next((line for line in read_lines(Path(source)) if line.strip()), ""))
        if not cells:
            return {}
    if len(cells) == 2:
        return _two_columns(Path(source))
    if len(cells) in (3, 4):
        return {
            q: [d for d, grade in docs.items() if grade >= 1]
            for q, docs in read_qrels(source).items()
        }
    return {query: list(docs) for query, docs in read_run(source).items()}


def _cells(line: str) -> list[str]:
    for separator in "\t", None, ",":
        if len(cells := line.strip().split(separator)) > 1:
            return cells
    return [line]


def _two_columns(path: Path) -> dict[str, list[str]]:
    pairs = defaultdict(list)
    for number, line in enumerate(read_lines(path), 1):
        if len(cells := _cells(line)) != 2 and line.strip():
            raise InputError(f"{path}, line {number}: expected a query's id and a document's")
        if line.strip() and (pairs or field_key(cells[0]) not in QUERY_ID_NAMES):
            pairs[cells[0].strip()].append(cells[1].strip())
    return dict(pairs)
