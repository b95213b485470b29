"""What does a study look like?"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..cli.output import printable
from ..evaluation.figures import figure, image
from .results import SkewStudy

_WIDTH = 8.6
# Okabe and Ito's colours, which stay apart for colour-blind readers. Markers do so in grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX*"
_LONGEST_LABEL = 28
Rows = Sequence[dict[str, Any]]


def draw_charts(study: SkewStudy) -> dict[str, bytes]:
    """SVG files, by name."""
    rows = study.overview.to_pylist()
    lines = [
        (f"overlap@{rows[0]['k']}", ("overlap", "overlap_min", "overlap_max")),
        ("RBO", ("rbo", "rbo_min", "rbo_max")),
    ]
    charts = {"agreement": _against_shards(rows, lines)}
    if "nDCG@10" in rows[0]:
        line = "change in nDCG@10", ("nDCG@10_change", "nDCG@10_low", "nDCG@10_high")
        charts["relevance"] = _against_shards(rows, [line], level=0)
    return charts | {"loss": _loss(study, rows), "idf_error": _idf_errors(study)}


def _distinct(rows: Rows, name: str) -> list[Any]:
    return list(dict.fromkeys(row[name] for row in rows))


def _label(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_LABEL else f"{text[:12]}…{text[-15:]}")


def _colour(routes: list[str], route: str) -> str:
    return _COLOURS[routes.index(route) % len(_COLOURS)]


def _against_shards(
    rows: Rows, lines: Sequence[tuple[str, tuple[str, ...]]], level: int = 1
) -> bytes:
    """A panel for each measure and mode, and in it a line for each route."""
    routes, modes = _distinct(rows, "route"), _distinct(rows, "stats")
    counts = sorted(_distinct(rows, "shards"))
    shape = (len(lines), len(modes)) if len(modes) > 1 else (1, len(lines))
    with figure(_WIDTH if shape[1] > 1 else 0.6 * _WIDTH, 0.7 + 2.3 * shape[0]) as drawn:
        panels = drawn.subplots(*shape, sharex=True, sharey="row", squeeze=False)
        for of_line, (title, names) in zip(panels.reshape(len(lines), -1), lines, strict=True):
            for axes, mode in zip(of_line, modes, strict=True):
                axes.axhline(level, color="#888888", linewidth=0.8)
                for place, route in enumerate(routes):
                    points = [r for r in rows if (r["route"], r["stats"]) == (route, mode)]
                    mean, low, high = np.array([[r[name] for r in points] for name in names], float)
                    aside = (
                        0.1
                        * (place - (len(routes) - 1) / 2)
                        * math.log2(2 * counts[-1] / counts[0])
                        / 9
                    )
                    axes.errorbar(
                        np.log2([r["shards"] for r in points]) + aside, mean,
                        abs(np.array([mean - low, high - mean])), label=_label(route),
                        color=_colour(routes, route), marker=_MARKERS[place % len(_MARKERS)],
                        markersize=4, linewidth=1.3, elinewidth=0.8,
                    )  # fmt: skip
                axes.set_xticks(np.log2(counts), list(map(str, counts)))
                axes.set_xlim(math.log2(counts[0]) - 0.6, math.log2(counts[-1]) + 0.6)
                axes.grid(axis="y")
            of_line[0].set_ylabel(title)
        for place, (top, bottom) in enumerate(zip(panels[0], panels[-1], strict=True)):
            top.set_title(_label(modes[place % len(modes)]))
            bottom.set_xlabel("shards")
        handles, labels = panels[0, 0].get_legend_handles_labels()
        drawn.legend(handles, labels, loc="outside upper center", ncols=min(len(routes), 6))
        return image(drawn)


def _loss(study: SkewStudy, rows: Rows) -> bytes:
    routes, modes = _distinct(rows, "route"), _distinct(rows, "stats")
    layouts = list(dict.fromkeys((row["route"], row["shards"]) for row in rows))
    # The table holds one trial after another, each with every query.
    values = 1 - study.per_query["rbo"].to_numpy().reshape(len(study.summary), -1)
    losses = defaultdict(list)
    for trial, of_trial in zip(study.summary.to_pylist(), values, strict=True):
        losses[trial["route"], trial["shards"], trial["stats"]].append(
            of_trial[~np.isnan(of_trial)]
        )
    with figure(_WIDTH, 1.0 + 0.2 * len(layouts)) as drawn:
        panels = drawn.subplots(1, len(modes), sharex=True, sharey=True, squeeze=False)[0]
        for axes, mode in zip(panels, modes, strict=True):
            spans = np.array(
                [
                    np.percentile(np.concatenate(losses[*key, mode]), (5, 25, 50, 75, 95))
                    for key in layouts
                ]
            ).T
            places, colours = range(len(layouts)), [_colour(routes, route) for route, _ in layouts]
            axes.hlines(places, spans[0], spans[4], colours, linewidth=1)
            axes.hlines(places, spans[1], spans[3], colours, linewidth=7)
            axes.scatter(
                spans[2], places, 14, "white", edgecolors="black", linewidths=0.7, zorder=3
            )
            axes.set(title=_label(mode), xlabel="1 − RBO", ylim=(len(layouts) - 0.4, -0.6))
            axes.grid(axis="x")
        panels[0].set_yticks(range(len(layouts)), [f"{_label(r)}, {n}" for r, n in layouts])
        return image(drawn)


def _idf_errors(study: SkewStudy) -> bytes:
    cells = study.idf_errors.to_pylist()
    terms, shards = _distinct(cells, "term"), _distinct(cells, "shard")
    errors = np.array([cell["idf_error"] for cell in cells], float).reshape(len(terms), len(shards))
    reach = max(np.nan_to_num(abs(errors)).max(initial=0), 0.01)
    with figure(min(_WIDTH, 3.2 + 0.3 * len(shards)), 1.4 + 0.16 * len(terms)) as drawn:
        axes = drawn.subplots()
        axes.set_facecolor("#bdbdbd")
        if cells:
            mesh = axes.pcolormesh(errors, cmap="RdBu_r", vmin=-reach, vmax=reach)
            drawn.colorbar(mesh, label="local idf − global idf", aspect=30)
        axes.set_xticks(np.arange(len(shards)) + 0.5, list(map(str, shards)), size=7)
        axes.set_yticks(np.arange(len(terms)) + 0.5, list(map(_label, terms)), size=8)
        axes.tick_params(length=0)
        axes.tick_params("x", labelrotation=90 if max(shards, default=0) > 99 else 0)
        axes.set_xlabel("shard")
        axes.invert_yaxis()
        return image(drawn)
