"""How does the overview read, in a terminal and in the report?"""

from collections.abc import Sequence

from .verdict import Row, change_text

_HEADERS = {
    "rbo": "RBO",
    "tau": "tau",
    "top_changed": "new top hit",
    "score_error": "score error",
    "prepass": "pre-pass",
}


def overview_cells(rows: Sequence[Row], names: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Headers and rows: route, shards and stats, then those named columns that the study has."""
    names = ["route", "shards", "stats", *(name for name in names if name in rows[0])]
    headers = _HEADERS | {"overlap": f"overlap@{rows[0]['k']}"}
    return (
        [f"Δ {name}" if f"{name}_change" in rows[0] else headers.get(name, name) for name in names],
        [[_cell(row, name) for name in names] for row in rows],
    )


def _cell(row: Row, name: str) -> str:
    if f"{name}_change" in row:
        return change_text(row, name)
    if name in ("top_changed", "score_error"):
        return f"{row[name]:.1%}"
    if not isinstance(row[name], float):
        return str(row[name])
    spread = row.get(f"{name}_sd")
    return f"{row[name]:.3f}" + ("" if spread is None else f" ±{spread:.3f}")
