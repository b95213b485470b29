import random

import numpy as np
import pytest
from scipy.stats import kendalltau

from shardrank.cluster.skew_lab.agreement import agreement, places_of, score_error


def compared(reference, observed, scores=None):
    scores = scores or {doc: -(reference + observed).index(doc) for doc in reference + observed}
    rows = [np.array([[scores[doc] for doc in docs]], float) for docs in (observed, reference)]
    counts = np.array([len(reference)])
    values = agreement(places_of(*rows, counts), counts, len(reference))
    return {name: column[0] for name, column in values.items()}


@pytest.mark.parametrize(
    "observed, overlap, rbo, tau, top_changed",
    [
        ("abc", 1, 1, 1, 0),
        # Agreements of 0, 1 and 1 at depths 1 to 3, which weigh 0.1, 0.09 and 0.81.
        ("bac", 1, 0.9, 1 / 3, 1),
        ("cba", 1, 0.045 + 0.81, -1, 1),
        # Of the 6 pairs in abcx, only (c, x) is reversed.
        ("abx", 2 / 3, 0.19 + 0.54, 4 / 6, 0),
        # 15 pairs: 9 reversed, and 3 tied in each list.
        ("xyz", 0, 0, -9 / 12, 1),
    ],
)
def test_values_worked_out_on_paper(observed, overlap, rbo, tau, top_changed):
    expected = {"overlap": overlap, "rbo": rbo, "tau": tau, "top_changed": top_changed}
    assert compared("abc", observed) == pytest.approx(expected)


def test_random_lists_against_the_definition_of_rbo_and_scipys_tau():
    draw = random.Random(0)
    for _ in range(200):
        k = draw.randint(2, 12)
        docs = range(k + draw.randint(0, 9))
        left, right = draw.sample(docs, k), draw.sample(docs, k)
        shared = [len(set(left[:d]) & set(right[:d])) / d for d in range(1, k + 1)]
        rbo = shared[-1] * 0.9**k + 0.1 / 0.9 * sum(a * 0.9**d for d, a in enumerate(shared, 1))
        ranks = [
            [side.index(d) if d in side else k for d in {*left, *right}] for side in (left, right)
        ]
        expected = {"overlap": shared[-1], "rbo": rbo, "tau": kendalltau(*ranks).statistic}
        assert compared(left, right) == pytest.approx(
            expected | {"top_changed": int(left[0] != right[0])}
        )


def test_ties_are_interchangeable_even_past_the_end():
    scores = {"a": 2, "b": 2, "c": 1, "d": 1, "e": 1}
    assert compared("abc", "bae", scores) == {"overlap": 1, "rbo": 1, "tau": 1, "top_changed": 0}
    assert compared("abc", "bde", scores)["overlap"] == 2 / 3  # There is room for only one of them.


def test_short_and_empty_lists():
    scores, counts = np.array([[0.0, 0, 0], [5, 0, 0], [4, 2, 0]]), np.array([0, 1, 2])
    for name, values in agreement(places_of(scores, scores, counts), counts, 10).items():
        np.testing.assert_array_equal(values, [np.nan, *[name != "top_changed"] * 2])
    errors = score_error(scores + (scores > 0), scores, counts, 10)
    np.testing.assert_allclose(errors, [np.nan, 1 / 5, (1 / 4 + 1 / 2) / 2])
