import json
import sys

import pytest

from shardrank.cluster import InputError, ShardrankError
from shardrank.cluster.service.server import serve
from support import folder_of, shardrank
from support.service import DOCUMENTS, TOKEN, refusal

NEW = {"documents": [{"id": "new", "text": "kelp"}]}


def test_it_is_read_only_and_on_loopback_by_default(start, index):
    client = start(index)
    assert client.base_url.host == "127.0.0.1"
    assert client.post("/documents", json=NEW).status_code == 403
    assert client.post("/documents/delete", json={"ids": ["7"]}).status_code == 403
    assert "--writable" in client.delete("/documents/7").json()["error"]
    assert index.stats().commit == 1


def test_foreign_pages_are_refused(client, index):
    port = client.base_url.port
    for name, value in [
        ("Host", f"rebound.example:{port}"),
        ("Host", "localhost.example"),
        ("Host", "127.0.0.1.example"),
        ("Origin", "https://foreign.example"),
        ("Origin", f"http://127.0.0.1:{port + 1}"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ]:
        assert refusal(client.get("/search?q=tidal", headers={name: value})) == (403, name)
        assert refusal(client.post("/documents", json=NEW, headers={name: value})) == (403, name)
    assert index.stats().commit == 1
    for host in f"localhost:{port}", "[::1]:1234", "127.0.0.1":
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert client.get("/search?q=tidal", headers=own).status_code == 200
    linked = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert "frame-ancestors 'none'" in linked.headers["content-security-policy"]


def test_a_token_guards_all_but_the_page_and_the_probes(start, index, tmp_path):
    (file := tmp_path / "token").write_text(f"{TOKEN}\n")
    client = start(index, token_file=str(file), writable=True)
    right = {"Authorization": f"Bearer {TOKEN}"}
    paths = client.get("/openapi.json", headers=right).json()["paths"]
    for path, methods in paths.items():
        for method in methods:
            for wrong in {}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": TOKEN}:
                status = client.request(method, path, headers=wrong).status_code
                assert status == (200 if path in ("/health", "/ready") else 401), path
    assert client.get("/").status_code == 200
    named = right | {"Host": "search.example"}
    assert client.post("/documents", json=NEW, headers=named).status_code == 200
    assert client.get("/stats", headers=named | {"Origin": "http://x.example"}).status_code == 403


def test_no_request_can_name_a_file(client, index, tmp_path):
    (records := tmp_path / "private.jsonl").write_text(json.dumps(NEW["documents"][0]))
    (names := tmp_path / "ids.txt").write_text("007\n")
    for documents in str(records), [str(records)]:
        response = client.post("/documents", json={"documents": documents})
        assert refusal(response) == (400, "documents")
    assert refusal(client.post("/search/batch", json={"queries": str(records)})) == (400, "queries")
    assert client.post("/documents/delete", json={"ids": [str(names)]}).status_code == 200
    (rules := tmp_path / "synonyms.txt").write_text("kelp, coal\n")
    assert not client.post("/search", json={"q": "kelp", "synonyms": str(rules)}).json().get("hits")
    assert client.get("/%2e%2e/options.py").status_code == 404
    assert len(index) == len(DOCUMENTS)


def test_it_does_not_start_unsafely(index, monkeypatch):
    with pytest.raises(InputError, match="needs an API token"):
        serve(index, wait=False, host="0.0.0.0", port=0)
    for weak in "", "short":
        monkeypatch.setenv("SHARDRANK_API_TOKEN", weak)
        with pytest.raises(InputError, match="SHARDRANK_API_TOKEN must be 16"):
            serve(index, wait=False, port=0)


def test_a_taken_port_is_one_line(client, index):
    done = shardrank("serve", folder_of(index), "--port", client.base_url.port, check=False)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "--port" in done.stderr


def test_a_missing_extra_says_how_to_install_it(index, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(ShardrankError, match=r"pip install '.\[serve\]'"):
        serve(index, wait=False, port=0)
