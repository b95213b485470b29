"""How are runs of any origin fused into one?"""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...coordinator.fusion import METHODS, Scored, fuse_runs
from ...shard.errors import InputError
from ...shard.kernels.jit import Array
from ..evaluation.rankings import read_hits
from ..formats.output_file import OutputFile, output_path
from ..formats.runs import LINE_ENCODERS, run_format
from .options import checked_k
from .results import RESULT_SCHEMA


def fuse(
    runs: Sequence[Any],
    output: str | os.PathLike[str] | None = None,
    method: str = "rrf",
    weights: str | Sequence[float] | None = None,
    rrf_k: float = 60,
    k: int = 1000,
) -> pa.Table:
    """Reciprocal rank fusion, or a weighted sum of `minmax` or `zscore` scores.

    Runs are files, tables or {query: {document: score}} dicts. The result is a table as
    `search_batch` gives, and is also written to `output`.
    """
    if method not in METHODS:
        raise InputError(f"method is {method!r}; use one of {', '.join(METHODS)}")
    if not isinstance(runs, list | tuple) or len(runs) < 2:
        raise InputError("give a list of two or more runs")
    if not 0 <= rrf_k < math.inf:
        raise InputError(f"rrf_k is {rrf_k!r}; use 0 or more")
    shares, k = _weights(weights, len(runs)), checked_k(k)
    path = output_path(output, *runs) if output else None
    format = path and run_format(path)
    read = [read_hits(run) for run in runs]
    if not set(read[0].query_ids).intersection(*(run.query_ids for run in read[1:])):
        raise InputError("the runs share no query ids")
    if method != "rrf" and not all(np.isfinite(run.scores).all() for run in read):
        raise InputError(f"a run has an infinite score, which {method} cannot scale; use rrf")

    query_ids = pa.array([query for run in read for query in run.query_ids], pa.string()).unique()
    doc_ids = pa.array([doc for run in read for doc in run.doc_ids], pa.string()).unique().sort()
    numbered = [
        Scored(
            _places(run.query_ids, query_ids)[run.queries],
            _places(run.doc_ids, doc_ids)[run.docs],
            run.scores,
        )
        for run in read
    ]
    fused = fuse_runs(numbered, shares, method, rrf_k)
    fused = fused.take(fused.ranks() <= k)
    columns = [query_ids.take(fused.queries), doc_ids.take(fused.docs), fused.ranks(), fused.scores]
    table = pa.table(columns, schema=RESULT_SCHEMA)
    if path and format:
        with OutputFile(path, RESULT_SCHEMA if format == "parquet" else None) as file:
            file.write(0, table if format == "parquet" else LINE_ENCODERS[format](table))
    return table


def _places(ids: list[str], among: pa.Array) -> Array:
    found = pc.call_function("index_in", [pa.array(ids, pa.string())], pc.SetLookupOptions(among))
    return found.to_numpy().astype(np.int64)


def _weights(given: str | Sequence[float] | None, runs: int) -> list[float]:
    try:
        weights = (
            [1.0] * runs
            if given is None
            else list(map(float, given.split(",") if isinstance(given, str) else given))
        )
    except ValueError:
        weights = []
    if len(weights) != runs or not all(0 <= weight < math.inf for weight in weights):
        raise InputError(
            f"weights is {given!r}; give a number of 0 or more for each of the {runs} runs"
        )
    return weights
