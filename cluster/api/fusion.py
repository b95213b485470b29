"""How are runs of any origin fused into one?"""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...coordinator.fusion import METHODS, fuse_query
from ...shard.errors import InputError
from ..evaluation.judgements import read_run
from ..formats.output_file import OutputFile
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
    shares, k, format = (
        _weights(weights, len(runs)),
        checked_k(k),
        run_format(Path(output)) if output else None,
    )
    read = [read_run(run) for run in runs]
    if not set(read[0]).intersection(*read[1:]):
        raise InputError("the runs share no query ids")

    tables = [RESULT_SCHEMA.empty_table()]
    for query in dict.fromkeys(query for run in read for query in run):
        rankings = [
            dict(sorted(run.get(query, {}).items(), key=lambda item: -item[1])) for run in read
        ]
        fused = fuse_query(rankings, shares, method, rrf_k)[:k]
        columns = (
            [query] * len(fused),
            [d for d, _ in fused],
            range(1, len(fused) + 1),
            [s for _, s in fused],
        )
        tables.append(pa.table(list(map(list, columns)), schema=RESULT_SCHEMA))
    table = pa.concat_tables(tables).combine_chunks()
    if output and format:
        with OutputFile(Path(output), RESULT_SCHEMA if format == "parquet" else None) as file:
            file.write(0, table if format == "parquet" else LINE_ENCODERS[format](table))
    return table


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
