import json
import random

import numpy as np
import pytest

from shardrank.cluster import InputError, evaluate, tune
from shardrank.cluster.evaluation.tune import _cross_validate
from support import DATA, folder_of, needs_data, shardrank

# The relevant document is long and has its word twice, so it wins only if length hardly counts.
DOCUMENTS = {f"long{n}": f"w{n} w{n} " + "pad " * 30 for n in range(6)}
DOCUMENTS |= {f"short{n}": f"w{n}" for n in range(6)}
QUERIES = {f"q{n}": f"w{n}" for n in range(6)}
QRELS = {f"q{n}": {f"long{n}": 1} for n in range(6)}


def test_each_point_is_what_a_search_with_it_scores(build):
    draw = random.Random(1)

    def text(most):
        return " ".join(f"w{draw.randrange(12)}" for _ in range(draw.randint(1, most)))

    index = build([text(30) for _ in range(80)], shards=3)
    queries = {f"q{n}": text(3) for n in range(12)} | {"none": "unseen"}
    qrels = {query: {str(draw.randrange(80)): 1 for _ in range(9)} for query in queries}
    tuning = tune(
        index,
        queries | {"unjudged": "w1"},
        qrels,
        k1=[2, 0.5],
        b="0,0.5,1",
        measure="AP",
        model="lucene",
    )

    def searched(**options):
        return evaluate(index.search_batch(queries, **{"model": "lucene"} | options), qrels, "AP")[
            "AP"
        ]

    assert tuning.queries == 13
    assert len(tuning.grid) == 6
    for point in tuning.grid.to_pylist():
        assert point["value"] == pytest.approx(searched(k1=point["k1"], b=point["b"]))
    assert tuning.default == pytest.approx(searched())
    assert (
        tuning.best
        == max(tuning.grid["value"].to_pylist())
        == pytest.approx(searched(**tuning.options))
    )


def test_a_fold_is_measured_at_a_point_chosen_without_it():
    # Each point is good for one query alone, so choosing on the others always misses.
    held_out, choices = _cross_validate(np.eye(4), [(k1, 0.5) for k1 in (0.5, 1, 1.5, 2)], 4, 0)
    assert held_out.tolist() == [0, 0, 0, 0]
    assert len(choices) == 4


def test_the_default_grid_and_its_edges(build, tmp_path):
    index = build(DOCUMENTS)
    tuning = tune(index, QUERIES, QRELS, measure="RR", output=tmp_path / "grid.svg")
    k1s, bs, _ = tuning.matrix()
    assert (k1s[0], k1s[-1], bs[0], bs[-1]) == (0.5, 2, 0, 1)
    assert (tuning.default, tuning.cross_validated, tuning.gain["change"]) == (0.5, 1, 0.5)
    assert (tuning.k1, tuning.b, tuning.edges) == (1.2, 0.3, [])  # the winner nearest the default
    assert "RR on 6 queries" in (tmp_path / "grid.svg").read_text()
    assert tune(index, QUERIES, QRELS, k1=1, b=[0.1, 0.9]).open_edges == ["b"]
    at_limit = tune(index, QUERIES, QRELS, k1=1, b=[0, 0.9])
    assert (at_limit.edges, at_limit.open_edges) == (["b"], [])


def test_queries_that_find_themselves(build, capsys):
    index = build(QUERIES | {f"long{n}": DOCUMENTS[f"long{n}"] for n in range(6)})
    options = {"k1": 1.2, "b": 1, "measure": "P@1", "runtime": "threads"}
    with pytest.raises(InputError, match="P@1 is 0 at every point"):
        tune(folder_of(index), QUERIES, QRELS, **options)
    assert "--exclude-self" in capsys.readouterr().err
    assert tune(folder_of(index), QUERIES, QRELS, exclude_self=True, **options).best == 1
    assert "--exclude-self" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "options, message",
    [
        ({"b": "0.5,1.4"}, "b is 1.4"),
        ({"k1": "high"}, "k1 is 'high'"),
        ({"k1": np.linspace(0, 9, 300)}, "the limit is 2,500"),
        ({"folds": 7}, "7 folds need as many"),
        ({"measure": "AP,RR"}, "name only one"),
        ({"output": "grid.jpeg"}, "name the heat map"),
        ({"runtime": "ray"}, "keeps its runtime"),
    ],
)
def test_mistakes_are_named(build, options, message):
    with pytest.raises(InputError, match=message):
        tune(build(DOCUMENTS), QUERIES, QRELS, **options)


def test_the_command(build, tmp_path):
    (tmp_path / "q.tsv").write_text("".join(f"{q}\t{text}\n" for q, text in QUERIES.items()))
    (tmp_path / "qrels").write_text("".join(f"q{n} 0 long{n} 1\n" for n in range(6)))
    arguments = ["tune", folder_of(build(DOCUMENTS)), "q.tsv", "--qrels=qrels", "--runtime=threads"]
    arguments += ["--k1=1.2", "--b=0.1,0.9"]
    text = shardrank(*arguments, "--model=lucene", cwd=tmp_path).stdout
    assert "The best b, 0.1, lies on the edge" in text
    assert text.endswith("Options to use: --k1 1.2 --b 0.1 --model lucene\n")
    assert json.loads(shardrank(*arguments, "--json", cwd=tmp_path).stdout)["cross_validated"] == 1


@needs_data
@pytest.mark.slow
def test_on_scifact(build):
    folder = DATA / "scifact"
    tuning = tune(build(folder / "corpus.jsonl"), folder / "queries.jsonl", folder)
    assert tuning.default == pytest.approx(0.6851, abs=0.002)
    assert tuning.cross_validated <= tuning.best > tuning.default
