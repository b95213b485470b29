"""How are relevance judgements and runs read, from files and from Python objects?"""

import csv
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...shard.errors import InputError
from ..formats.names import field_key
from .rankings import read_hits
from .tables import DOCUMENT_NAMES, QUERY_NAMES, as_table, column, numbered_lines

Qrels = dict[str, dict[str, int]]
Run = dict[str, dict[str, float]]
_Row = tuple[str, str, str, Any]  # where, query, document, grade

_QUERY_NAMES = (*QUERY_NAMES, "query", "topic")
_GRADE_NAMES = ("relevance", "score", "label", "rel", "grade")
_GRADE = re.compile(r"([+-]?[0-9]{1,6})(?:\.0*)?")


def read_qrels(source: Any) -> Qrels:
    """TREC (query 0 document grade) or BEIR (query document grade), a BEIR folder, a dict or a table."""
    qrels: Qrels = {}
    for where, query, doc, given in _rows(source):
        if not (match := _GRADE.fullmatch(str(int(given) if isinstance(given, bool) else given))):
            raise InputError(
                f"{where}: the grade is {given!r:.40}; use a whole number, of 6 digits at most"
            )
        if not query or not doc:
            raise InputError(f"{where}: the {'document' if query else 'query'} has no id")
        if qrels.setdefault(query, {}).setdefault(doc, int(match[1])) != int(match[1]):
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
    if isinstance(source, str | os.PathLike) and (beir := Path(source, "qrels/test.tsv")).is_file():
        source = beir
    if (table := as_table(source, "the judgements")) is None:
        yield from _line_rows(source)
        return
    queries = column(table, QUERY_NAMES, pa.string()).to_pylist()
    docs = column(table, DOCUMENT_NAMES, pa.string()).to_pylist()
    grades = column(table, _GRADE_NAMES, pa.float64()).to_pylist()
    for number, row in enumerate(zip(queries, docs, grades, strict=True), 1):
        yield f"the judgements, row {number}", *row


def _line_rows(path: Any) -> Iterator[_Row]:
    """The first line settles the separator and the columns, so that no later one is misread."""
    separator, places, width = None, (0, -2, -1), 0
    for number, line in numbered_lines(path):
        if not width:
            separator = next((s for s in "\t,;" if _fits(_cells(line, s))), None)
        cells, where = _cells(line, separator), f"{path}, line {number}"
        if not width and (named := _named_places(cells)):
            places, width = named, len(cells)
            continue
        width = width or len(cells)
        if separator == "\t" and len(cells) != width:  # TREC files mix tabs and spaces.
            cells = line.split()
        if len(cells) != width or width not in (3, 4):
            raise InputError(
                f"{where}: expected 'query 0 document grade' or 'query document grade' "
                f"on every line, found {line[:80]!r}"
            )
        query, doc, grade = (cells[place] for place in places)
        yield where, query, doc, grade


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    line = line.rstrip(f" {separator}")
    if '"' not in line or len(line) > csv.field_size_limit():
        return [cell.strip() for cell in line.split(separator)]
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]


def _fits(cells: list[str]) -> bool:
    """A TREC line with commas in its id has spaces in its last cell, and so does not."""
    return len(cells) in (3, 4) and (" " not in cells[-1] or bool(_named_places(cells)))


def _named_places(cells: list[str]) -> tuple[int, ...] | None:
    """Where a header puts the query, the document and the grade. None if it is no header."""
    keys = [field_key(cell) for cell in cells]
    found = tuple(
        next((place for place, key in enumerate(keys) if key in names), usual)
        for names, usual in ((_QUERY_NAMES, 0), (DOCUMENT_NAMES, -2), (_GRADE_NAMES, -1))
    )
    is_header = len(keys) >= 3 and keys[found[0]] in _QUERY_NAMES
    return found if is_header and not _GRADE.fullmatch(keys[found[2]]) else None
