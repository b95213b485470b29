"""How do evaluations and studies look in a terminal?"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from ..evaluation.options import as_flags
from ..skew_lab.overview import overview_cells
from ..skew_lab.verdict import cost_text
from .output import print_table, printable

if TYPE_CHECKING:
    from ..evaluation.tune import Tuning
    from ..skew_lab.results import SkewStudy

_SIGNIFICANT = 0.05
_HEAT = (
    "white on #440154",
    "white on #3b528b",
    "white on #21918c",
    "black on #5ec962",
    "black on #fde725",
)


def print_evaluation(result: dict[str, Any]) -> None:
    means = dict(result)
    judged, missing = means.pop("judged_queries"), means.pop("missing_queries")
    if per_query := means.pop("per_query", None):
        rows = [*per_query.items(), ("all", means)]
        print_table(
            ["query", *means], ([q, *(f"{v:.4f}" for v in row.values())] for q, row in rows)
        )
    else:
        print_table(["measure", "value"], ([name, f"{value:.4f}"] for name, value in means.items()))
    print(f"{judged:,} judged queries; {missing:,} of them missing from the run, counted as zero.")


def print_comparison(result: dict[str, Any]) -> None:
    runs, baseline = result["runs"], result["baseline"]
    extras = "judged_queries", "missing_queries", "per_query"
    rows = []
    for measure in (name for name in runs[baseline] if name not in extras):
        rows.append([measure, baseline, f"{runs[baseline][measure]:.4f}"])
        for name, run in runs.items():
            if test := run.get("against_baseline", {}).get(measure):
                p = test["p_corrected"]
                rows.append([
                    "", name, f"{run[measure]:.4f}", _change(test), test["better"], test["worse"],
                    "" if p is None else f"{p:.4f} {'*' if p < _SIGNIFICANT else ' '}",
                ])  # fmt: skip
    for name, run in runs.items():
        if "per_query" in run:
            print(printable(name))
            print_evaluation(
                {key: value for key, value in run.items() if key != "against_baseline"}
            )
            print()
    headers = ["measure", "run", "value", "change [95% interval]", "better", "worse", "p"]
    print_table(headers, rows, left=(0, 1))
    print(
        f"{runs[baseline]['judged_queries']:,} judged queries. Paired {result['test']} test against "
        f"the first row; correction: {result['correction']}; * marks p < {_SIGNIFICANT}."
    )
    for name, run in runs.items():
        if missing := run["missing_queries"]:
            print(
                printable(f"{missing:,} judged queries are missing from {name}, counted as zero.")
            )


def print_tuning(tuning: "Tuning") -> None:
    _print_grid(tuning)
    print(f"\n{tuning.measure} on {tuning.queries:,} queries:")
    print(f"  default          {tuning.default:.4f}")
    print(
        f"  cross-validated  {tuning.cross_validated:.4f}  {_change(tuning.gain)}, {len(tuning.folds)} folds"
    )
    print(f"  best point (*)   {tuning.best:.4f}  chosen and measured on the same queries")
    for name in tuning.edges:
        advice = f"try a wider --{name}" if name in tuning.open_edges else "that is also its limit"
        print(
            f"The best {name}, {getattr(tuning, name):g}, lies on the edge of the grid; {advice}."
        )
    if (tuning.gain["low"] or 0) <= 0:
        print("On held-out queries, tuning is not clearly better than the default.")
    print(printable(f"Options to use: {shlex.join(as_flags(tuning.options))}"))


def print_study(study: "SkewStudy", folder: Path | None) -> None:
    overview = study.overview.to_pylist()
    headers, rows = overview_cells(
        overview, ["overlap", "rbo", "top_changed", "nDCG@10", "prepass"]
    )
    headers[3] = "overlap"  # Its k is in the notes: a narrow terminal would fold the header.
    print_table(headers, rows, left=(0, *range(2, len(headers))))
    notes = [f"{overview[0]['queries']:,} of {study.settings['query_count']:,} queries have hits"]
    notes.append(f"k is {overview[0]['k']}")
    if any(row["repeats"] > 1 for row in overview):
        notes.append("± is the standard deviation over seeds")
    if "nDCG@10" in overview[0]:
        notes.append(f"global nDCG@10 is {overview[0]['nDCG@10_global']:.4f}")
        notes.append("brackets are 95% intervals")
    print(f"{'; '.join(notes)}.\n")
    print(printable(f"Do you need the pre-pass? {study.verdict}"))
    print(cost_text(study.prepass))
    print(
        printable(f"Report: {folder / 'report.html'}")
        if folder
        else "For charts and causes, give -o FOLDER."
    )


def _print_grid(tuning: "Tuning") -> None:
    """Not as a table, whose gaps would not fit 80 columns."""
    k1s, bs, values = tuning.matrix()
    # Shaded by rank, since a few poor corners would leave all the rest one colour.
    ordered = values.flatten()
    ordered.sort()
    shades = ordered.searchsorted(values) * len(_HEAT) // values.size
    console = Console(soft_wrap=True)
    print("k1 \\ b", "".join(f"{b:>6g}" for b in bs))
    for k1, of_row, shades_of_row in zip(k1s, values, shades, strict=True):
        line = Text(f"{k1:<7g}")
        for b, value, shade in zip(bs, of_row, shades_of_row, strict=True):
            mark = "*" if (k1, b) == (tuning.k1, tuning.b) else ""
            line.append(f" {mark + f'{value:.3f}'.lstrip('0'):>5}", _HEAT[shade])
        console.print(line)


def _change(difference: dict[str, Any]) -> str:
    change, low, high = difference["change"], difference["low"], difference["high"]
    return f"{change:+.4f}" + ("" if low is None else f" [{low:+.4f}, {high:+.4f}]")
