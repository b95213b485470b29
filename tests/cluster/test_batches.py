"""Exclusions, groups, outputs, resuming, negatives and fusion."""

import json
import random
import subprocess
import sys
import time
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrank.cluster import Index, InputError, fuse
from shardrank.cluster.api import run_job
from shardrank.cluster.formats import output_file
from shardrank.coordinator import searcher
from support import folder_of, ranking, shardrank
from support.naive import ANALYSIS, WORDS, random_documents, random_queries


@pytest.fixture
def index(build):
    documents = [
        d | {"parent": n // 3 if n % 7 else None} for n, d in enumerate(random_documents(1, 400))
    ]
    return build(documents, shards=3, filter_fields="part", fields="title,text", **ANALYSIS)


def by_query(table):
    rows = groupby(table.to_pylist(), key=lambda row: row["query_id"])
    return {query: [(row["doc_id"], row["score"]) for row in group] for query, group in rows}


def test_exclusions_and_allowed_sets_apply_before_the_top_k(index, tmp_path):
    rng, queries = random.Random(0), dict(enumerate(random_queries(0, 40)))
    full = by_query(index.search_batch(queries, 400))
    sets = {
        q: [doc for doc, _ in hits[: rng.choice([1, 9, 300])] if rng.random() < 0.9] + ["absent"]
        for q, hits in full.items()
    }
    (pairs := tmp_path / "pairs.tsv").write_text(
        "".join(f"{q}\t{d}\n" for q in sets for d in sets[q])
    )
    for option, wanted in ("exclude", False), ("allow", True):
        kept = {
            q: [hit for hit in hits if (hit[0] in sets[q]) == wanted][:5]
            for q, hits in full.items()
        }
        for given in sets, pairs:
            assert by_query(index.search_batch(queries, 5, **{option: given})) == {
                q: h for q, h in kept.items() if h
            }
        assert ranking(index.search(queries[0], 5, **{option: sets["0"]})) == kept["0"]
        alike = by_query(index.search_batch([queries[0]] * 3, 5, **{option: sets["0"]}))
        assert list(alike.values()) == [kept["0"]] * 3


def test_queries_may_be_columns_and_pairs_are_not_taken_for_tokens(index):
    queries = random_queries(0, 10)
    columns = {"qid": list(range(10)), "query": queries}
    expected = by_query(index.search_batch(queries, 5))
    for given in columns, pa.table(columns)["query"], [query.split() for query in queries]:
        assert by_query(index.search_batch(given, 5)) == expected != {}
    assert (
        list(by_query(index.search_batch({word: [word] for word in ("text", WORDS[0])})))
        == WORDS[:1]
    )
    with pytest.raises(InputError, match="could be an id and a query"):
        index.search_batch([("q1", queries[0])])
    with pytest.raises(InputError, match="queries is a dict"):
        index.search_many({"q1": queries[0]})


def test_only_grades_from_one_restrict_whatever_holds_them(build):
    index = build(["cat"] * 3)
    ids = {"query_id": ["0", "0"], "doc_id": ["0", "1"]}
    for given, left in [
        ({0: {0: 1, 1: 0}}, "12"),
        (pa.table(ids | {"relevance": [1, 0]}), "12"),
        (pa.table(ids | {"score": [1, 0]}), "12"),
        ({0: {0: 0.5, 1: 0.0}}, "2"),
        (pa.table(ids | {"score": [0.5, 0.0]}), "2"),
        (pa.table(ids | {"score": [1, 0], "rank": [1, 2]}), "2"),
        (pa.table(ids), "2"),
    ]:
        assert index.search_batch(["cat"], exclude=given)["doc_id"].to_pylist() == list(left)


def test_no_output_replaces_an_input(index, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (queries := tmp_path / "q.jsonl").write_text(json.dumps({"id": 1, "text": WORDS[0]}))
    (qrels := tmp_path / "qrels.txt").write_text("1 0 d1 1")
    index.run(queries, "~/run.trec")
    before = {path: path.read_bytes() for path in (queries, qrels, tmp_path / "run.trec")}
    for write in (
        lambda: index.run(f"{tmp_path}/q.json*", queries),
        lambda: index.run(queries, qrels, exclude="~/qrels.txt"),
        lambda: index.negatives(queries, qrels, queries),
        lambda: fuse([tmp_path / "run.trec"] * 2, "~/run.trec"),
    ):
        with pytest.raises(InputError, match="is also an input"):
            write()
    assert {path: path.read_bytes() for path in before} == before


def test_hits_stand_for_their_ids_and_a_table_does_not(build):
    index = build(["cat"] * 3)
    assert [hit.id for hit in index.search("cat", exclude=index.search("cat", 2))] == ["2"]
    with pytest.raises(InputError, match="give one of its columns"):
        index.delete(pa.table({"id": ["1"]}).to_pandas())


def test_a_reranker_may_give_a_column_but_no_nan(build):
    index = build(["cat"] * 3)
    hits = index.search_many(iter(["cat"]), rerank=lambda _: [[1], [3], [2]])[0]
    assert [hit.id for hit in hits] == ["1", "2", "0"]
    with pytest.raises(InputError, match="not a number"):
        index.search("cat", rerank=lambda _: [1, float("nan"), 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overwrite": "no"}, "overwrite is 'no'; use True or False"),
        ({"id_field": 0}, "id_field is 0; use text"),
        ({"store": False}, "store is False; use text or a list"),
        ({"encoding": None}, "encoding is None; use text"),
        ({"filter_fields": "a\udc80"}, "filter_fields is .* not valid Unicode"),
    ],
)
def test_an_option_of_the_wrong_type_is_refused_and_replaces_nothing(options, message, index):
    options = {"overwrite": True, "runtime": "threads"} | options
    with pytest.raises(InputError, match=message):
        Index.build(folder_of(index), [{"id": 1, "text": "other"}], **options)
    assert len(index) == 400


def test_queries_that_find_themselves(build, capsys):
    texts = {str(n): f"w{n} w{n + 1} common" for n in range(20)}
    index = build(texts, quiet=False)
    assert all(
        hits[0][0] == query for query, hits in by_query(index.search_batch(texts, 2)).items()
    )
    assert "--exclude-self" in capsys.readouterr().err
    for query, hits in by_query(index.search_batch(texts, 2, exclude_self=True)).items():
        assert len(hits) == 2 and query not in dict(hits)
    assert "--exclude-self" not in capsys.readouterr().err


@pytest.mark.parametrize("field", ["parent", "part"])
def test_the_best_hit_of_each_group(field, index):
    best = {}
    for hit in index.search("a c", 400):
        best.setdefault(hit.id if hit.fields[field] is None else (hit.fields[field],), hit)
    assert ranking(index.search("a c", 30, group_by=field)) == ranking(best.values())[:30]
    assert (
        by_query(index.search_batch(["a c"], 30, group_by=field))["0"]
        == ranking(best.values())[:30]
    )


def test_scores_of_pairs(index):
    hits = index.search("k l", 400)
    other = next(hit.id for hit in index.search("a", 400) if hit.id not in dict(ranking(hits)))
    assert index.score([("k l", hits[-1].id), ("k l", other), ("k l", hits[0].id)]) == [
        hits[-1].score,
        0,
        hits[0].score,
    ]
    with pytest.raises(InputError, match="no document with the id 'absent'"):
        index.score([("a", "absent")])


def test_every_output_format_holds_the_results(index, tmp_path):
    queries = random_queries(2, 30)
    expected = index.search_batch(queries, 7, show="part,parent", k1=2)
    assert expected["part"][0].as_py() == index.get(expected["doc_id"][0].as_py())["part"]
    for name in "out/run.parquet", "out/run.jsonl":
        index.run(queries, tmp_path / name, 7, show="part,parent", k1=2)
    settings = index.run(queries, tmp_path / "out/run.trec", 7, k1=2)
    assert pq.read_table(tmp_path / "out/run.parquet").equals(expected)
    assert (
        list(map(json.loads, (tmp_path / "out/run.jsonl").read_text().splitlines()))
        == expected.to_pylist()
    )
    lines = [line.split() for line in (tmp_path / "out/run.trec").read_text().splitlines()]
    assert [(q, d, int(r)) for q, _, d, r, *_ in lines] == [
        tuple(row.values())[:3] for row in expected.to_pylist()
    ]
    assert [float(line[4]) for line in lines] == pytest.approx(
        expected["score"].to_pylist(), rel=1e-5
    )
    assert json.loads((tmp_path / "out/run.trec.settings.json").read_text()) == settings
    assert (
        settings.items()
        >= {"k1": 2, "commit": 1, "analyzer": "whitespace", "query_count": 30}.items()
    )
    assert len(list((tmp_path / "out").iterdir())) == 6


@pytest.mark.parametrize("extension", ["trec", "jsonl", "parquet"])
def test_resuming_refuses_another_job_and_finishes_its_own(extension, index, tmp_path, monkeypatch):
    queries, output, encode, calls = (
        random_queries(3, 5000),
        tmp_path / f"run.{extension}",
        run_job._encode,
        [],
    )

    def interrupted(*arguments):
        if calls.append(1) or len(calls) > 3:
            raise KeyboardInterrupt
        return encode(*arguments)

    monkeypatch.setattr(searcher, "_MOST_QUERIES_A_CHUNK", 500)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output_file, "CHECKPOINT_SECONDS", 0)
        patch.setattr(run_job, "_encode", interrupted)
        index.run(queries, output, 3)
    assert not output.exists()
    for changed, options, name in (
        (queries, {"b": 0}, "b"),
        ([*queries[:-1], "other"], {}, "queries"),
    ):
        with pytest.raises(InputError, match=f"begun with other {name};"):
            index.run(changed, output, 3, resume=True, **options)
    index.reshard(2)
    index.run(queries, output, 3, resume=True)
    index.run(queries, tmp_path / f"straight.{extension}", 3)
    read = pq.read_table if extension == "parquet" else lambda path: path.read_bytes()
    assert read(output) == read(tmp_path / f"straight.{extension}")


EAGER = """
from shardrank.cluster.formats import output_file
from shardrank.cluster.cli.main import main
output_file.CHECKPOINT_SECONDS = 0.02
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["trec", "parquet"])
def test_a_job_killed_at_random_points_writes_the_same_results(extension, index, tmp_path):
    rng, output, progress = (
        random.Random(extension),
        tmp_path / f"run.{extension}",
        tmp_path / f"run.{extension}.progress",
    )
    (queries := tmp_path / "q.txt").write_text("\n".join(random_queries(4, 60_000)))
    arguments = [
        "run",
        folder_of(index),
        queries,
        "-o",
        output,
        "-k",
        "20",
        "--runtime",
        "threads",
        "--resume",
    ]
    seen = [None]
    for _ in range(4):
        job = subprocess.Popen(
            [sys.executable, "-c", EAGER, *map(str, arguments)], stderr=subprocess.DEVNULL
        )
        while (
            job.poll() is None and (progress.read_text() if progress.exists() else None) == seen[-1]
        ):
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.1))
        job.kill()
        job.wait()
        if output.exists():
            break
        seen.append(progress.read_text())
    assert len(seen) > 2
    shardrank(*arguments)
    index.run(queries, tmp_path / f"straight.{extension}", 20)
    read = pq.read_table if extension == "parquet" else lambda path: path.read_bytes()
    assert read(output) == read(tmp_path / f"straight.{extension}")


@pytest.fixture
def passages(build):
    texts = {f"d{n}": {"title": "T", "text": "x " * 3 + "pad " * n} for n in range(30)}
    return build(texts | {"twin": {"title": "Other", "text": "X x  x pad"}}, shards=2)


QRELS = {"q": {"d0": 1, "d1": 2, "d2": 1, "d3": 0, "gone": 1}, "r": {"d5": 1}, "s": {"d3": 0}}


def test_negatives_leave_out_every_positive_and_its_twins(passages):
    table = passages.negatives({"q": "x", "s": "x"}, QRELS, count=4, ranks="1-8", layout="tevatron")
    (row,) = table.to_pylist()
    assert [p["docid"] for p in row["positive_passages"]] == ["d0", "d1", "d2"]
    assert sorted(p["docid"] for p in row["negative_passages"]) == ["d3", "d4", "d5", "d6"]
    assert json.loads(table.schema.metadata[b"report"]) == {
        "queries": 1, "rows": 1, "queries_without_positives": 1, "short_quotas": 0, "missing_positives": 1,
    }  # fmt: skip
    short = passages.negatives({"q": "x"}, QRELS, count=4, ranks=(7, 8))
    assert short.column_names == ["query", "positive", "negative"] and len(short) == 3 * 2
    assert json.loads(short.schema.metadata[b"report"])["short_quotas"] == 1


def test_a_sample_depends_only_on_the_seed_and_the_query_id(passages, tmp_path):
    def drawn(queries, seed):
        return passages.negatives(queries, QRELS, seed=seed, count=3, layout="n-tuple").to_pylist()[
            -1
        ]

    alone = drawn({"r": "x"}, 1)
    assert list(alone) == ["query", "positive", "negative_1", "negative_2", "negative_3"]
    passages.reshard(3)
    assert alone == drawn({"q": "x", "r": "x"}, 1) != drawn({"r": "x"}, 2)
    (tmp_path / "q.tsv").write_text("r\tx\n")
    (tmp_path / "qrels").write_text("r 0 d5 1\n")
    options = "--seed 1 --count 3 --layout n-tuple --runtime threads".split()
    shardrank(
        "negatives",
        folder_of(passages),
        "q.tsv",
        "--qrels",
        "qrels",
        "-o",
        "n.parquet",
        *options,
        cwd=tmp_path,
    )
    assert pq.read_table(tmp_path / "n.parquet").to_pylist() == [alone]


def test_fusion(tmp_path):
    runs = [{"q": {"a": 9, "b": 5, "c": 1}}, {"q": {"c": 0.9, "d": 0.1}, "r": {"a": 1}}]
    assert by_query(fuse(runs)) == {
        "q": [("c", 1 / 63 + 1 / 61), ("a", 1 / 61), ("b", 1 / 62), ("d", 1 / 62)], "r": [("a", 1 / 61)],
    }  # fmt: skip
    assert by_query(fuse(runs, method="minmax", weights="1,3", k=3))["q"] == [
        ("c", 3),
        ("a", 1),
        ("b", 0.5),
    ]
    z = 1.5**0.5
    assert dict(by_query(fuse(runs, method="zscore"))["q"]) == pytest.approx(
        {"a": z - 1, "b": -1, "c": 1 - z, "d": -z - 1}
    )
    level = {"q": dict.fromkeys("abc", 0.1)}  # The mean of these is not 0.1.
    assert fuse([level, level], method="zscore")["score"].to_pylist() == [0, 0, 0]
    with pytest.raises(InputError, match="infinite"):
        fuse([level, {"q": {"a": float("inf")}}], method="minmax")
    fuse(runs, tmp_path / "a.trec")
    fuse(runs, tmp_path / "b.parquet")
    shardrank("fuse", "a.trec", "b.parquet", "-o", "c.jsonl", "-k", "1", cwd=tmp_path)
    assert json.loads((tmp_path / "c.jsonl").read_text().splitlines()[0])["score"] == 2 / 61


def test_reranking(passages):
    hits = passages.search(
        "x", 2, rerank=lambda pairs: [len(text) for _, text in pairs], rerank_depth=6
    )
    assert [(hit.id, hit.rank) for hit in hits] == [("d4", 1), ("d3", 2)]
