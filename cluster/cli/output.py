"""How do results look in a terminal? Users' text is never markup, and never a control code."""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ...coordinator.explain import Explanation
    from ..api.results import Change, Hit
    from ..api.snippets import Snippet
    from ..api.statistics import IndexStatistics

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(" ", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=vars))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[Any]], left: Sequence[int] = (0,)
) -> None:
    """Columns are aligned right, except for those in `left`. Nothing is cut off."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, header in enumerate(headers):
        table.add_column(
            Text(printable(header)), justify="left" if place in left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(
            *(cell if isinstance(cell, Text) else Text(printable(str(cell))) for cell in row)
        )
    Console(width=None if sys.stdout.isatty() else max(140, 16 * len(headers))).print(table)


def print_hits(hits: Sequence["Hit"], snippets: Sequence[dict[str, "Snippet"]]) -> None:
    if not hits:
        print("No hits.")
        return
    names = [name for name in snippets[0] if any(own[name] for own in snippets)]

    def cell(pieces: "Snippet") -> Text:
        return Text.assemble(
            *((printable(text), "bold" if marked else "") for text, marked in pieces)
        )

    rows = (
        [hit.rank, f"{hit.score:.4f}", hit.id, hit.shard, *(cell(own[n]) for n in names)]
        for hit, own in zip(hits, snippets, strict=True)
    )
    print_table(["rank", "score", "id", "shard", *names], rows, left=(2, *range(4, 4 + len(names))))


def print_explanation(explanation: "Explanation") -> None:
    print(printable(
        f"Document {explanation.id} on shard {explanation.shard} scores {explanation.score:.6f} "
        f"with {explanation.model} and {explanation.stats} statistics."
        + ("" if explanation.matches else " It is not a hit: the query or the filter rules it out.")
    ))  # fmt: skip
    sides = list(explanation.by_stats.values())
    rows = [["score = sum of terms", *(f"{side.score:.6f}" for side in sides)]]
    branches = [
        ("├─ idf", "idf"), ("│  ├─ N", "N"), ("│  └─ df", "df"), ("└─ tf factor", "tf_factor"),
        ("   ├─ tf", "tf"), ("   ├─ dl", "dl"), ("   ├─ avgdl", "avgdl"), ("   ├─ k1", "k1"),
        ("   └─ b", "b"),
    ]  # fmt: skip
    for place, term in enumerate(explanation.terms):
        terms, last = [side.terms[place] for side in sides], place == len(explanation.terms) - 1
        times = "".join(
            f"{factor:.4g} × " for factor in (term.share, term.query_weight) if factor != 1
        )
        label = f"{term.term} = {times}idf × tf factor" if term.tf else f"{term.term} (no match)"
        rows.append([f"{'└─' if last else '├─'} {label}", *(f"{t.score:.6f}" for t in terms)])
        stem = "  " if last else "│ "
        for label, name in branches if term.tf else ():
            if not term.fields or name not in ("tf", "dl", "avgdl", "b"):
                rows.append([f"{stem} {label}", *(str(round(getattr(t, name), 6)) for t in terms)])
        for number, part in enumerate(term.fields if term.tf else ()):
            twig = "└─" if part is term.fields[-1] else "├─"
            label = f"{part.field}: weight {part.weight:g}, tf {part.tf}, dl {part.dl}, b {part.b:g}, avgdl"
            rows.append(
                [f"{stem}    {twig} {label}", *(f"{t.fields[number].avgdl:.6f}" for t in terms)]
            )
    print_table(["", "global", f"local (shard {explanation.shard})"], rows)


def print_statistics(statistics: "IndexStatistics") -> None:
    print(printable(
        f"Commit {statistics.commit}; routed by {statistics.route}; {statistics.analyzer} analyzer; "
        f"fields {', '.join(statistics.fields)}."
    ))  # fmt: skip
    rows = (
        [name, f"{part.N:,}", f"{part.total_length:,}", f"{part.avgdl:.2f}", part.segments]
        + [f"{df:,}" for df in part.df.values()]
        for name, part in [*enumerate(statistics.shards), ("global", statistics)]
    )
    print_table(
        ["shard", "N", "tokens", "avgdl", "segments", *(f"df({t})" for t in statistics.df)], rows
    )


def print_profile(profile: dict[str, Any]) -> None:
    print()
    print_table(
        ["phase", "ms"], ([name, f"{1000 * s:.2f}"] for name, s in profile["seconds"].items())
    )
    print()
    rows = (
        [
            part["shard"],
            f"{part['postings']:,}",
            f"{part['postings_scored']:,}",
            f"{1000 * part['seconds']:.2f}",
        ]
        for part in profile["shards"]
    )
    print_table(["shard", "postings", "scored", "ms"], rows)


def print_change(change: "Change", as_json: bool) -> None:
    counts = dataclasses.asdict(change)
    if as_json:
        print_json(counts)
    else:
        commit = counts.pop("commit")
        done = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        print(f"Commit {commit}: {done}." if done else "Nothing changed: no such documents.")
