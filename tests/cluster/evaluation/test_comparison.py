import math

import numpy as np
import pytest

from shardrank.cluster import InputError, evaluate
from shardrank.cluster.evaluation.significance import corrected, paired_difference
from support import shardrank

QRELS = {str(query): {"good": 1} for query in range(3)}


def run_with(*ranks):
    """The relevant document at these ranks."""
    return {
        str(query): {"good": 0.0} | {f"bad{n}": 1.0 for n in range(rank - 1)}
        for query, rank in enumerate(ranks)
    }


def test_the_t_test_matches_its_closed_form():
    runs = {"old": run_with(2, 4, 4), "new": run_with(1, 1, 2), "same": run_with(2, 4, 4)}
    result = evaluate(runs, QRELS, "RR")
    assert result["baseline"] == "old"
    assert "against_baseline" not in result["runs"]["old"]
    # Differences of 1/2, 3/4 and 1/4, so t = sqrt(12). At two degrees of freedom, p has a formula.
    p, reach = 1 - math.sqrt(12 / 14), 4.302653 * 0.25 / math.sqrt(3)
    assert result["runs"]["new"]["against_baseline"]["RR"] == pytest.approx(
        {"change": 0.5, "low": 0.5 - reach, "high": 0.5 + reach, "p": p, "p_corrected": 2 * p}
        | {"better": 3, "worse": 0},
        abs=1e-6,
    )
    same = result["runs"]["same"]["against_baseline"]["RR"]
    assert (same["change"], same["low"], same["p_corrected"]) == (0, 0, 1)


def test_the_randomization_test_counts_sign_flips():
    result = evaluate(
        run_with(1, 1, 2), QRELS, "RR", baseline=run_with(2, 4, 4), test="randomization"
    )
    assert result["runs"]["run"]["against_baseline"]["RR"]["p"] == 2 / 8


def test_corrections():
    p = [0.04, 0.01, 0.03, 0.6]
    assert corrected(p, "holm") == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert corrected(p, "bonferroni") == pytest.approx([0.16, 0.04, 0.12, 1])
    assert corrected(p, "none") == p


def test_one_query_has_no_interval():
    assert paired_difference(np.array([1.0]), np.array([0.5])) == (0.5, None, None, None)


def test_the_baseline_is_chosen_by_name_and_comes_first():
    result = evaluate([run_with(1, 1, 1), run_with(2, 2, 1)], QRELS, "RR", baseline="run 2")
    assert list(result["runs"]) == ["run 2", "run 1"]
    assert result["runs"]["run 1"]["against_baseline"]["RR"]["change"] == pytest.approx(1 / 3)


def test_mistakes_are_named():
    with pytest.raises(InputError, match="other and the judgements share no query ids"):
        evaluate({"one": run_with(1), "other": {"x": {"good": 1}}}, QRELS)
    with pytest.raises(InputError, match="given twice"):
        evaluate(["a.trec", "a.trec"], QRELS)
    with pytest.raises(InputError, match="use holm"):
        evaluate([run_with(1), run_with(2)], QRELS, correction="sidak")


def test_the_command(tmp_path):
    (tmp_path / "qrels").write_text("".join(f"{query} 0 good 1\n" for query in QRELS))
    for name, run in ("old", run_with(2, 4)), ("new", run_with(1, 1, 2)):
        lines = (f"{q} Q0 {doc} 0 {score} x\n" for q in run for doc, score in run[q].items())
        (tmp_path / name).write_text("".join(lines))
    arguments = "evaluate new qrels --baseline old --measures RR --per-query".split()
    text = shardrank(*arguments, cwd=tmp_path).stdout
    assert "+0.5833 [" in text
    assert "1 judged queries are missing from old" in text
