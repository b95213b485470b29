"""Faults that other engines have shipped, and figures worked out by hand."""

import math
import tracemalloc

import pytest

from shardrank.cluster import Index, InputError, ShardrankError, evaluate
from shardrank.shard.analysis import analyzers
from support import folder_of, ranking, shardrank


def in_parts(build, parts, **options):
    texts = [(name, text) for name, part in parts.items() for text in part]
    documents = [
        {"id": f"{name}{n}", "text": text, "part": name} for n, (name, text) in enumerate(texts)
    ]
    return build(documents, **{"shards": len(parts), "route": "field:part", **options})


def scores(hits, digits=3):
    return [round(hit.score, digits) for hit in hits]


def test_only_local_statistics_move_the_ranking_and_explain_shows_both(build):
    index = in_parts(build, {"A": "xyyy", "B": "xxxy"})
    assert scores(index.search("x")) == [0.693] * 4
    assert scores(index.search("x", stats="local")) == [1.204, 0.357, 0.357, 0.357]
    explanation = index.explain("x", "A0")
    assert explanation.score == index.search("x")[0].score == explanation.terms[0].score
    ours, theirs = (explanation.by_stats[name].terms[0] for name in ("global", "local"))
    assert (ours.N, ours.df, theirs.N, theirs.df) == (8, 4, 4, 1)
    assert (ours.tf, ours.dl, ours.avgdl, ours.k1, ours.b) == (1, 1, 1, 1.2, 0.75)


def test_deleted_documents_leave_the_statistics_at_once(build):
    index = build(["x", "x", "x"])
    index.delete(["0", "1"])
    assert scores(index.search("x"), 4) == [0.2877]
    index.compact()
    with Index.open(folder_of(index), runtime="threads") as reopened:
        assert scores(reopened.search("x"), 4) == [0.2877]


def test_the_worked_example(build):
    def text(length, **counts):
        words = [word for word, count in counts.items() for _ in range(count)]
        return " ".join(words + ["pad"] * (length - len(words)))

    others = [text(99 if n < 150 else 100, kv=n < 18, cache=n < 98) for n in range(998)]
    index = build([text(50, kv=2, cache=1), text(300, kv=5, cache=6), *others], shards=3)
    assert (index.stats().N, index.stats().avgdl) == (1000, 100)
    pairs = [("kv cache", "0"), ("kv cache", "1")]
    assert index.score(pairs) == pytest.approx([9.11, 8.72], abs=0.005)
    assert index.score(pairs, b=0) == pytest.approx([7.65, 11.11], abs=0.005)


@pytest.mark.parametrize(
    ("model", "factors", "margin"),
    [
        ("bm25", {1: 1.0, 2: 1.38, 5: 1.77, 10: 1.96}, 0.0051),
        ("lucene", {1: 0.455, 2: 0.625, 4: 0.769}, 0.0005),
    ],
)
def test_the_tf_factor_at_average_length(model, factors, margin, build):
    index = build({tf: "x " * tf + "y " * (10 - tf) for tf in factors})
    found = {tf: index.explain("x", tf, model=model).terms[0].tf_factor for tf in factors}
    assert found == pytest.approx(factors, abs=margin)


@pytest.mark.parametrize("model", ["bm25", "lucene", "robertson", "atire", "bm25plus", "bm25l"])
@pytest.mark.parametrize(("k1", "b"), [(1.2, 0.75), (0, 1), (100, 0), (100, 1)])
def test_every_model_obeys_the_laws(model, k1, b, build):
    sizes = [(tf, length) for tf in (1, 2, 7) for length in (7, 50, 900)]
    documents = {
        f"{tf},{length}": "x rare " * tf + "y " * 2 * (length - tf) for tf, length in sizes
    }
    index = build(documents | dict.fromkeys(range(30), "x") | {"empty": ""})
    for word in "rare", "x":
        sign = -1 if (model, word) == ("robertson", "x") else 1
        values = index.score([(word, doc) for doc in documents], model=model, k1=k1, b=b)
        score = {size: sign * value for size, value in zip(sizes, values, strict=True)}
        assert all(math.isfinite(value) and value > 0 for value in score.values())
        assert all(score[1, n] <= score[2, n] <= score[7, n] for n in (7, 50, 900))
        assert all(score[tf, 7] >= score[tf, 50] >= score[tf, 900] for tf in (1, 2, 7))


def test_bounds_hold_under_a_foreign_average_length(build):
    near = ["x y", "x " * 5 + "y " * 45, *["y"] * 8, *["y " * 4] * 10]
    index = in_parts(build, {"A": near, "B": ["y " * 400] * 20})
    for stats, winner in ("local", "A0"), ("global", "A1"):
        assert index.search("x", 1, stats=stats)[0].id == winner
        assert index.search("x", 1, stats=stats, algorithm="exhaustive")[0].id == winner


@pytest.mark.parametrize(
    "options", [{}, {"rm3": True}, {"synonyms": "x, only"}, {"model": "lucene"}]
)
def test_all_statistics_are_global_for_all_terms(options, build):
    parts = {
        "A": ["x a1", "x", "", *["pad"] * 30],
        "B": ["x only " + "pad " * 40, "only " * 30, ""],
    }
    hits = ranking(in_parts(build, parts).search("x", **options))
    assert hits == ranking(in_parts(build, parts, shards=1).search("x", **options))
    assert ("B34" in dict(hits)) == ("rm3" in options or "synonyms" in options)


def test_an_id_lives_on_one_shard_when_its_routing_value_changes(build):
    index = in_parts(build, {"A": "x", "B": "y"})
    index.add({"id": "A0", "text": "x x", "part": "B"})
    assert [(hit.id, hit.shard) for hit in index.search("x")] == [("A0", 1)]
    assert len(index) == 2


def test_ties_keep_their_order_across_pages(build):
    index, seen = build(dict.fromkeys(range(25), "x"), shards=3), []
    while page := index.search("x", 10, search_after=seen[-1] if seen else None):
        seen += page
    assert [hit.id for hit in seen] == sorted(map(str, range(25)))


def test_more_shards_and_more_hits_than_documents(build):
    assert [hit.id for hit in build(["x", "x"], shards=8).search("x", 10)] == ["0", "1"]
    assert build([], shards=2).search("x") == []


def test_queries_without_terms(build):
    table = build(["the x"]).search_batch(["", "the of", "?!", "unseen", "x"])
    assert table.select([0, 1, 2]).to_pylist() == [{"query_id": "4", "doc_id": "0", "rank": 1}]


@pytest.mark.parametrize("options", [{}, {"model": "lucene"}, {"weights": "text=2"}])
def test_a_shard_of_empty_documents_divides_by_nothing(options, build):
    hits = in_parts(build, {"A": ["", "the"], "B": ["x"]}).search(
        "x", b=1, stats="local", **options
    )
    assert len(hits) == 1 and math.isfinite(hits[0].score)


def test_a_filter_applies_before_the_top_k_and_changes_no_score(build):
    index = build([{"id": n, "text": "x" + " y" * n, "n": n} for n in range(5)], filter_fields="n")
    assert ranking(index.search("x", 2, filter="n:[3 TO *]")) == ranking(index.search("x"))[3:]


def test_punctuation_is_not_syntax(build):
    index = build(["what c", "x", "y", "z"])
    assert len(index.search("what's a:b (c)? -x \"y")) == 3


def test_a_long_query_is_answered_and_a_longer_one_refused(build):
    words = [f"w{n}" for n in range(5000)]
    index = build([" ".join(words[n : 2 * n]) for n in range(1, 1000, 9)], shards=2)
    hits = index.search(" ".join(words[:2000]), 5)
    assert ranking(hits) == ranking(index.search(" ".join(words[:2000]), 5, algorithm="exhaustive"))
    assert hits[0].score == sum(
        t.score for t in index.explain(" ".join(words[:2000]), hits[0].id).terms
    )
    for query, message in (" ".join(words), "limit is 4,096"), ("x" * 2**21, "limit of 1 MB"):
        with pytest.raises(InputError, match=message):
            index.search(query)


def test_counts_and_lengths_are_exact_when_large(build):
    term = build(["x " * 70_001 + "y " * 9, "y"]).explain("x", "0").terms[0]
    assert (term.tf, term.dl) == (70_001, 70_010)


def test_chinese_words_are_found(build):
    assert [hit.id for hit in build(["我爱北京天安门", "南京"]).search("北京")] == ["0"]


def test_ids_round_trip_and_a_trec_run_refuses_spaces(build, tmp_path):
    ids = ["007", "7", "-5", "a b", "z" * 300, "a\0", "a", "é"]
    index = build(dict.fromkeys(ids, "x"), shards=3)
    assert index.search_batch(["x"])["doc_id"].to_pylist() == sorted(ids)
    assert None not in index.get(ids) and index.get("07") is None
    with pytest.raises(InputError, match="'a b' has a space"):
        index.run(["x"], tmp_path / "run.trec")
    assert not list(tmp_path.glob("run*"))


def test_the_analyzer_is_stored_with_the_index(build):
    index = build(["The Running", "run"], analyzer="whitespace")
    assert '"id": "0"' in shardrank("search", folder_of(index), "The", "--json").stdout


def test_a_changed_stemmer_is_noticed(build, monkeypatch):
    index, stemmer = build(["x"]), analyzers.Stemmer.Stemmer
    monkeypatch.setattr(analyzers.Stemmer, "Stemmer", lambda *_: stemmer("porter"))
    with pytest.raises(ShardrankError, match="PyStemmer's stems changed"):
        Index.open(folder_of(index))


def test_a_zero_score_is_still_a_hit(build):
    assert ranking(build(["x y", "x", "x x"], shards=2).search("x", model="atire")) == [
        (d, 0) for d in "012"
    ]


def test_evaluation_keeps_our_order_of_ties(build, tmp_path):
    index = build(dict.fromkeys("abcd", "x"))
    for model in "bm25", "atire", "robertson":
        index.run({"q": "x"}, tmp_path / "run.trec", model=model)
        assert evaluate(tmp_path / "run.trec", {"q": {"a": 1}}, "RR")["RR"] == 1


def peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_build_needs_no_more_memory_for_a_larger_corpus(build):
    def generated(count):
        return (" ".join(f"w{n}x{m}" for m in range(20)) + " pad" * 400 for n in range(count))

    small, large = (
        peak_memory(lambda n=n: build(generated(n), memory="16MB")) for n in (10_000, 100_000)
    )
    assert large < 1.5 * small


def test_results_are_streamed(build):
    index, drawn = build(["x"] * 1000), []
    stream = index.search_stream(drawn.append(n) or "x" for n in range(100_000))
    assert len(next(stream)) % 1000 == 0 and len(drawn) < 3000
    stream.close()
