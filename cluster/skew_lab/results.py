"""What does a study give back? Tables, made from each trial's measurements."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...shard.kernels.jit import Array
from ..evaluation.significance import paired_difference
from .agreement import AGREEMENT
from .placements import Layout
from .trials import EFFECTIVENESS, Tally
from .verdict import need_for_prepass

Values = dict[str, Array]  # a measure's value for each query


@dataclass(frozen=True, repr=False)
class SkewStudy:
    """docs/skew.md lists the columns."""

    verdict: str
    overview: pa.Table  # a row for each route, shard count and mode, over all seeds
    summary: pa.Table  # a row for each seed of those
    per_query: pa.Table
    per_shard: pa.Table
    explained: dict[str, Any]  # the row of the summary that the next two are about
    worst: pa.Table  # both rankings of its worst queries
    idf_errors: pa.Table  # by term and shard
    prepass: dict[str, Any]
    settings: dict[str, Any]

    def __repr__(self) -> str:
        return f"SkewStudy({len(self.summary)} trials: {self.verdict})"


class Trial(NamedTuple):
    """One layout under one mode."""

    layout: Layout  # with only that mode
    values: Values
    tally: Tally
    documents: Array  # of each shard
    avgdl: Array

    @property
    def key(self) -> dict[str, Any]:
        route, shards, seed, (mode,) = self.layout
        return {"route": str(route), "shards": shards, "stats": str(mode), "seed": seed}


def summary_row(trial: Trial, baseline: Values, k: int) -> dict[str, Any]:
    row = trial.key | {"k": k} | _means(trial.values, baseline)
    errors = trial.tally.idf_errors.sum() / trial.tally.terms.sum()
    sizes = {
        "smallest_shard": int(trial.documents.min()),
        "largest_shard": int(trial.documents.max()),
    }
    return row | {"idf_error": float(errors)} | sizes


def overview_rows(trials: Sequence[Trial], baseline: Values, k: int) -> list[dict[str, Any]]:
    """A query's values are averaged over the seeds first, so that the queries stay the sample."""
    groups: dict[tuple[Any, ...], list[Values]] = defaultdict(list)
    for trial in trials:
        groups[*list(trial.key.values())[:3]].append(trial.values)
    rows = []
    for (route, shards, stats), repeats in groups.items():
        averaged = {name: np.mean([r[name] for r in repeats], axis=0) for name in repeats[0]}
        row = {"route": route, "shards": shards, "stats": stats, "repeats": len(repeats), "k": k}
        row |= _means(averaged, baseline)
        for name in "overlap", "rbo":
            means = [float(np.nanmean(repeat[name])) for repeat in repeats]
            row[f"{name}_sd"] = float(np.std(means, ddof=1)) if len(means) > 1 else None
            row[f"{name}_min"], row[f"{name}_max"] = min(means), max(means)
        rows.append(row | {"prepass": need_for_prepass(row)})
    return rows


def per_query_table(trial: Trial, baseline: Values, query_ids: pa.Array) -> pa.Table:
    columns = {"query_id": query_ids, "hits": baseline["hits"]}
    columns |= {name: trial.values[name] for name in AGREEMENT}
    for name in EFFECTIVENESS:
        if name in baseline:
            columns |= {name: trial.values[name], f"{name}_global": baseline[name]}
            columns[f"{name}_change"] = trial.values[name] - baseline[name]
    return _table(trial, columns)


def per_shard_table(trial: Trial) -> pa.Table:
    tally, filled = trial.tally, trial.documents > 0
    columns = {
        "shard": np.arange(len(filled)),
        "documents": trial.documents,
        "avgdl": np.where(filled, trial.avgdl, np.nan),
        "idf_error": tally.idf_errors / np.where(tally.terms, tally.terms, np.nan),
        "top_k_share": tally.hits / tally.hits.sum(),
        "global_top_k_share": tally.global_hits / tally.global_hits.sum(),
    }
    return _table(trial, columns)


def _table(trial: Trial, columns: dict[str, Any]) -> pa.Table:
    """With the trial's key in front, and null for NaN."""
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    size = len(next(iter(arrays.values())))
    return pa.table({name: pa.repeat(value, size) for name, value in trial.key.items()} | arrays)


def _means(values: Values, baseline: Values) -> dict[str, Any]:
    row: dict[str, Any] = {"queries": int(np.count_nonzero(baseline["hits"]))}
    row |= {name: float(np.nanmean(values[name])) for name in AGREEMENT}
    for name in EFFECTIVENESS:
        if name in baseline:
            row |= {
                name: float(values[name].mean()),
                f"{name}_global": float(baseline[name].mean()),
            }
            difference = paired_difference(values[name], baseline[name])
            row |= {f"{name}_{part}": value for part, value in difference._asdict().items()}
    return row
