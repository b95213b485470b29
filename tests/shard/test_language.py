"""The query language, filters, analysis options and learned weights."""

import contextlib
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest

from shardrank.cluster import Bool, Index, InputError, Phrase, Term
from support import DATA, folder_of, needs_data, ranking

DOCUMENTS = {
    "1": {
        "title": "red fox",
        "text": "jumps over the lazy dog",
        "year": 2019,
        "tags": ["a", "b c"],
        "day": "2020-01-31T23:59:00",
    },
    "2": {
        "title": "lazy red",
        "text": "fox and wi-fi",
        "year": "2020",
        "tags": "b c",
        "day": "2020-02-01",
    },
    "3": {
        "title": "",
        "text": "dog of war dog",
        "year": 2021.5,
        "tags": "007",
        "day": "2020-01-31T23:30:00-05:00",
    },
    "4": {"text": "fi new york dog", "year": -3, "tags": "7"},
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    options = {
        "shards": 2,
        "filter_fields": "year,tags,day",
        "fields": "title,text",
        "runtime": "threads",
        "quiet": True,
    }
    with Index.build(tmp_path_factory.mktemp("language"), DOCUMENTS, **options) as built:
        yield built


def ids(hits):
    return "".join(sorted(hit.id for hit in hits))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("+dog -war", "14"),
        ("fox AND dog", "1"),
        ("fox AND dog OR war", "13"),
        ("war OR fox AND dog", "13"),
        ("dog AND NOT (war OR york)", "1"),
        ("dog AND (NOT war)", "14"),
        ("-dog", ""),
        ("+unseen dog", ""),
        ("title:lazy", "2"),
        ("TITLE:(fox war)", "1"),
        ('"red fox"', "1"),
        ('"fox jumps"', ""),
        ('"over the lazy"', "1"),
        ('"over lazy"', ""),
        ('"over lazy"~1', "1"),
        ('"lazy over"~9', ""),
        ('"dog in war"', "3"),
        ("(fox dog lazy war)~3", "1"),
        ("+wi-fi", "2"),
        ("wi-fi", "24"),
        ("dog fox -wi-fi", "134"),
        ("+the war", "3"),
        (r"title\:lazy \(war", "3"),
        ("war - york", "34"),
        ("war: http://york", "34"),
        ("", ""),
        ("() war", "3"),
    ],
)
def test_what_a_query_matches(query, expected, index):
    assert ids(index.search(query, syntax=True)) == expected


def test_text_and_objects_mean_the_same(index):
    text = '+dog^2 title:red "lazy dog"~1^0.5 -(york fi)'
    query = Bool(
        Term("dog", boost=2),
        [Term("red", "title"), Phrase("lazy dog", 1, boost=0.5)],
        Bool(should=["york", "fi"]),
    )
    assert ranking(index.search(text, syntax=True)) == ranking(index.search(query)) != []
    assert ranking(index.search("red dog dog", syntax=True)) == ranking(index.search("red dog dog"))
    assert ids(index.search("red fox dog war", min_should_match="75%")) == "1"


@pytest.mark.parametrize(
    ("query", "column", "cause"),
    [
        ("a (b", 3, "not closed"),
        ("a b)", 4, "closes nothing"),
        ('a "b', 3, "quote is not closed"),
        ("a AND", 6, "missing"),
        ("OR a", 1, "missing"),
        ("a^x", 3, "takes a number"),
        ("a~2", 2, "no fuzzy"),
        ("a titel:b", 3, "not one of the fields"),
        ("(" * 99, 13, "nest deeper"),
    ],
)
def test_a_syntax_error_points_at_its_column(query, column, cause, index):
    with pytest.raises(InputError, match=f"column {column}: .*{cause}"):
        index.search(query, syntax=True)


def test_the_parser_survives_noise(index):
    rng, answered = random.Random(7), 0
    pieces = [
        *'()()"+-^~:\\[]{}*,<=.  0 \n\0é北',
        "AND",
        " OR ",
        "NOT ",
        " TO ",
        "dog",
        "red ",
        "title:",
        "year:",
        "day:",
        "2020",
        "9" * 30,
    ]
    for _ in range(2500):
        text = "".join(rng.choices(pieces, k=rng.randrange(9)))
        with contextlib.suppress(InputError):
            answered += all(
                math.isfinite(hit.score) for hit in index.search(text, syntax=True, show=[])
            )
        with contextlib.suppress(InputError):
            index.search("dog", filter=rng.choice(["", "year:", "day:"]) + text, show=[])
    assert answered > 500


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("year:2020", "2"),
        ("year:2020.0", "2"),
        ("year:-3", "4"),
        ("year:[2020 TO *]", "23"),
        ("year:{2019 TO 2021.5}", "2"),
        ("year:<=2019", "14"),
        ("year:(2019 OR 2020)", "12"),
        ("tags:(a, 7)", "14"),
        ('tags:"b c"', "12"),
        ("tags:007", "3"),
        ("tags:[a TO b]", "1"),
        ("NOT tags:a", "234"),
        ("tags:7 OR -year:>2019", "14"),
        ("year:>0 -tags:a", "23"),
        ("day:*", "123"),
        ("day:2020-01", "1"),
        ("day:2020-02-01", "23"),
        ("day:[2020 TO 2020]", "123"),
        ("day:>2020-01-31", "23"),
        ("day:<2020-02-01T04:30:00Z AND year:2020", "2"),
    ],
)
def test_what_a_filter_keeps(expression, expected, index):
    assert ids(index.search("dog fox", filter=expression)) == expected


def test_a_filter_keeps_the_same_hits_however_selective_it_is(build):
    rng = random.Random(3)
    documents = [
        {"id": n, "text": " ".join(rng.choices("bcdefg", k=rng.randint(1, 9))), "n": n}
        for n in range(3000)
    ]
    index = build(documents, filter_fields="n", lean=True, shards=2)
    for query in "b", "c d e":
        everything = ranking(index.search(query, 3000))
        for limit in 5, 200, 2000:
            expected = [hit for hit in everything if int(hit[0]) < limit][:10]
            assert ranking(index.search(query, filter=f"n:<{limit}")) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": "title:red"}, "--filter-fields"),
        ({"filter": "red"}, "names its field"),
        ({"weights": "body=2"}, "not one of"),
        ({"weights": "title"}, "FIELD=NUMBER"),
        ({"b": 1.4}, "b is 1.4; use 0"),
        ({"k1": math.nan}, "k1 is nan"),
        ({"k": 0}, "k is 0"),
        ({"syntax": "false"}, "use True or False"),
        ({"delta": 1}, "bm25plus"),
        ({"model": "impact"}, "--vectors"),
        ({"synonyms": "rules.txt"}, "no synonym rule"),
        ({"stat": "local"}, "did you mean stats"),
        ({"algorithm": "bmw", "filter": "year:1"}, "plain OR"),
    ],
)
def test_a_wrong_option_is_named(options, message, index):
    with pytest.raises(InputError, match=message):
        index.search("dog", **options)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: Term("dog", field=5), "field"),
        (lambda: Term("dog", boost=math.nan), "boost"),
        (lambda: Phrase("lazy dog", slop=0.0), "slop"),
        (lambda: Bool(should=["dog"], min_should_match=10**30), "min_should_match"),
    ],
)
def test_a_query_object_names_its_wrong_attribute(make, name):
    with pytest.raises(InputError, match=f"'s {name} cannot be"):
        make()


def test_query_objects_take_numpy_values(index):
    def query(number, count, text):
        should = [Term(text("dog"), text("text"), number(2)), Phrase(text("lazy dog"), count(1))]
        return Bool(should=should, min_should_match=count(2), boost=number(0.5))

    expected = ranking(index.search(query(float, int, str)))
    assert expected and ranking(index.search(query(np.float32, np.int64, np.str_))) == expected


def test_a_feature_without_its_data_names_the_build_option(build):
    lean = build(DOCUMENTS, lean=True, fields="text")
    for options in (
        {"syntax": True},
        {"rm3": True},
        {"show": "text"},
        {"rerank": len},
        {"group_by": "year"},
    ):
        with pytest.raises(InputError, match=r"build (it|the index) with.* --"):
            lean.search('"lazy dog"', **options)


def test_synonyms(index, tmp_path):
    (rules := tmp_path / "rules.txt").write_text("# cities\nNYC, new york\nhound => dogs\n")
    assert ids(index.search("nyc", synonyms=rules)) == "4"
    assert ids(index.search("old york", synonyms=rules)) == "4"
    assert ranking(index.search("hounds", synonyms=rules)) == ranking(index.search("dog"))
    assert ids(index.search("Big Apple", synonyms=[["big apple", "fox"]])) == "12"
    (term,) = index.explain("war", "3", synonyms="war, dog").terms
    assert (term.tf, term.df) == (3, 3)


def test_languages_and_stop_words(build, tmp_path):
    german = build(["Die Häuser", "Straße"], analyzer="german")
    assert (ids(german.search("Haus")), ids(german.search("STRASSE"))) == ("0", "1")
    assert ids(build(["les générations"], analyzer="french").search("Génération")) == "0"
    assert ids(build(["to be"], stopwords="none").search("be")) == "0"
    (words := tmp_path / "stop.txt").write_text("\ufeffDIE | article\r\nder, das\n")
    assert build(["x"], analyzer="german", stopwords=words).analyze("Die Häuser der the") == [
        "haus",
        "the",
    ]


def test_code_has_parts_and_wholes_but_only_parts_count_in_the_length(build):
    index = build(
        ["getUserById(kv_cache_size)", "get user by id", "v1.2.3 AB-1234 HTTPServer"],
        analyzer="code",
    )
    assert (
        index.analyze("v1.2.3 AB-1234 HTTPServer")
        == "v1.2.3 v 1 2 3 ab-1234 ab 1234 httpserver http server".split()
    )
    index.reshard(2)
    assert index.stats().total_length == 7 + 4 + 8
    assert [hit.id for hit in index.search("getUserById")] == ["0", "1"]
    assert (
        ids(index.search('"id kv cache"', syntax=True)) == ids(index.search("kv_cache_size")) == "0"
    )


def test_tokens_are_taken_as_they_are(build):
    index = build([["The", "##ing"], ["the"]], analyzer="whitespace")
    assert ids(index.search(["##ing", "x"])) == "0"
    assert index.search_batch([["the"]])["doc_id"].to_pylist() == ["1"]


@pytest.mark.parametrize("max_weight", [None, 3.0])
def test_impact_is_the_dot_product_in_any_layout(max_weight, build):
    rng, step = random.Random(2), max_weight / 255 if max_weight else 1

    def vector(size):
        return {f"T {rng.randrange(30)}": rng.randint(1, 254) * step for _ in range(size)}

    vectors = {str(n): vector(rng.randrange(9)) for n in range(400)}
    index = build(
        {n: {"vector": v} for n, v in vectors.items()},
        vectors=True,
        max_weight=max_weight,
        shards=3,
    )
    queries = [vector(size) for size in (1, 3, 12)]
    before = [ranking(index.search(query, model="impact")) for query in queries]
    for query, hits in zip(queries, before, strict=True):
        products = {
            n: sum(w * v.get(term, 0) for term, w in query.items()) for n, v in vectors.items()
        }
        assert [score for _, score in hits] == pytest.approx(
            sorted(products.values())[:-11:-1], rel=1e-7
        )
        assert [score for _, score in hits] == pytest.approx(
            [products[doc] for doc, _ in hits], rel=1e-7
        )
    index.reshard(1)
    index.check()
    table = index.search_batch(
        [{"id": n, "vector": query} for n, query in enumerate(queries)], 10, model="impact"
    )
    assert table["score"].to_pylist() == [score for hits in before for _, score in hits]


def test_weights_stand_for_tf_under_bm25(build):
    learned = build(
        [{"id": 0, "vector": {"x": 3, "y": 1}}, {"id": 1, "vector": {"x": 1, "z": 0}}], vectors=True
    )
    assert ranking(learned.search("x y")) == ranking(build(["x x x y", "x"]).search("x y"))
    for weight, message in (0.5, "--max-weight"), (-1, "use 0 to"), ("x", "use 0 to"):
        with pytest.raises(InputError, match=f"record 1: .*{message}"):
            learned.add([{"id": 2, "vector": {"x": weight}}])
    assert folder_of(learned).is_dir() and len(learned) == 2


@needs_data
@pytest.mark.parametrize(
    "name", ["collection1_doc1", "collection2_segment1", "collection3_segment1"]
)
def test_anserini_vectors(name, build):
    folder = Path(DATA / "formats/anserini-jsonvector")
    index = build(folder / f"{name}.json", vectors=True)
    assert ranking(index.search("f2 f2 f1", model="impact")) == [("doc1", 5)]
    assert ranking(index.search(json.dumps({"f2": 0.5}), model="impact")) == [("doc1", 1)]
    assert len(index.search_batch(next(folder.glob("topics*")), model="impact")) == 0
