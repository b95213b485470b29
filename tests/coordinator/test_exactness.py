"""Results equal the naive scorer's, and no layout or algorithm changes them by a bit."""

import random

import pytest

from shardrank.cluster import Bool, Phrase, Term
from shardrank.shard.search import layout, phrases
from support import ranking
from support.naive import (
    ANALYSIS,
    FIELDS,
    WORDS,
    Naive,
    assert_agrees,
    random_documents,
    random_queries,
)
from support.workload import comparable

MODELS = ["bm25", "lucene", "robertson", "atire", "bm25plus", "bm25l"]
LAYOUTS = [(1, "hash"), (3, "hash"), (4, "range"), (3, "field:part"), (11, "hash")]


@pytest.fixture(autouse=True)
def tiny_windows(monkeypatch):
    monkeypatch.setattr(layout, "WINDOW_DOCS", 24)
    monkeypatch.setattr(phrases, "_LEAST_ROOM", 1)


def random_scoring(rng, model):
    options = {"model": model, "k1": rng.choice([0, 0.4, 1.2, 100]), "b": rng.choice([0, 0.75, 1])}
    options["k3"] = rng.choice([None, 0, 2])
    if model in ("bm25plus", "bm25l"):
        options["delta"] = rng.choice([None, 0, 3])
    return options


def random_fields(rng):
    weights = rng.choice([{"title": 3}, {"title": 0}, {"text": 0.2, "title": 40}])
    return rng.choice(
        [
            {},
            {"weights": weights},
            {"weights": weights, "field_b": {"title": rng.choice([0, 1])}},
            {"combine": "sum", "weights": weights},
            {"combine": "dismax", "tie_breaker": rng.choice([0, 0.3]), "field_b": {"text": 0.2}},
        ]
    )


def random_tree(rng, depth=0):
    def member():
        extras = {"field": rng.choice([None, None, *FIELDS]), "boost": rng.choice([1, 1, 0, 2.5])}
        kind = rng.random()
        if kind < 0.2 and depth < 2:
            return random_tree(rng, depth + 1)
        if kind < 0.45:
            words = [rng.choice("abc"), *rng.choices([*"abcd", "the"], k=rng.randint(1, 2))]
            return Phrase(" ".join(words), rng.choice([0, 0, 1, 4]), **extras)
        return Term(rng.choice([*WORDS[:8], "unseen"]), **extras)

    def members(*counts):
        return [member() for _ in range(rng.choice(counts))]

    must = members(0, 0, 1, 2)
    should = members(0, 2) if must else members(1, 2, 4)
    return Bool(must, should, members(0, 0, 1), rng.choice([0, 0, 0, 2]), rng.choice([1, 1, 0.5]))


def check(indexes, documents, queries, k, naive_options, **more):
    options, naive = naive_options | more, Naive(documents, **naive_options)
    if "synonyms" in options:
        options["synonyms"] = {group[0]: group[1:] for group in options["synonyms"]}
    expected = indexes[0].search_many(queries, k, show=[], **options | {"algorithm": "exhaustive"})
    for query, hits in zip(queries, expected, strict=True):
        assert_agrees(hits, naive.scores(query), k)
    for index in indexes:
        found = index.search_many(queries, k, show=[], **options)
        assert list(map(ranking, found)) == list(map(ranking, expected)), options
    alone = indexes[-1].search(queries[0], k + 7, **options)
    assert ranking(alone)[:k] == ranking(expected[0])
    for hit in alone[:1]:
        explanation = indexes[-1].explain(queries[0], hit.id, **options)
        assert explanation.matches and explanation.score == hit.score
        assert sum(term.score for term in explanation.terms) == pytest.approx(hit.score, abs=1e-8)


@pytest.fixture
def corpus(build, request):
    documents = random_documents(request.node.name, 250)
    return [build(documents, shards=n, route=route, **ANALYSIS) for n, route in LAYOUTS], documents


@pytest.mark.parametrize("model", MODELS)
def test_plain_queries(model, corpus):
    rng = random.Random(model)
    for turn in range(6):
        options, k = random_scoring(rng, model), rng.choice([1, 3, 10, 60, 1000])
        check(*corpus, random_queries(turn, 6), k, options)
        if model != "robertson" and turn % 2:
            check(*corpus, random_queries(turn, 4), k, options, algorithm="bmw")


@pytest.mark.parametrize("model", MODELS)
def test_fields_synonyms_and_minimum_matches(model, corpus):
    rng = random.Random(model)
    for turn in range(6):
        options = random_scoring(rng, model) | random_fields(rng)
        options |= rng.choice(
            [{}, {"min_should_match": 2}, {"synonyms": [("a", "d"), ("b", "c e")]}]
        )
        check(*corpus, random_queries(turn, 4), rng.choice([1, 5, 1000]), options)


@pytest.mark.parametrize("model", MODELS)
def test_structured_queries(model, corpus):
    rng = random.Random(model)
    for _ in range(5):
        options = random_scoring(rng, model) | random_fields(rng)
        check(*corpus, [random_tree(rng) for _ in range(6)], rng.choice([1, 5, 1000]), options)


@pytest.mark.parametrize("model", MODELS)
def test_local_statistics_score_each_shard_as_an_index_of_its_own(model, build):
    rng, documents = random.Random(model), random_documents(model, 120)
    index = build(documents, shards=5, route="field:part", **ANALYSIS)
    for query in [*random_queries(model, 4), random_tree(rng), random_tree(rng)]:
        options, expected = random_scoring(rng, model) | random_fields(rng), {}
        for part in "xyzw":
            expected |= Naive([d for d in documents if d["part"] == part], **options).scores(query)
        hits = index.search(query, 20, stats="local", **options)
        assert_agrees(hits, expected, 20)
        for hit in hits[:1]:
            assert index.explain(query, hit.id, **options).by_stats["local"].score == hit.score


def test_pruning_is_exact_in_large_windows_with_bitmaps_and_crowds_of_ties(build, monkeypatch):
    monkeypatch.undo()
    rng = random.Random(5)
    words, odds = [f"w{n}" for n in range(3000)], [1 / n for n in range(1, 3001)]
    texts = [" ".join(rng.choices(words, odds, k=rng.choice([4, 4, 5, 30]))) for _ in range(12_000)]
    index = build(texts + ["w0 w1 w7 w9"] * 5000, lean=True, shards=2)
    queries = [" ".join(rng.choices(words, odds, k=size)) for size in [1, 2, 3, 40] * 10]
    for k, options in [
        (1, {}),
        (10, {"b": 0}),
        (300, {}),
        (10, {"model": "bm25l"}),
        (10, {"k1": 0}),
    ]:
        expected = index.search_batch(queries, k, algorithm="exhaustive", **options)
        assert index.search_batch(queries, k, **options).equals(expected)
        assert index.search_batch(queries, k, algorithm="bmw", **options).equals(expected)

    def scored(algorithm):
        shards = index.search("w0 w1 w2500", algorithm=algorithm, profile=True).profile["shards"]
        return sum(shard["postings_scored"] for shard in shards)

    assert max(scored("maxscore"), scored("bmw")) < scored("exhaustive")


def test_long_queries_are_exact_where_estimates_are_loosest(build, monkeypatch):
    monkeypatch.undo()
    rng, words = random.Random(8), [f"w{n}" for n in range(1500)]
    index = build(
        [" ".join(rng.sample(words, rng.randint(300, 330))) for _ in range(2500)], lean=True
    )
    queries = [" ".join(rng.sample(words, size)) for size in (200, 600, 1200, 1500)]
    for k in 1, 20, 400:
        expected = index.search_batch(queries, k, algorithm="exhaustive")
        assert index.search_batch(queries, k).equals(expected)


def test_many_small_terms_rounded_up_do_not_crowd_out_a_few_large_ones(build, monkeypatch):
    monkeypatch.undo()
    rng = random.Random(9)
    common, rare = [f"c{n}" for n in range(1000)], [f"r{n}" for n in range(30)]
    texts = [common] * 1900 + [rng.sample(rare, rng.randint(8, 18)) for _ in range(100)]
    index, query = build(list(map(" ".join, texts)), lean=True, shards=1), " ".join(common + rare)
    for k in range(10, 101, 10):
        expected = index.search_batch([query], k, b=0, algorithm="exhaustive")
        assert index.search_batch([query], k, b=0).equals(expected)


def test_one_shard_may_hold_all_the_winners(build):
    def documents(winners):
        return [{"id": n, "text": "x x" if str(n) in winners else "x y"} for n in range(900)]

    on_first_shard = {
        hit.id for hit in build(documents(()), shards=3).search("x", 900) if hit.shard == 0
    }
    index, queries = build(documents(on_first_shard), shards=3), ["y", "x", "x y", "x"]
    assert {hit.shard for hit in index.search("x", 250)} == {0}
    expected = build(documents(on_first_shard), shards=1).search_batch(queries, 250)
    assert index.search_batch(queries, 250).equals(expected)


def test_ray_gives_what_threads_give(build):
    documents, rng = random_documents(0, 300), random.Random(0)
    threads = build(documents, shards=1, filter_fields="part", **ANALYSIS)
    actors = build(documents, shards=2, filter_fields="part", runtime="ray", **ANALYSIS)
    queries = [*random_queries(0, 40), *(random_tree(rng) for _ in range(10))]
    for options in (
        {},
        {"weights": "title=2", "filter": "part:x"},
        {"rm3": True, "allow": range(99)},
    ):
        assert actors.search_batch(queries, 30, **options).equals(
            threads.search_batch(queries, 30, **options)
        )
    for count, rounds in (1, {"pre-pass", "scoring"}), (50, {"pre-pass", "scoring", "fetch"}):
        found = actors.search_many(queries[:count], 30, profile=True)
        assert found[0].profile["seconds"].keys() - {"analysis", "merge"} == rounds
        expected = threads.search_many(queries[:count], 30)
        assert list(map(comparable, found)) == list(map(comparable, expected))
    deep = actors.search("a", 5, search_after=threads.search("a", 200)[-10], profile=True)
    assert comparable(deep) == comparable(threads.search("a", 200)[-9:-4])
    many = ["a b c"] * 400  # So many hits travel another way.
    assert actors.search_batch(many, 300).equals(threads.search_batch(many, 300))
    assert (
        actors.explain("a b", documents[0]["id"]).terms
        == threads.explain("a b", documents[0]["id"]).terms
    )
