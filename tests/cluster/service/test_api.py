import dataclasses
import json
import math
import socket
from urllib.parse import quote

import msgspec
import pytest

from shardrank.cluster import Index
from shardrank.shard.scoring.options import Scoring
from support import folder_of, shardrank
from support.service import DOCUMENTS, metric, refusal

TOO_MANY_TERMS = " ".join(f"w{n}" for n in range(5000))


def plain(value):
    return json.loads(json.dumps(value, default=vars))


def ids(response):
    return [hit["id"] for hit in response.json()["hits"]]


def test_search_gives_what_the_command_prints(client, index):
    flags = ["-k", 3, "--stats", "local", "--k1", 2, "--b", 0.3, "--show", "title", "--json"]
    printed = json.loads(shardrank("search", folder_of(index), "tidal power", *flags).stdout)
    given = {"q": "tidal power", "k": 3, "stats": "local", "k1": 2, "b": 0.3, "show": "title"}
    assert len(printed["hits"]) == 3
    assert client.get("/search", params=given).json() == printed
    assert client.post("/search", json=given | {"show": ["title"]}).json() == printed
    packed = client.get("/search", params=given, headers={"Accept": "application/msgpack"})
    assert packed.headers["content-type"] == "application/msgpack"
    assert msgspec.msgpack.decode(packed.content) == printed
    everything = client.post("/search", json={"query": "tidal"}).json()
    assert everything == {"hits": plain(index.search("tidal"))}
    assert client.get("/search?q=tidal&show=").json()["hits"][0]["fields"] == {}
    assert client.get("/search?q=").json() == {"hits": []}


def test_every_scoring_option_is_described_and_taken(client):
    paths, defaults = client.get("/openapi.json").json()["paths"], dataclasses.asdict(Scoring())
    for path in "/search", "/explain":
        assert defaults.keys() <= {entry["name"] for entry in paths[path]["get"]["parameters"]}
    usual = client.get("/search?q=tidal").json()
    assert client.post("/search", json={"q": "tidal", **defaults}).json() == usual
    given = {name: value for name, value in defaults.items() if value is not None}
    assert client.get("/search", params={"q": "tidal", **given}).json() == usual


def test_the_query_language_paging_and_grouping_pass_through(client, index):
    for options in [
        {"syntax": True, "weights": "title=3", "model": "bm25plus", "delta": 0.5},
        {"rm3": True, "fb_docs": 2},
        {"synonyms": "tidal, coal", "group_by": "title"},
    ]:
        expected = {"hits": plain(index.search("+tidal power", **options))}
        assert client.get("/search", params={"q": "+tidal power", **options}).json() == expected
    hits = client.get("/search?q=tidal+power").json()["hits"]
    after = f"{hits[2]['score']},{hits[2]['id']}"
    rest = client.get("/search", params={"q": "tidal power", "search_after": after})
    assert ids(rest) == [hit["id"] for hit in hits[3:]]
    assert client.get("/search?q=tidal&profile=true").json().keys() == {"hits", "profile"}


def test_batch_explain_statistics_and_status_match_the_index(client, index):
    texts = ["tidal", "", "power"]
    expected = plain(index.search_many(texts, 2, b=0.1))
    for queries, names in (texts, "012"), (dict(zip("xyz", texts, strict=True)), "xyz"):
        results = client.post("/search/batch", json={"queries": queries, "k": 2, "b": 0.1}).json()
        assert results["results"] == [
            {"query_id": name, "hits": hits} for name, hits in zip(names, expected, strict=True)
        ]
    given = {"q": "tidal power", "id": "007", "stats": "local"}
    explanation = plain(index.explain("tidal power", "007", stats="local"))
    assert client.get("/explain", params=given).json() == explanation
    assert client.post("/explain", json=given).json() == explanation
    assert client.get("/stats?terms=tidal&terms=power").json() == plain(index.stats("tidal power"))
    assert client.get("/status").json() == {"writable": True, "replicas": plain(index.status())}
    assert client.get("/health").status_code == client.get("/ready").status_code == 200
    assert metric(client, "shardrank_documents") == len(DOCUMENTS)
    assert metric(client, 'shardrank_request_seconds_count{route="/explain",status="200"}') == 2


def test_snippets_mark_the_words_that_match(client):
    (hit,) = client.get("/search?q=turbine&snippets=true").json()["hits"]
    assert [piece["text"] for piece in hit["snippets"]["text"] if piece["match"]] == ["turbines"]
    assert "".join(piece["text"] for piece in hit["snippets"]["title"]) == "Tidal barrages"


@pytest.mark.parametrize(
    ("analyzer", "text", "options", "marked"),
    [
        (
            "english",
            "很长的文字。" * 90 + "北京大学在这里。" * 2,
            {"q": "北京大学"},
            "北京大学" * 2,
        ),
        ("english", "filler words " * 9000 + "a needle", {"q": "needles"}, "needle"),
        ("english", "tide " + "filler " * 99 + "tide pool", {"q": "tide pool"}, "tidepool"),
        ("english", "see kernel/sched/core, (Café).", {"q": "sched cafe"}, "schedCafé"),
        ("english", "coffee with milk", {"q": "latte", "synonyms": "latte, milk"}, "milk"),
        ("english", "text of a wind farm", {"q": "text:wind title:farm", "syntax": True}, "wind"),
        ("english", "wind farm", {"q": 'wind -"farm wind"', "syntax": True}, "wind"),
        ("code", "call getUserById(7)", {"q": "user"}, "getUserById"),
        ("whitespace", "a, b a", {"q": "a,"}, "a,"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_snippet_shows_what_matched(build, start, analyzer, text, options, marked):
    client = start(build([{"id": "x", "title": "T", "text": text}], analyzer=analyzer))
    given = {"snippets": True, "show": "title", **options}
    (hit,) = client.get("/search", params=given).json()["hits"]
    pieces = hit["snippets"]["text"]
    assert "".join(piece["text"] for piece in pieces if piece["match"]) == marked
    shown = "".join(piece["text"] for piece in pieces).strip("… ")
    assert shown in text and min(len(text), 140) <= len(shown) <= 200
    assert hit["fields"] == {"title": "T"}


def test_documents_are_added_fetched_and_deleted(client, index):
    odd = ["a/b?c#d%20", "北京", " coal", "delete"]
    added = client.post("/documents", json={"documents": [{"id": i, "text": "kelp"} for i in odd]})
    assert added.json() == {"commit": index.stats().commit, "accepted": 4}
    assert sorted(ids(client.get("/search?q=kelp"))) == sorted(odd)
    for doc_id in odd:
        path = f"/documents/{quote(doc_id, safe='')}"
        assert client.get(path).json() == {"id": doc_id, "fields": {"id": doc_id, "text": "kelp"}}
        assert client.delete(path).status_code == 200
        assert refusal(client.get(path)) == (404, "id")
    client.delete("/documents/coal%0A")
    assert index.get("coal")
    assert client.post("/documents/delete", json={"ids": [7, "absent"]}).json()["accepted"] == 2
    assert client.get("/documents?id=007&id=7").json() == {
        "documents": [{"id": "007", "fields": DOCUMENTS[0]}],
        "missing": ["7"],
    }
    assert len(index) == len(DOCUMENTS) - 1


def test_commits_of_others_show_up(client, index):
    assert ids(client.get("/search?q=kelp")) == []
    with Index.open(folder_of(index), runtime="threads") as other:
        other.add([{"id": "new", "text": "kelp"}])
    assert ids(client.get("/search?q=kelp")) == ["new"]


def test_errors_name_their_field(client, index):
    for path, expected in {
        "/search": (400, "q"),
        "/search?q=x&k=0": (400, "k"),
        "/search?q=x&k=10001": (400, "k"),
        "/search?q=x&k1=high": (400, "k1"),
        "/search?q=x&k1=nan": (400, "k1"),
        "/search?q=x&k1=1&b=1.4": (400, "b"),
        "/search?q=x&model=k1&k1=1": (400, "model"),
        "/search?q=x&kl=1": (400, "kl"),
        "/search?q=(k&syntax=true&k=1": (400, "q"),
        "/search?q=x&filter=(": (400, "filter"),
        "/search?q=x&synonyms=alone": (400, "synonyms"),
        "/search?q=x&weights=title": (400, "weights"),
        "/search?q=x&search_after=x": (400, "search_after"),
        "/explain?q=x&id=absent": (404, "id"),
        "/explain?q=x&id=7&stats=some": (400, "stats"),
        "/nowhere": (404, None),
    }.items():
        assert refusal(client.get(path)) == expected, path
    deep = json.loads("[" * 400 + "]" * 400)
    for path, body, field in [
        ("/search", {"q": 5}, "q"),
        ("/search", {"q": "\ud800"}, "q"),
        ("/search", {"q": "x", "\ud800": 1}, "body"),
        ("/search", {"q": "x", "k": True}, "k"),
        ("/search", {"q": "x" * 70_000}, "q"),
        ("/search", {"q": TOO_MANY_TERMS}, "q"),
        ("/search", ["x"], "body"),
        ("/search/batch", {"queries": "x"}, "queries"),
        ("/search/batch", {"queries": ["x"] * 1001}, "queries"),
        ("/search/batch", {"queries": ["x"] * 1000, "k": 101}, "k"),
        ("/documents", {"documents": [{"text": "no id"}]}, "documents"),
        ("/documents", {"documents": [{"id": "x", "text": "\ud800"}]}, "documents"),
        ("/documents", {"documents": [{"id": "x", "text": "a", "deep": deep}]}, "documents"),
        ("/documents", {"documents": [{"id": "x", "text": "a"}] * 10_001}, "documents"),
        ("/documents/delete", {"ids": [None]}, "ids"),
        ("/documents/delete", {"ids": ["\ud800"]}, "ids"),
    ]:
        response = client.post(
            path, content=json.dumps(body), headers={"Content-Type": "application/json"}
        )
        assert refusal(response) == (400, field), response.text
    for content in b"{", b"\xff", b"", b"[" * 100_000:
        response = client.post(
            "/search", content=content, headers={"Content-Type": "application/json"}
        )
        assert refusal(response) == (400, "body")
    assert refusal(client.post("/search", data={"q": "x"})) == (415, "Content-Type")
    assert refusal(client.put("/search")) == (405, None)
    batch = client.post("/search/batch", json={"queries": ["x", TOO_MANY_TERMS]})
    assert batch.json()["error"].startswith("queries[1]: ")
    assert index.stats().commit == 1


def test_no_part_of_a_request_goes_unheard(client, index):
    index.add([{"id": "\ufffd", "text": "what a lenient decoder makes of a stray byte"}])
    for method, path, body, field in [
        ("GET", "/search?q=x&filter=a:1&filter=b:2", None, "filter"),
        ("GET", "/explain?q=x&id=7&id=007", None, "id"),
        ("GET", "/search?q=caf%E9", None, "URL"),
        ("GET", "/search?q=x", '{"filter": "a:1"}', "body"),
        ("GET", "/documents/7?show=title", None, "show"),
        ("POST", "/search?filter=a:1", '{"q": "x"}', "filter"),
        ("POST", "/search", '{"q": "x", "b": 0, "b": 1}', "b"),
        ("POST", "/search", '{"q": "x", "query": "y"}', "query"),
        ("POST", "/documents/delete?dry_run=1", '{"ids": ["7"]}', "dry_run"),
        ("DELETE", "/documents/%E9", None, "URL"),
        ("DELETE", "/documents/7", '{"ids": ["007"]}', "body"),
    ]:
        headers = {"Content-Type": "application/json"}
        assert refusal(client.request(method, path, content=body, headers=headers)) == (400, field)
    assert len(index) == len(DOCUMENTS) + 1
    hits = client.get("/search", params={"q": "coal", "show": ["title", "id"]}).json()["hits"]
    assert hits[0]["fields"] == {"id": "coal", "title": "Coal"}
    assert client.get("/health?from=a&from=b").status_code == 200


def test_a_url_as_typed_into_curl_gets_advice(client):
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall("GET /search?q=café HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 400") and "percent-encode" in json.loads(body)["error"]


def test_a_body_takes_options_in_the_forms_of_json(client, index):
    options = {"weights": {"title": 3}, "field_b": {"text": 0.1}, "min_should_match": 1}
    hits = plain(index.search("tidal coal", **options))
    assert hits != plain(index.search("tidal coal"))
    assert client.post("/search", json={"q": "tidal coal", **options}).json() == {"hits": hits}
    batch = client.post("/search/batch", json={"queries": ["tidal coal"], **options}).json()
    assert batch["results"][0]["hits"] == hits
    explained = client.post("/explain", json={"q": "tidal coal", "id": hits[0]["id"], **options})
    assert explained.json()["score"] == hits[0]["score"]


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit_is_refused(client, declared):
    parts = [b" " * (1 << 20)] * 11
    content = b"".join(parts) if declared else iter(parts)
    response = client.post("/search", content=content, headers={"Content-Type": "application/json"})
    assert refusal(response) == (413, "body")
    assert client.get("/search?q=tidal").status_code == 200


def test_a_lean_index_says_what_it_lacks(build, start):
    client = start(build(DOCUMENTS, lean=True))
    assert client.get("/search?q=coal&snippets=true").json()["hits"][0]["snippets"] == {}
    assert refusal(client.get("/search?q=coal&show=title")) == (400, "show")
    assert refusal(client.get("/search?q=coal&show=title&snippets=true")) == (400, "show")
    assert refusal(client.get("/search?q=coal&group_by=title")) == (400, "group_by")
    assert "--lean" in client.get("/documents/coal").json()["error"]


def test_a_number_too_large_for_msgpack_stays_exact_in_json(build, start):
    client = start(build([{"id": "x", "text": "kelp", "count": 10**30}]))
    assert client.get("/documents/x").json()["fields"]["count"] == 10**30
    response = client.get("/search?q=kelp", headers={"Accept": "application/msgpack"})
    assert refusal(response) == (406, "Accept")


def test_a_damaged_index_is_alive_but_not_ready(client, index):
    with Index.open(folder_of(index), runtime="threads") as other:
        before = set(folder_of(index).glob("segments/**/*"))
        other.add([{"id": "new", "text": "kelp"}])
    for path in set(folder_of(index).glob("segments/**/*")) - before:
        if path.is_file():
            path.write_bytes(b"")
    assert refusal(client.get("/search?q=kelp")) == (503, None)
    assert refusal(client.get("/ready")) == (503, None)
    assert client.get("/health").status_code == 200


def test_an_index_that_is_gone_is_no_fault_of_the_request(client, index, tmp_path):
    folder_of(index).rename(tmp_path / "away")
    assert refusal(client.get("/search?q=coal")) == (503, None)
    assert refusal(client.get("/documents/coal")) == (503, None)
    assert refusal(client.post("/documents", json={"documents": DOCUMENTS})) == (503, None)
    assert math.isnan(metric(client, "shardrank_documents"))
    (tmp_path / "away").rename(folder_of(index))
    assert ids(client.get("/search?q=coal")) == ["coal"]


def test_stored_records_that_are_odd_json_arrive_as_valid_json(start, build, tmp_path):
    lines = [
        ' {"id": "a", "text": "odd", "n": NaN} \r',
        '{"id": "b", "text": "odd \\u00e9\\n", "n": 123456789012345678901234567890}',
        '{"id": "c", "text": "odd", "half": "\\ud800"}',
        '{"id": "d", "text": "odd", "n": 1, "n": 2.50}',
    ]
    (path := tmp_path / "odd.jsonl").write_text("\n".join(lines))
    index = build(path)
    client, expected = start(index), plain(index.search("odd"))
    assert len(expected) == 4

    def strictly(response):
        return json.loads(response.content.decode(), parse_constant=pytest.fail)

    assert strictly(client.get("/search?q=odd")) == {"hits": expected}
    batch = strictly(client.post("/search/batch", json={"queries": ["odd"]}))
    assert batch["results"][0]["hits"] == expected


def test_a_reply_without_a_body_is_not_held_back(client):
    assert client.head("/health", timeout=20).content == b""
    assert client.get("/health", headers={"Connection": "close"}).json() == {"status": "ok"}
