"""Which k1 and b suit these queries best, and would they suit other queries as well?"""

import os
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...coordinator.runtime import Threads, run_in_order
from ...coordinator.searcher import Searcher
from ...coordinator.selection import select
from ...shard.errors import InputError
from ...shard.kernels.jit import Array
from ...shard.scoring.options import Scoring
from ..api.index import Index, connection_of
from ..api.options import RuntimeOptions, checked_k
from ..api.restrictions import Restrictions
from ..api.search_options import BatchOptions, split_scoring
from ..formats.options import QueryOptions
from ..formats.queries import QueryBlock
from .inputs import all_queries, index_of, only_judged, provenance, reporter_of
from .measures import Judge
from .options import TuneOptions
from .significance import paired_difference

_DEPTH = 1000
_DEFAULT = Scoring.k1, Scoring.b
_LIMITS = {"k1": (0, 100), "b": (0, 1)}


@dataclass(frozen=True)
class Tuning:
    measure: str
    queries: int
    k1: float  # with b, the best point on all the queries
    b: float
    best: float  # its value there, which flatters it
    cross_validated: float  # each query measured at the best point of the other folds
    default: float
    gain: dict[str, float | None]  # cross-validated minus default: change, low, high and p
    edges: list[str]  # "k1" or "b", if the best value is the grid's first or last
    folds: list[dict[str, float]]  # the point chosen for each
    options: dict[str, Any]  # keywords for a search at the best point
    grid: pa.Table  # k1, b, value
    settings: dict[str, Any]

    def matrix(self) -> tuple[list[float], list[float], Array]:
        """The values of k1, those of b, and the measure by both."""
        k1s, bs = (self.grid[name].unique().to_pylist() for name in ("k1", "b"))
        return k1s, bs, self.grid["value"].to_numpy().reshape(len(k1s), len(bs))

    @property
    def open_edges(self) -> list[str]:
        """Those that a wider grid could go past."""
        return [name for name in self.edges if getattr(self, name) not in _LIMITS[name]]


def tune(
    index: Index | str | os.PathLike[str],
    queries: Any,
    qrels: Any,
    *,
    k: int | None = None,
    output: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Tuning:
    """Search a grid of k1 and b. `output` is a .svg, .pdf or .png file for its heat map.

    `k` defaults to the measure's cutoff, or else to 1000. Other keywords are the command's options.
    """
    grid_options = {name: options.pop(name, None) for name in ("k1", "b")}
    scoring, chosen, query_options, runtime = split_scoring(
        options, TuneOptions, QueryOptions, RuntimeOptions
    )
    chosen = replace(chosen, **grid_options)
    chart = None if output is None else _chart_path(output)
    axes = {name: chosen.values(name) for name in ("k1", "b")}
    points = list(product(*axes.values()))
    with index_of(index, runtime) as opened:
        reporter, connection = reporter_of(opened, runtime), connection_of(opened)
        asked, judged = only_judged(all_queries(queries, query_options), qrels, reporter)
        judge = Judge(judged, chosen.measure)
        if len(judge.measures) > 1:
            raise InputError(f"measure is {chosen.measure!r}; name only one")
        if asked.size < chosen.folds:
            raise InputError(
                f"{chosen.folds} folds need as many judged queries, and there are {asked.size}; "
                "give more queries or fewer --folds"
            )
        ((name, measure),) = judge.measures.items()
        depth = _depth_for(measure) if k is None else checked_k(k)
        with connection.searcher() as searcher:
            if not reporter.quiet:
                connection.announce()
            restrictions = Restrictions(BatchOptions(exclude_self=chosen.exclude_self))
            search = partial(_rankings, searcher, asked, restrictions, depth)
            first = search(scoring)
            reporter.point_out_self_hits(
                sum([q] == docs[:1] for q, docs in first.items()), asked.size
            )
            default, values = judge.measure(first)[name], np.empty((len(points), asked.size))
            tasks = (partial(search, replace(scoring, k1=k1, b=b)) for k1, b in points)
            at_once = connection.runtime.pace(len(searcher.commit.shards)).at_once
            with (
                closing(Threads(at_once)) as threads,
                closing(run_in_order(threads, tasks, at_once)) as answers,
                reporter.progress("Tuning", len(points)) as advance,
            ):
                for place, rankings in enumerate(answers):
                    values[place] = judge.measure(rankings)[name]
                    advance(1)
        settings = provenance(opened, searcher.commit, queries, qrels)
    if not values.any() and not default.any():
        raise InputError(
            f"{name} is 0 at every point: no relevant document is found; "
            "check that the judgements and the index use the same ids"
        )

    best = _best_point(values, points)
    held_out, folds = _cross_validate(values, points, chosen.folds, chosen.seed)
    winner = dict(zip(axes, points[best], strict=True))
    fixed = {n: value for n, value in vars(scoring).items() if value != getattr(Scoring, n)}
    if chosen.exclude_self:
        fixed["exclude_self"] = True
    tuning = Tuning(
        measure=name,
        queries=asked.size,
        k1=winner["k1"],
        b=winner["b"],
        best=float(values[best].mean()),
        cross_validated=float(held_out.mean()),
        default=float(default.mean()),
        gain=paired_difference(held_out, default)._asdict(),
        edges=[n for n, axis in axes.items() if len(axis) > 1 and winner[n] in (axis[0], axis[-1])],
        folds=[dict(zip(axes, points[place], strict=True)) for place in folds],
        options=winner | fixed,
        grid=pa.table([*zip(*points, strict=True), values.mean(axis=1)], names=[*axes, "value"]),
        settings=settings
        | vars(scoring)
        | vars(query_options)
        | vars(chosen)
        | axes
        | {"measure": name, "k": depth},
    )
    if chart:
        from .tune_chart import heat_map

        chart.write_bytes(heat_map(tuning, chart.suffix[1:].lower()))
    return tuning


def _rankings(
    searcher: Searcher, queries: QueryBlock, restrictions: Restrictions, k: int, scoring: Scoring
) -> dict[str, list[str]]:
    rankings, step = {}, searcher.chunk_size(k)
    for start in range(0, queries.size, step):
        chunk = queries.between(start, min(start + step, queries.size))
        hits = select(searcher, chunk.texts, k, scoring, restrictions.of(chunk.ids)).hits
        docs, bounds = hits.ids.to_list(), pairwise(hits.offsets.tolist())
        for query, (first, end) in zip(chunk.ids.to_list(), bounds, strict=True):
            rankings[query] = docs[first:end]
    return rankings


def _chart_path(output: str | os.PathLike[str]) -> Path:
    from .figures import IMAGE_FORMATS

    path = Path(output).expanduser()
    if path.suffix[1:].lower() not in IMAGE_FORMATS:
        raise InputError(f"{path}: name the heat map .svg, .pdf or .png, to choose its format")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    return path


def _depth_for(measure: Any) -> int:
    """With judged_only, unjudged hits are dropped before the cutoff applies."""
    cutoff = measure.params.get("cutoff", _DEPTH)
    return checked_k(max(cutoff, _DEPTH) if measure.params.get("judged_only") else cutoff)


def _best_point(values: Array, points: list[tuple[float, float]]) -> int:
    """Of equally good points, the nearest to the default."""
    means = values.mean(axis=1)
    distances = np.linalg.norm(np.array(points) - _DEFAULT, axis=1)
    return int(np.where(means >= means.max() - 1e-12, distances, np.inf).argmin())


def _cross_validate(
    values: Array, points: list[tuple[float, float]], folds: int, seed: int
) -> tuple[Array, list[int]]:
    """Each query's value at the point that the other folds chose, and each fold's point."""
    size = values.shape[1]
    owners = np.random.default_rng(seed).permutation(size) % folds
    choices = [_best_point(values[:, owners != fold], points) for fold in range(folds)]
    return values[np.array(choices)[owners], np.arange(size)], choices
