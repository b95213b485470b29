import math
from collections import Counter

import pytest

from shardrank.cluster import InputError, skew
from shardrank.cluster.skew_lab import sweep
from support import DATA, needs_data
from support.studies import collection, rows_of, virtual_rankings

DOCUMENTS, QUERIES = collection(0)


@pytest.fixture
def rankings(monkeypatch, tmp_path):
    return lambda *arguments, **options: virtual_rankings(
        monkeypatch, tmp_path, *arguments, **options
    )


def sizes(study):
    return study.per_shard["documents"].to_pylist()


@pytest.mark.parametrize("route", ["hash", "range", "field:kind"])
@pytest.mark.parametrize(
    "seed, shards, depth, scoring",
    [
        (1, 3, 7, {}),
        (2, 8, 200, {"model": "lucene", "k1": 0.9, "b": 1}),
        (3, 2, 10, {"k1": 0}),
        (4, 3, 200, {"model": "robertson", "k3": 1}),
        (5, 6, 20, {"model": "bm25l", "delta": 0.3}),
    ],
)
def test_a_virtual_layout_equals_a_real_one(build, rankings, route, seed, shards, depth, scoring):
    documents, queries = collection(seed)
    index, real = build(documents, shards=4), build(documents, shards=shards, route=route)
    _, (reference, local) = rankings(
        index, queries, route=route, shards=shards, k=5, depth=depth, **scoring
    )
    assert reference == rows_of(real.search_batch(queries, depth, **scoring))
    assert local == rows_of(real.search_batch(queries, depth, stats="local", **scoring))
    assert local != reference


def test_on_ray_it_equals_an_index_built_that_way_and_searched_on_actors(build, rankings):
    real = build(DOCUMENTS, shards=3, route="range", runtime="ray")
    index = build(DOCUMENTS, shards=1, runtime="ray")
    _, (_, local) = rankings(index, QUERIES, route="range", shards=3)
    assert local == rows_of(real.search_batch(QUERIES, stats="local"))


@needs_data
@pytest.mark.slow
def test_scifact_on_actors(build, rankings):
    corpus, queries = DATA / "scifact/corpus.jsonl", DATA / "scifact/queries.jsonl"
    index = build(corpus, shards=2, runtime="ray")
    study, (_, *runs) = rankings(index, queries, route="hash,range,topic", shards=5, depth=100)
    for route, run in zip(["hash", "range"], runs, strict=False):
        with build(corpus, shards=5, route=route, runtime="ray") as real:
            assert run == rows_of(real.search_batch(queries, 100, stats="local"))
    by_hash, _, by_topic = study.summary["overlap"].to_pylist()
    assert by_topic < by_hash - 0.1


def test_the_default_is_the_actual_layout_after_adds_and_deletes(build, rankings):
    index = build(DOCUMENTS[:100], shards=3, route="field:kind")
    index.add([*DOCUMENTS[100:], DOCUMENTS[0] | {"text": "w1 w1", "kind": "k2"}])
    index.delete([document["id"] for document in DOCUMENTS[5::4]])
    study, (reference, local) = rankings(index, QUERIES, repeats=3)
    assert study.summary.select(["route", "shards", "stats", "k"]).to_pylist() == [
        {"route": "actual", "shards": 3, "stats": "local", "k": 10}
    ]
    assert reference == rows_of(index.search_batch(QUERIES))
    assert local == rows_of(index.search_batch(QUERIES, stats="local"))
    assert study.per_shard["avgdl"].to_pylist() == [part.avgdl for part in index.stats().shards]


def test_the_indexs_own_stop_words_apply(build, rankings):
    index = build(["the cat", "the the dog", "cat", "a dog"], shards=2, stopwords="none")
    _, (_, local) = rankings(index, ["the cat"])
    assert local == rows_of(index.search_batch(["the cat"], stats="local"))
    assert len(local) == 3


def test_more_documents_than_a_window_holds(build, rankings):
    index = build(
        [f"w{n % 7} w{n % 11} " + "x " * (n % 5) for n in range(40_000)], shards=2, route="range"
    )
    queries = ["w1 w9", "x w3 w4"]
    _, (_, local) = rankings(index, queries, depth=10_000)
    assert local == rows_of(index.search_batch(queries, 10_000, stats="local"))


@pytest.mark.parametrize("mode", ["local", "global-idf", "global-avgdl", "global", "sample:1"])
def test_each_mode_against_the_formula(build, rankings, mode):
    _, (_, run) = rankings(build(DOCUMENTS), QUERIES, route="field:kind", shards=5, stats=mode)
    everything = [document["text"].split() for document in DOCUMENTS]
    by_id = {document["id"]: document for document in DOCUMENTS}
    assert len(run) > 1000
    for query, doc, score in run[::7]:
        own = [d["text"].split() for d in DOCUMENTS if d["kind"] == by_id[doc]["kind"]]
        for_idf = own if mode in ("local", "global-avgdl") else everything
        for_avgdl = own if mode in ("local", "global-idf") else everything
        words, expected = by_id[doc]["text"].split(), 0
        norm = 0.25 + 0.75 * len(words) * len(for_avgdl) / sum(map(len, for_avgdl))
        for term in QUERIES[query].split():
            df, tf = sum(term in text for text in for_idf), words.count(term)
            idf = math.log(1 + (len(for_idf) - df + 0.5) / (df + 0.5))
            expected += idf * tf * 2.2 / (tf + 1.2 * norm)
        assert score == pytest.approx(expected)


def test_a_term_that_the_sample_misses_is_rare_and_not_unseen(build, rankings):
    index = build([f"only{n}" for n in range(100)])
    _, (reference, sampled) = rankings(index, [f"only{n}" for n in range(100)], stats="sample:0.05")
    assert sum(ours == theirs for ours, theirs in zip(sampled, reference, strict=True)) == 95


def test_a_study_depends_on_the_seed_but_not_on_the_index_or_the_tasks(build, monkeypatch):
    options = {"route": "hash,uneven,topic,mix:0.5,length", "shards": 4, "repeats": 2}
    first = skew(build(DOCUMENTS, shards=1), QUERIES, **options)
    monkeypatch.setattr(sweep, "_CELLS_A_TASK", 150)
    second = skew(build(DOCUMENTS, shards=5, route="range", lean=True), QUERIES, **options)
    assert first.per_query == second.per_query
    assert first.per_shard["top_k_share"] == second.per_shard["top_k_share"]
    assert first.summary["idf_error"].to_pylist() == pytest.approx(
        second.summary["idf_error"].to_pylist()
    )
    assert first.overview["repeats"].to_pylist() == [2, 2, 2, 2, 1]
    assert first.summary["seed"].to_pylist()[:2] == [0, 1]
    one, other = first.summary["rbo"].to_pylist()[:2]
    assert one != other
    assert first.overview["rbo_sd"][0].as_py() == pytest.approx(abs(one - other) / math.sqrt(2))


def test_topics_are_found_and_the_dial_dissolves_them(build):
    documents = [" ".join(f"s{n % 4}w{n * i % 7}" for i in range(6)) for n in range(400)]
    queries = [f"s0w{n} s1w{n}" for n in range(7)]
    study = skew(build(documents), queries, route="topic,mix:0,mix:0.4,mix:1", shards=4, repeats=1)
    assert sizes(study) == [100] * 16
    topic, none, some, random = study.summary["idf_error"].to_pylist()
    assert topic == none == pytest.approx(math.log(4), abs=0.02)
    assert topic > some > random


def test_length_and_uneven(build):
    index = build(DOCUMENTS)
    study = skew(index, QUERIES, route="length", shards=3)
    assert sizes(study) == [50, 50, 50]
    short, middle, long = study.per_shard["avgdl"].to_pylist()
    assert short < 2 < middle < 20 < long
    first, second, _ = sizes(skew(index, QUERIES, route="uneven:2", shards=3, repeats=1))
    assert first > 2 * second


def test_more_shards_than_documents(build):
    study = skew(
        build(["a1 b1", "a1", ""]),
        ["a1"],
        route="hash,range,topic,length,uneven",
        shards=4096,
        b=1,
        repeats=1,
    )
    assert study.summary["overlap"].to_pylist() == [1] * 5
    assert sum(sizes(study)) == 15


@pytest.mark.parametrize(
    "header, line",
    [
        ("", "{id}\t{kind}\n"),
        ("id;shard;note\n", " {id} ;{kind};\n"),
        ("Doc ID,shard\n", '"{id}",{kind}\r\n'),
    ],
)
def test_a_file_of_assignments(build, tmp_path, header, line):
    path, index = tmp_path / "shards.txt", build(DOCUMENTS)
    lines = [line.format(**document) for document in [{"id": "gone", "kind": "k9"}, *DOCUMENTS]]
    path.write_text(header + "".join(lines))
    study = skew(index, QUERIES, route=[f"file:{path}", "field:Kind"], shards=5)
    assert sizes(study) == 2 * list(Counter(d["kind"] for d in DOCUMENTS).values())
    assert study.summary["rbo"][0] == study.summary["rbo"][1]
    for changed, message in [
        (lines[:-1], f"no shard for 1 document.*{DOCUMENTS[-1]['id']}"),
        ([*lines, line.format(id="d0", kind="k7")], "line 152: the document 'd0' is on two shards"),
        ([*lines, "d0"], "line 152: expected an id"),
    ]:
        path.write_text("".join(changed))
        with pytest.raises(InputError, match=message):
            skew(index, QUERIES, route=f"file:{path}")


def test_a_field_must_be_stored_or_routed_by(build):
    with pytest.raises(InputError, match="--store kind"):
        skew(build(DOCUMENTS, lean=True), QUERIES, route="field:kind")
    with pytest.raises(InputError, match="no document has a field colour"):
        skew(build(DOCUMENTS), QUERIES, route="field:colour")
    study = skew(build(DOCUMENTS, lean=True, route="field:kind", shards=2), QUERIES, shards=5)
    assert sizes(study) == list(Counter(d["kind"] for d in DOCUMENTS).values())
