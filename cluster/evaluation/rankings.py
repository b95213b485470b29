"""How is a run read, from files and from Python objects, and in which order are its hits?"""

from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.kernels.arrays import inverse, offsets_of
from ...shard.kernels.jit import Array
from ..formats.paths import read_lines
from ..formats.runs import strictly_decreasing
from .tables import DOCUMENT_NAMES, QUERY_NAMES, as_table, column

_LINE = "'query Q0 document rank score tag'"


class RunHits(NamedTuple):
    """A row for each hit, in any order."""

    query_ids: list[str]  # distinct, and likewise the documents'
    doc_ids: list[str]
    queries: Array  # each hit's place in query_ids
    docs: Array
    scores: Array  # float64

    def rankings(self, wanted: Container[str]) -> dict[str, list[str]]:
        """As trec_eval orders them: by score in float32, and then by descending id."""
        hits = np.flatnonzero(np.array([q in wanted for q in self.query_ids], bool)[self.queries])
        ids = np.array(self.doc_ids, object)
        # Code points sort as UTF-8 bytes do.
        id_ranks = inverse(np.array(sorted(range(len(ids)), key=self.doc_ids.__getitem__), int))
        with np.errstate(over="ignore"):
            scores = self.scores[hits].astype(np.float32)
        hits = hits[np.lexsort((-id_ranks[self.docs[hits]], -scores, self.queries[hits]))]
        bounds = offsets_of(np.bincount(self.queries[hits], minlength=len(self.query_ids))).tolist()
        docs = ids[self.docs[hits]].tolist()
        lists = zip(self.query_ids, bounds, bounds[1:], strict=False)
        return {query: docs[start:stop] for query, start, stop in lists if start < stop}

    def as_dict(self) -> dict[str, dict[str, float]]:
        run: dict[str, dict[str, float]] = {query: {} for query in self.query_ids}
        for query, doc, score in zip(*(part.tolist() for part in self[2:]), strict=True):
            run[self.query_ids[query]][self.doc_ids[doc]] = score
        return run


def read_hits(source: Any) -> RunHits:
    """Where a table has ranks, its scores are lowered just enough to follow them."""
    if isinstance(source, Mapping):
        if not all(isinstance(docs, Mapping) for docs in source.values()):
            raise InputError("a run as a dict is {query_id: {doc_id: score}}")
        source = [
            {"query_id": str(query), "doc_id": str(doc), "score": score}
            for query, docs in source.items()
            for doc, score in docs.items()
        ]
    if (table := as_table(source, "the run")) is None:
        return _read_trec(source)
    queries, docs = (column(table, n, pa.large_string()) for n in (QUERY_NAMES, DOCUMENT_NAMES))
    scores = column(table, ["score"], pa.float64()).to_numpy()
    run = _checked(queries, docs, scores, lambda row: f"the run, row {row + 1}")
    if "rank" not in map(field_key, table.column_names):
        return run
    ranks = column(table, ["rank"], pa.float64()).to_numpy()
    order = np.lexsort((-scores, ranks, run.queries))
    owners = run.queries[order]
    places = np.arange(len(order)) - owners.searchsorted(owners)
    scores = strictly_decreasing(scores[order], places).astype(np.float64)
    return run._replace(queries=owners, docs=run.docs[order], scores=scores)


def _read_trec(path: Any) -> RunHits:
    # Arrow takes a million lines apart several times as fast as a loop does.
    lines = list(read_lines(Path(path)))
    trimmed = _call("ascii_trim_whitespace", pa.array(lines, pa.large_string()))
    numbers = np.flatnonzero(_call("binary_length", trimmed).to_numpy())
    cells = _call("ascii_split_whitespace", trimmed).take(numbers)

    def where(row: int) -> str:
        return f"{path}, line {numbers[row] + 1}"

    try:
        query, doc, score, _ = (_call("list_element", cells, place) for place in (0, 2, 4, 5))
        return _checked(query, doc, score.cast(pa.float64()).to_numpy(), where)
    except pa.ArrowInvalid:
        row = next(row for row, hit in enumerate(cells) if not _is_hit(hit.values))
        found = lines[numbers[row]][:80]
        raise InputError(f"{where(row)}: expected {_LINE}, found {found!r}") from None


def _call(function: str, *arguments: Any) -> Any:
    return pc.call_function(function, list(arguments))


def _is_hit(cells: pa.Array) -> bool:
    try:
        return len(cells) >= 6 and cells[4].cast(pa.float64()).is_valid
    except pa.ArrowInvalid:
        return False


def _checked(
    queries: pa.Array, docs: pa.Array, scores: Array, where: Callable[[int], str]
) -> RunHits:
    queries, docs = queries.dictionary_encode(), docs.dictionary_encode()
    run = RunHits(
        queries.dictionary.to_pylist(), docs.dictionary.to_pylist(),
        queries.indices.to_numpy(), docs.indices.to_numpy(), scores,
    )  # fmt: skip
    for row in np.flatnonzero(np.isnan(scores))[:1]:
        raise InputError(f"{where(row)}: the score is not a number")
    pairs = run.queries.astype(np.int64) << 32 | run.docs
    ordered = np.sort(pairs)
    for pair in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
        row = np.flatnonzero(pairs == pair)[1]
        raise InputError(f"{where(row)}: query {queries[row]} lists the document {docs[row]} twice")
    return run
