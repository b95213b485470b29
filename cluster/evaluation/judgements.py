"""How are relevance judgements and runs read, from files and from Python objects?"""

import json
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...shard.errors import InputError
from ..formats.files import extension_of
from ..formats.names import field_key
from ..formats.paths import read_lines
from ..formats.runs import strictly_decreasing

Qrels = dict[str, dict[str, int]]
Run = dict[str, dict[str, float]]

_QUERY_NAMES = ("query_id", "qid")
_DOCUMENT_NAMES = ("doc_id", "corpus_id", "docno", "docid", "pid")
_GRADE_NAMES = ("relevance", "score", "label", "rel", "grade")


def read_qrels(source: Any) -> Qrels:
    """TREC (query 0 document grade) or BEIR (query document grade), a BEIR folder, a dict or a table."""
    if isinstance(source, Mapping):
        grades = {
            query: docs if isinstance(docs, Mapping) else dict.fromkeys(docs, 1)
            for query, docs in source.items()
        }
        return {
            str(q): {str(d): int(grade) for d, grade in docs.items()} for q, docs in grades.items()
        }
    if (
        isinstance(source, str | os.PathLike)
        and (beir := Path(source, "qrels", "test.tsv")).is_file()
    ):
        source = beir
    qrels: Qrels = defaultdict(dict)
    if (table := _as_table(source)) is not None:
        for query, doc, grade in zip(
            *_columns(table, _QUERY_NAMES, _DOCUMENT_NAMES, _GRADE_NAMES), strict=True
        ):
            qrels[str(query)][str(doc)] = int(grade)
        return dict(qrels)
    for row, (number, line) in enumerate(_numbered_lines(source)):
        cells = line.split("\t") if "\t" in line.strip() else line.split()
        if len(cells) not in (3, 4):
            cells = line.split() if " " in line.strip() else re.split("[,;]", line)
        cells = [cell.strip().strip('"') for cell in cells]
        if len(cells) in (3, 4) and re.fullmatch(r"[+-]?\d+(\.0*)?", cells[-1]):
            qrels[cells[0]][cells[-2]] = int(float(cells[-1]))
        elif row or field_key(cells[0]) not in (*_QUERY_NAMES, "query", "topic"):
            raise InputError(
                f"{source}, line {number}: expected 'query 0 document grade' or "
                f"'query document grade', found {line[:80]!r}"
            )
    return dict(qrels)


def read_run(source: Any) -> Run:
    """A TREC run is ordered by its scores, as trec_eval does. A table's ranks settle its ties."""
    if isinstance(source, Mapping):
        return {str(q): {str(d): float(s) for d, s in docs.items()} for q, docs in source.items()}
    run: Run = defaultdict(dict)
    table = _as_table(source)
    for where, query, doc, score in _trec_rows(source) if table is None else _table_rows(table):
        if doc in run[query]:
            raise InputError(f"{where}: query {query} lists the document {doc} twice")
        run[query][doc] = score
    return dict(run)


def _numbered_lines(path: Any) -> Iterator[tuple[int, str]]:
    return ((n, line) for n, line in enumerate(read_lines(Path(path)), 1) if line.strip(" \t,;"))


def _as_table(source: Any) -> pa.Table | None:
    if not isinstance(source, str | os.PathLike):
        return pa.Table.from_pylist(source) if isinstance(source, list) else pa.table(source)
    try:
        if extension_of(str(source)) == ".parquet":
            return pq.read_table(os.fspath(source))
        if extension_of(str(source)) == ".jsonl":
            return pa.Table.from_pylist([json.loads(line) for _, line in _numbered_lines(source)])
    except (ValueError, pa.ArrowException) as error:
        raise InputError(f"{source} cannot be read: {error}") from None
    return None


def _columns(table: pa.Table, *choices: Iterable[str]) -> Iterator[list[Any]]:
    present = {field_key(name): name for name in table.column_names}
    for names in choices:
        name = next((present[name] for name in names if name in present), None)
        if name is None and len(table):
            raise InputError(
                f"no column is named {' or '.join(names)}; there are {', '.join(present)}"
            )
        yield table[name].to_pylist() if name else []


def _table_rows(table: pa.Table) -> Iterator[tuple[str, str, str, float]]:
    ranked = "rank" in table.column_names
    if ranked:
        query_name = next((n for n in table.column_names if field_key(n) in _QUERY_NAMES), "rank")
        table = table.sort_by([(query_name, "ascending"), ("rank", "ascending")])
    queries, docs, scores = _columns(table, _QUERY_NAMES, _DOCUMENT_NAMES, ["score"])
    if ranked:
        scores = strictly_decreasing(
            np.array(scores), table["rank"].to_numpy().astype(np.int64)
        ).tolist()
    for query, doc, score in zip(queries, docs, scores, strict=True):
        yield "the run", str(query), str(doc), score


def _trec_rows(path: Any) -> Iterator[tuple[str, str, str, float]]:
    for number, line in _numbered_lines(path):
        try:
            query, _, doc, _, score, _ = line.split()[:6]
            if math.isnan(float(score)):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected 'query Q0 document rank score tag', found {line[:80]!r}"
            ) from None
        yield f"{path}, line {number}", query, doc, float(score)
