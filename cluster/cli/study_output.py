"""How do evaluations look in a terminal?"""

from typing import Any

from .output import print_table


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
