"""How are relevance judgements and runs read, from files and from Python objects?"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...shard.errors import InputError
from .columns import Columns
from .rankings import read_hits
from .tables import DOCUMENT_NAMES, QUERY_NAMES, as_table, column

Qrels = dict[str, dict[str, int]]
Run = dict[str, dict[str, float]]
_Row = tuple[str, str, str, Any]  # where, query, document, grade

GRADE_NAMES = ("relevance", "score", "label", "rel", "grade")
_LINES = Columns(
    names=[(*QUERY_NAMES, "query", "topic"), (*DOCUMENT_NAMES, "doc", "document"), GRADE_NAMES],
    places=(0, -2, -1),
    widths=(3, 4),
    example="'query 0 document grade' or 'query document grade' on every line",
)


def read_qrels(source: Any) -> Qrels:
    """TREC (query 0 document grade) or BEIR (query document grade), a BEIR folder, a dict or a table."""
    qrels: Qrels = {}
    for where, query, doc, given in _rows(source):
        if (grade := _whole_number(given)) is None:
            raise InputError(
                f"{where}: the grade is {given!r:.40}; use a whole number, of 6 digits at most"
            )
        if not query or not doc:
            raise InputError(f"{where}: the {'document' if query else 'query'} has no id")
        if qrels.setdefault(query, {}).setdefault(doc, grade) != grade:
            raise InputError(
                f"{where}: query {query} gives the document {doc} two different grades"
            )
    if not qrels:
        raise InputError("there are no judgements")
    return qrels


def read_run(source: Any) -> Run:
    return read_hits(source).as_dict()


def _rows(source: Any) -> Iterator[_Row]:
    if isinstance(source, Mapping):
        for query, docs in source.items():
            docs = [docs] if isinstance(docs, str | int) else docs
            for doc, grade in (
                docs if isinstance(docs, Mapping) else dict.fromkeys(docs, 1)
            ).items():
                yield f"the judgements of query {query}", str(query), str(doc), grade
        return
    if isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir():
        source = Path(source, "qrels/test.tsv")
    if (table := as_table(source, "the judgements")) is None:
        yield from (
            (where, query, doc, grade) for where, (query, doc, grade) in _LINES.read(source)
        )
        return
    queries = column(table, QUERY_NAMES, pa.string()).to_pylist()
    docs = column(table, DOCUMENT_NAMES, pa.string()).to_pylist()
    grades = column(table, GRADE_NAMES, pa.float64()).to_pylist()
    for number, row in enumerate(zip(queries, docs, grades, strict=True), 1):
        yield f"the judgements, row {number}", *row


def _whole_number(grade: Any) -> int | None:
    try:
        number = float(grade)
    except (ValueError, TypeError, OverflowError):
        return None
    return int(number) if number.is_integer() and abs(number) < 10**6 else None
