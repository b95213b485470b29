"""The public collections reach the figures that others have published for them."""

import json

import pytest

from shardrank.cluster import evaluate
from support import DATA, needs_data

pytestmark = needs_data
ANSERINI = {"model": "lucene", "k1": 0.9, "b": 0.4}


def measured(index, collection, measures, **options):
    run = index.search_batch(DATA / collection / "queries.jsonl", **options)
    result = evaluate(run, DATA / collection / "qrels/test.tsv", list(measures))
    print(collection, index.stats().total_length, result)
    return {name: result[name] for name in measures}


@pytest.mark.parametrize(
    ("collection", "tokens", "figures"),
    [
        ("scifact", 838_128, {"nDCG@10": 0.6789, "R@100": 0.9253}),
        ("cacm", 320_968, {"AP": 0.3123, "P@30": 0.1942}),
    ],
)
def test_anserini(collection, tokens, figures, build):
    index = build(DATA / collection, analyzer="anserini", shards=3)
    assert index.stats().total_length == pytest.approx(tokens, rel=0.001)
    assert measured(index, collection, figures, **ANSERINI) == pytest.approx(figures, abs=0.002)


def test_anserini_with_rm3(build):
    index = build(DATA / "cacm", analyzer="anserini", shards=3)
    assert measured(index, "cacm", ["AP"], rm3=True, **ANSERINI)["AP"] == pytest.approx(
        0.3648, abs=0.01
    )


@pytest.mark.parametrize(("collection", "figure"), [("cacm", 0.4640), ("cranfield", 0.3682)])
def test_defaults(collection, figure, build):
    found = measured(build(DATA / collection), collection, ["nDCG@10"])
    assert found["nDCG@10"] == pytest.approx(figure, abs=0.002)


def test_vaswani_in_its_trec_form_and_through_pyterrier(build, tmp_path):
    import pandas as pd
    import pyterrier as pt

    from shardrank.cluster.pyterrier import Indexer, Retriever

    index, topics, qrels = (
        build(DATA / "vaswani/doc-text.trec"),
        DATA / "vaswani/query-text.trec",
        DATA / "vaswani/qrels",
    )
    ours = evaluate(index.search_batch(topics), qrels, "nDCG@10,AP")
    assert ours["nDCG@10"] == pytest.approx(0.4342, abs=0.002)

    parts = [topic.split("<title>") for topic in topics.read_text().split("<num>")[1:]]
    frame = pd.DataFrame(
        [(n.split("<")[0], text.split("<")[0]) for n, text in parts], columns=["qid", "query"]
    )
    with Indexer(tmp_path / "pt", runtime="threads", quiet=True).index(
        index.get(range(1, 11430))
    ) as built:
        systems = [Retriever(built), Retriever(built, b=0) % 50 >> Retriever(built)]
        table = pt.Experiment(systems, frame, pt.io.read_qrels(str(qrels)), ["ndcg_cut_10", "map"])
    assert table.loc[0, ["ndcg_cut_10", "map"]].tolist() == pytest.approx(
        [ours["nDCG@10"], ours["AP"]], abs=1e-9
    )
    assert 0 < table.loc[1, "map"] < ours["AP"]


@pytest.mark.parametrize("model", ["lucene", "atire"])
def test_bm25s_ranks_the_same_tokens_alike(model, build):
    import bm25s

    index = build(["x"])
    # Lucene's lengths are exact up to 39, and it does not count empty documents.
    records = map(json.loads, (DATA / "cranfield/corpus.jsonl").read_text().splitlines())
    tokens = [
        terms[: 9 + n % 30] for n, d in enumerate(records) if (terms := index.analyze(d["text"]))
    ]
    ours, theirs = (
        build(tokens, analyzer="whitespace", shards=3),
        bm25s.BM25(1.2, 0.75, method=model, dtype="float64"),
    )
    theirs.index(tokens, show_progress=False)
    for line in (DATA / "cranfield/queries.jsonl").read_text().splitlines()[:40]:
        query = index.analyze(json.loads(line)["text"])
        expected, hits = theirs.get_scores(query), ours.search(query, 20, model=model)
        assert [hit.score for hit in hits] == pytest.approx(sorted(expected)[:-21:-1], rel=1e-6)
        assert [hit.score for hit in hits] == pytest.approx(
            [expected[int(hit.id)] for hit in hits], rel=1e-6
        )
