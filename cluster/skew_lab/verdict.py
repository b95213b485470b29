"""Do I need the pre-pass?"""

from collections.abc import Mapping, Sequence
from typing import Any

NEEDED_BELOW = 0.90
HARMLESS_FROM = 0.97
Row = Mapping[str, Any]


def need_for_prepass(row: Row) -> str:
    if row["overlap"] < NEEDED_BELOW or _loses_relevance(row):
        return "needed"
    return "marginal" if row["overlap"] < HARMLESS_FROM else "optional"


def verdict(overview: Sequence[Row]) -> str:
    """About local statistics, if they were tried: they are what skipping the pre-pass gives."""
    rows = [row for row in overview if row["stats"] == "local"] or overview
    needed = [row for row in rows if row["prepass"] == "needed"]
    worst = min(needed or rows, key=lambda row: row["overlap"])
    if all(row["shards"] == 1 and row["stats"] == "local" for row in rows):
        return "No: one shard's statistics are the global ones. To try more shards, give --shards."
    if needed:
        answer = (
            "Yes" if len(needed) == len(rows) else f"Yes, in {len(needed)} of {len(rows)} cases"
        )
    else:
        answer = "No" if worst["prepass"] == "optional" else "Only if the exact ranking matters"
    text = (
        f"{answer}. {'At worst, with' if len(rows) > 1 else 'With'} {worst['stats']} statistics on "
        f"{worst['shards']} {worst['route']} shards, {1 - worst['overlap']:.1%} of the top "
        f"{worst['k']} is replaced and the top hit changes for {worst['top_changed']:.1%} of queries."
    )
    if worst.get("nDCG@10_low") is not None:
        text += f" nDCG@10 changes by {change_text(worst, 'nDCG@10')}."
    return text


def cost_text(prepass: Row) -> str:
    return (
        f"On the index's own {prepass['shards']} shard(s), with the {prepass['runtime']} runtime, the "
        f"pre-pass takes {prepass['single_prepass_ms']:.2f} ms of a single query's "
        f"{prepass['single_search_ms']:.2f} ms, and "
        f"{prepass['batch_prepass_ms'] / prepass['batch_search_ms']:.0%} of the time of a batch of "
        f"{prepass['batch_size']:,}."
    )


def change_text(row: Row, measure: str) -> str:
    change, low, high = (row[f"{measure}_{part}"] for part in ("change", "low", "high"))
    return f"{change:+.3f}" + ("" if low is None else f" [{low:+.3f}, {high:+.3f}]")


def _loses_relevance(row: Row) -> bool:
    return (row.get("nDCG@10_high") or 0) < 0
