"""Which documents does a file or a table list for each query?"""

from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ..formats.names import QUERY_ID_NAMES
from ..formats.paths import read_lines
from .judgements import GRADE_NAMES, read_qrels, read_run
from .tables import DOCUMENT_NAMES, QUERY_NAMES, as_table, column


def read_pairs(source: Any) -> dict[str, list[str]]:
    """Judgements (those of grade 1 or more), a run, or rows of a query's id and a document's."""
    if (table := as_table(source, "the table of ids")) is not None:
        return _of_table(table)
    cells = _cells(next((line for line in read_lines(Path(source)) if line.strip()), ""))
    if len(cells) == 2 or cells == [""]:
        return _two_columns(Path(source))
    if len(cells) in (3, 4):
        return {query: listed(docs) for query, docs in read_qrels(source).items()}
    return {query: list(docs) for query, docs in read_run(source).items()}


def listed(docs: Mapping[Any, Any]) -> list[Any]:
    """Integers are grades, and count from 1. Any other value is a run's score."""
    return [
        doc for doc, value in docs.items() if not isinstance(value, Integral) or int(value) >= 1
    ]


def _of_table(table: pa.Table) -> dict[str, list[str]]:
    names = set(map(field_key, table.column_names))
    if "rank" not in names and not names.isdisjoint(GRADE_NAMES):
        values = column(table, GRADE_NAMES, pa.float64()).to_numpy()
        if (values % 1 == 0).all():  # BEIR calls its grades scores.
            table = table.filter(pa.array(values >= 1))
    pairs = defaultdict(list)
    ids = (column(table, names, pa.string()).to_pylist() for names in (QUERY_NAMES, DOCUMENT_NAMES))
    for query, doc in zip(*ids, strict=True):
        pairs[query].append(doc)
    return dict(pairs)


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
