import base64
import json
import math
import os
import re
import shlex
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest

from shardrank.cluster import InputError, Term, evaluate, skew
from support import folder_of, shardrank
from support.studies import collection, virtual_rankings

DOCUMENTS, QUERIES = collection(4)
MARKUP = '<script>document.title="x"</script><img/src=x>{{7*7}}$\\frac$&amp;\x01北京'


def on_two_shards(build, first, second, **options):
    texts = {f"a{n}": text for n, text in enumerate(first)}
    texts |= {f"b{n}": text for n, text in enumerate(second)}
    return build(texts, shards=2, route="range", **options)


def test_swaps_among_ties_are_no_damage(build):
    # Globally the four x tie. Locally b0 scores 1.204 and the others 0.357, so it goes first.
    index = on_two_shards(build, "xxxy", "xyyy")
    assert index.search("x", stats="local")[0].id == "b0"
    for depth in 2, 1000:
        study = skew(index, {"q": "x"}, {"q": {"a0": 1}}, k=2, depth=depth)
        (row,) = study.summary.to_pylist()
        assert [row[name] for name in ("overlap", "rbo", "tau", "top_changed")] == [1, 1, 1, 0]
        assert (row["nDCG@10"], row["AP_change"]) == (1, 0)
    assert row["score_error"] == pytest.approx((1.204 - 0.357) / 2 / 0.693, abs=1e-3)
    assert study.verdict.startswith("No.")
    assert len(study.worst) == 0
    assert study.per_shard.select(["documents", "top_k_share", "global_top_k_share"]).to_pydict() == {
        "documents": [4, 4], "top_k_share": [0.5, 0.5], "global_top_k_share": [1, 0]
    }  # fmt: skip
    assert study.per_shard["idf_error"].to_pylist() == pytest.approx([0.336, 0.511], abs=1e-3)
    assert study.idf_errors["idf_error"].to_pylist() == pytest.approx([-0.336, 0.511], abs=1e-3)


def test_the_cause_is_the_term_that_explain_shows_to_change_most(build):
    index = build(DOCUMENTS, shards=5, route="field:kind")
    study = skew(index, QUERIES, worst=3)
    hits = study.worst.to_pylist()
    lowest = sorted(rbo for rbo in study.per_query["rbo"].to_pylist() if rbo is not None)[:3]
    assert list({hit["query_id"]: hit["rbo"] for hit in hits}.values()) == lowest
    for hit in hits:
        sides = index.explain(hit["query"], hit["doc_id"]).by_stats
        before, after = ({t.term: t for t in sides[side].terms} for side in ("global", "local"))
        changes = {term: after[term].score - before[term].score for term in before}
        assert (hit["global_score"], hit["score"]) == (sides["global"].score, sides["local"].score)
        assert hit["term_change"] == changes[hit["term"]] == max(changes.values(), key=abs)
        assert (hit["idf"], hit["shard_df"]) == (after[hit["term"]].idf, after[hit["term"]].df)
        for name, stats in ("global_rank", "global"), ("rank", "local"):
            ranks = {found.id: found.rank for found in index.search(hit["query"], stats=stats)}
            assert hit[name] == ranks.get(hit["doc_id"])
    assert study.verdict.startswith("Yes.")
    assert study.prepass["single_prepass_ms"] > 0 < study.prepass["batch_search_ms"]


def test_relevance_is_what_evaluate_gives_for_the_real_runs(build):
    # Lengths differ, so no scores tie.
    documents = [d | {"text": d["text"] + " pad" * 100 * n} for n, d in enumerate(DOCUMENTS)]
    index = build(documents, shards=5, route="field:kind")
    qrels = {
        query: {f"d{(7 * n + 3 * i) % 150}": i % 3 for i in range(12)} | {"absent": 1}
        for n, query in enumerate(list(QUERIES)[5:])
    }
    study = skew(index, QUERIES, qrels)
    runs = {stats: index.search_batch(QUERIES, stats=stats) for stats in ("global", "local")}
    expected, (row,) = evaluate(runs, qrels, "nDCG@10,AP,R@100")["runs"], study.summary.to_pylist()
    for name, test in expected["local"]["against_baseline"].items():
        assert row[name] == pytest.approx(expected["local"][name])
        assert row[f"{name}_global"] == pytest.approx(expected["global"][name])
        for part in "change", "low", "high", "p":
            assert row[f"{name}_{part}"] == pytest.approx(test[part])
    assert row["AP_change"] != 0
    assert study.per_query["query_id"].to_pylist() == list(qrels)
    assert study.per_query["overlap"].null_count == 2 == len(qrels) - row["queries"]


def test_queries_that_find_themselves(build, capsys, monkeypatch, tmp_path):
    texts = {str(n): f"own{n} w{n % 3}" for n in range(12)}
    path = folder_of(build(texts, shards=2))
    skew(path, texts, runtime="threads")
    assert "for about 100% of the queries" in capsys.readouterr().err
    _, runs = virtual_rankings(
        monkeypatch, tmp_path, path, texts, exclude_self=True, runtime="threads"
    )
    assert "--exclude-self" not in capsys.readouterr().err
    assert [len(run) for run in runs] == [12 * 3] * 2
    assert not any(query == doc for run in runs for query, doc, _ in run)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"route": "hash,topics"}, "route is 'topics'"),
        ({"route": "mix:2"}, "mix:0 .topical"),
        ({"route": "field"}, "route is 'field'"),
        ({"stats": "sample:0"}, "a share above 0"),
        ({"stats": "idf"}, "stats is 'idf'"),
        ({"shards": "2,0"}, "shards is 0"),
        ({"shards": [4097]}, "from 1 to 4,096"),
        ({"shards": "two"}, "shards is 'two'"),
        ({"repeats": 0}, "repeats is 0"),
        ({"k": 1001}, "k is 1001"),
        ({"b": 2}, "b is 2"),
        ({"model": "impact"}, "not learned weights"),
        ({"queries": [Term("x")]}, "plain text only"),
        ({"runs": True}, "give -o"),
        ({"shard": 2}, "did you mean shards"),
        ({"output": __file__}, "is a file"),
        ({"queries": []}, "no queries"),
        ({"queries": ["zebra", ""]}, "no query has a hit"),
        ({"queries": [""]}, "no query has a hit"),
        ({"qrels": {"other": {"0": 1}}}, "share no ids"),
        ({"qrels": {"0": {"other": 1}}}, "share no document ids"),
    ],
)
def test_mistakes_are_named(build, options, message):
    with pytest.raises(InputError, match=message):
        skew(build(["x"]), **{"queries": ["x"]} | options)


def test_an_index_with_no_documents_left(build):
    index = build(["x"])
    index.delete("0")
    with pytest.raises(InputError, match="has 0 documents"):
        skew(index, ["x"])


def study_of_markup(build, folder):
    index = build(
        {"<b>": f"{MARKUP} {MARKUP}", "a": MARKUP, "b": MARKUP, "c": "y", "d": "y", "e": MARKUP},
        shards=2, route="range", analyzer="whitespace",
    )  # fmt: skip
    return skew(index, {"<i>": MARKUP}, {"<i>": {"<b>": 1}}, output=folder)


def test_users_text_stays_text_in_the_report(build, tmp_path):
    study_of_markup(build, tmp_path)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert {MARKUP, "<b>", "<i>"} <= set(texts)
    assert not {"script", "link", "a"} & {tag for tag, _ in tags}
    sources = [attributes["src"].split(",") for tag, attributes in tags if tag == "img"]
    assert [kind for kind, _ in sources] == ["data:image/svg+xml;base64"] * 4
    heat_map = ElementTree.fromstring(base64.b64decode(sources[-1][1]))
    assert any(text.startswith("<script>") for text in heat_map.itertext())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_report_in_a_browser(build, tmp_path):
    from playwright.sync_api import sync_playwright

    study_of_markup(build, tmp_path)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=offline
        ).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title().startswith("Shard-statistics skew")
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        )
        assert MARKUP in page.text_content("h3")


def test_the_command_writes_a_study_that_it_can_repeat(build, tmp_path):
    (tmp_path / "q.tsv").write_text("".join(f"q{n}\t{QUERIES[f'q{n}']}\n" for n in range(20)))
    (tmp_path / "qrels").write_text("".join(f"q{n} 0 d{n} 1\n" for n in range(20)))
    index = build(DOCUMENTS)
    text = shardrank(
        "skew", folder_of(index), "q.tsv", "--qrels=qrels", "--shards=2,8", "--route=hash,range",
        "--stats=local,sample:0.5", "--repeats=2", "--seed=5", "--k1=0.9", "--runs", "--output=first",
        "--runtime=threads", cwd=tmp_path,
    ).stdout  # fmt: skip
    assert "Do you need the pre-pass? Yes" in text
    assert re.search(r"the pre-pass takes [\d.]+ ms", text)
    folder = tmp_path / "first"
    summary = json.loads((folder / "summary.json").read_text())
    assert len(summary) == 2 * (4 + 3)  # Only range with local statistics has no second seed.
    assert all(
        math.isfinite(row["overlap"] + row["rbo"] + row["seed"] + row["k"]) for row in summary
    )
    assert len(pq.read_table(folder / "per_query.parquet")) == 20 * len(summary)
    assert sorted(os.listdir(folder / "runs")) == sorted(
        ["global.trec", *(r["run"][5:] for r in summary)]
    )
    index.run(tmp_path / "q.tsv", tmp_path / "real.trec", k1=0.9)
    assert (folder / "runs/global.trec").read_text() == (tmp_path / "real.trec").read_text()

    for row in summary:
        del row["run"]
    settings = json.loads((folder / "settings.json").read_text())
    again = skew(
        index, tmp_path / "q.tsv", tmp_path / "qrels", **settings["options"] | {"runs": False}
    )
    assert again.summary.to_pylist() == summary
    command = shlex.split(
        re.search("<pre>(.*)</pre>", (folder / "report.html").read_text("utf-8"))[1]
    )
    printed = shardrank(*command[1:], "--json", "--runtime=threads", cwd=tmp_path).stdout
    assert json.loads(printed)["summary"] == summary
