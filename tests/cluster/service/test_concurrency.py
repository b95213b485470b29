import itertools
import os
import random
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from shardrank.cluster import Index
from shardrank.cluster.service import front, gathering, searches
from support import folder_of, ranking
from support.service import DOCUMENTS, metric, refusal, serving, until

IN_FLIGHT = "shardrank_requests_in_flight"


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as pool:
        yield pool


@pytest.fixture
def held(monkeypatch):
    @contextmanager
    def held(owner, name):
        """The first call to a function waits until the block ends. Yields all the calls."""
        release, calls, real = threading.Event(), [], getattr(owner, name)

        def slowly(*arguments, **options):
            calls.append(arguments)
            if len(calls) == 1:
                release.wait()
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, slowly)
        try:
            yield calls
        finally:
            release.set()

    return held


def send_in_turn(client, pool, requests):
    """Each is in flight before the next is sent."""
    sent = []
    for path, body in requests:
        sent.append(pool.submit(client.post, path, json=body))
        until(lambda: metric(client, IN_FLIGHT) == len(sent))
    return sent


def half_sent(client, body):
    """A search of which the server has all but the last byte."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port))
    head = "POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[:-1])
    return connection


def test_searches_share_a_round_and_not_their_faults(client, index, pool, monkeypatch, held):
    monkeypatch.setattr(gathering, "_PATIENCE_SECONDS", 600)  # A lone request must still not wait.
    queries = ["first", "tidal", "power", "(unclosed", "coal", "wind"]
    with held(searches, "search_many") as calls:
        requests = [("/search", {"q": query, "syntax": True}) for query in queries]
        sent = send_in_turn(client, pool, requests)
    responses = [future.result() for future in sent]
    assert [list(call[1]) for call in calls[:2]] == [queries[:1], queries[1:]]
    for query, response in zip(queries, responses, strict=True):
        if query == "(unclosed":
            assert refusal(response) == (400, "q")
        else:
            hits = response.json()["hits"]
            assert [(hit["id"], hit["score"]) for hit in hits] == ranking(index.search(query))


def test_searches_for_different_k_share_a_round(client, index, pool, monkeypatch, held):
    monkeypatch.setattr(gathering, "_PATIENCE_SECONDS", 600)
    depths = [1, 2, 20, 5]
    with held(searches, "search_many") as calls:
        sent = send_in_turn(client, pool, [("/search", {"q": "power", "k": k}) for k in depths])
    for k, future in zip(depths, sent, strict=True):
        hits = future.result().json()["hits"]
        assert [(hit["id"], hit["score"]) for hit in hits] == ranking(index.search("power", k))
    assert [len(call[1]) for call in calls] == [1, 3]


@pytest.mark.parametrize(
    ("runtime", "options"),
    [
        ("ray", {}),
        ("threads", {"syntax": True}),
        ("threads", {"rm3": True}),
        ("threads", {"group_by": "n"}),
        ("threads", {"weights": "text=2"}),
    ],
    ids=str,
)
def test_searches_keep_their_own_filters_in_one_round(
    build, start, pool, monkeypatch, held, runtime, options
):
    monkeypatch.setattr(gathering, "_PATIENCE_SECONDS", 600)
    rng, words = random.Random(3), [f"w{n}" for n in range(40)]
    documents = [
        {"id": n, "text": " ".join(rng.choices(words, k=rng.randint(1, 6))), "n": n % 7}
        for n in range(400)
    ]
    index = build(documents[:300], shards=3, filter_fields="n", runtime=runtime)
    index.add(documents[250:])
    filters = ["n:1", "n:2", "n:>3", "n:9", "", None]
    cases = [
        {"q": "+{} {}".format(*rng.sample(words, 2)), "k": rng.choice([2, 30]), "filter": text}
        for text in [*rng.choices(filters, k=11), "other:1"]
    ]
    with held(searches, "search_many") as calls:
        *sent, bad = send_in_turn(start(index), pool, [("/search", c | options) for c in cases])
    assert refusal(bad.result()) == (400, "filter")
    assert len(calls[1][1]) == len(cases) - 1
    for case, future in zip(cases, sent, strict=False):
        expected = index.search(case["q"], case["k"], filter=case["filter"], **options)
        assert [(hit["id"], hit["score"]) for hit in future.result().json()["hits"]] == ranking(
            expected
        )


def test_concurrent_gets_keep_their_own_documents(client, index, pool):
    def check(ids):
        found = client.get("/documents", params={"id": ids}).json()
        expected = [{"id": name, "fields": index.get(name)} for name in ids if name != "absent"]
        return found["documents"] == expected

    assert all(
        pool.map(check, map(list, itertools.permutations(["7", "coal", "absent", "007"], 3)))
    )


def test_a_query_that_meets_a_bug_fails_alone():
    first, second, third = gathering.isolated(lambda _, xs: [1 / x for x in xs], None, [1, 0, 2])
    assert (first, type(second), third) == (1, ZeroDivisionError, 0.5)


def test_concurrent_searches_keep_their_own_options(client, index, pool):
    cases = list(itertools.product(["tidal power", "coal"], [1, 5], [0, 1], ["global", "local"]))

    def check(case):
        query, k, b, stats = case
        hits = client.get("/search", params={"q": query, "k": k, "b": b, "stats": stats}).json()
        expected = ranking(index.search(query, k, b=b, stats=stats))
        return [(hit["id"], hit["score"]) for hit in hits["hits"]] == expected

    assert all(pool.map(check, cases * 8))


def test_a_slow_search_does_not_hold_up_the_next(client, index, pool, held):
    with held(searches, "search_many") as calls:
        slow = pool.submit(client.get, "/search?q=tidal")
        until(lambda: calls)
        assert client.get("/search?q=coal").json()["hits"][0]["id"] == "coal"
        assert not slow.done()
    assert slow.result().status_code == 200


def add(*documents):
    return "/documents", {"documents": documents}


def test_writes_share_a_commit_in_their_order(client, index, pool, held):
    requests = [
        add({"id": "first", "text": "x"}),
        add({"id": "kept", "text": "old"}, {"id": "gone", "text": "x"}),
        ("/documents/delete", {"ids": ["gone", "kept"]}),
        add({"_id": "kept", "text": "new"}),
    ]
    with held(index, "writer"):
        sent = send_in_turn(client, pool, requests)
        assert not any(future.done() for future in sent)
    assert [future.result().json()["commit"] for future in sent] == [2, 3, 3, 3]
    assert index.get(["kept", "gone"]) == [{"_id": "kept", "text": "new"}, None]


def test_a_bad_write_fails_whole_and_alone(client, index, pool, held):
    requests = [
        add({"id": "a", "text": "x"}),
        add({"id": "b", "text": "enough text to hide a neighbour's misnamed field"}),
        add({"id": "c", "text": "x"}, {"id": "d", "text": {"not": "text"}}),
        add({"id": "e", "text": "x"}),
        add({"id": "f", "text": "x"}),
        add({"id": "g", "txet": "x"}),
    ]
    with held(index, "writer"):
        sent = send_in_turn(client, pool, requests)
    assert [future.result().status_code for future in sent] == [200, 200, 400, 200, 200, 400]
    assert "record 2" in sent[2].result().json()["error"]
    assert [name for name in "abcdefg" if index.get(name)] == list("abef")


def test_overload_is_refused_without_waiting(start, index, pool, held):
    client = start(index, max_requests=2, writable=True)
    with held(index, "writer"):
        sent = send_in_turn(client, pool, [add({"id": name, "text": "x"}) for name in "ab"])
        refused = client.get("/search?q=tidal")
        assert refusal(refused) == (429, None)
        assert refused.headers["retry-after"] == "1"
        assert client.get("/health").status_code == client.get("/ready").status_code == 200
    assert [future.result().status_code for future in sent] == [200, 200]
    assert client.get("/search?q=tidal").status_code == 200


def test_unfinished_bodies_give_their_places_back(client, monkeypatch):
    with half_sent(client, b'{"q": "tidal"}'):
        until(lambda: metric(client, IN_FLIGHT) == 1)
    until(lambda: metric(client, IN_FLIGHT) == 0)
    for limit, value, status in ("BODY_SECONDS", 0.05, b"408"), ("MAX_HELD_BYTES", 5, b"429"):
        with monkeypatch.context() as patch:
            patch.setattr(front, limit, value)
            with half_sent(client, b'{"q": "tidal"}') as connection:
                assert connection.recv(100).split()[1] == status


@pytest.mark.parametrize("runtime", ["threads", pytest.param("ray", marks=pytest.mark.slow)])
def test_sigterm_finishes_the_requests_in_flight(index, runtime):
    with serving(folder_of(index), "--runtime", runtime) as (process, client):
        with half_sent(client, b'{"q": "coal"}') as connection:
            until(lambda: metric(client, IN_FLIGHT) == 1)
            process.terminate()

            def has_stopped_listening():
                with socket.socket() as probe:
                    return probe.connect_ex((client.base_url.host, client.base_url.port))

            until(has_stopped_listening)
            connection.sendall(b"}")
            answer = connection.makefile("rb").read()
        assert answer.startswith(b"HTTP/1.1 200")
        assert b'"id":"coal"' in answer
        assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize("runtime", ["threads", pytest.param("ray", marks=pytest.mark.slow)])
def test_killing_the_server_loses_no_acknowledged_write(index, pool, runtime):
    acknowledged, numbers = [], itertools.count()

    def write(client):
        for number in numbers:
            pair = [{"id": f"{number}{half}", "text": "kelp"} for half in "ab"]
            try:
                client.post("/documents", json={"documents": pair}).raise_for_status()
            except httpx.TransportError:
                return
            acknowledged.append(number)

    with serving(folder_of(index), "--writable", "--runtime", runtime) as (process, client):
        writers = [pool.submit(write, client) for _ in range(8)]
        try:
            until(lambda: len(acknowledged) >= 60, 120)
        finally:
            process.kill()
        for writer in writers:
            writer.result()
    with Index.open(folder_of(index), runtime="threads") as reopened:
        reopened.check()
        found = {hit.id for hit in reopened.search("kelp", 10_000)}
    whole = {doc_id[:-1] for doc_id in found}
    assert whole >= set(map(str, acknowledged))
    assert len(found) == 2 * len(whole)


@pytest.mark.slow
def test_killing_an_actor_under_load_fails_no_request(build, pool):
    index, answered, stop = build(DOCUMENTS, shards=2), [], threading.Event()
    with serving(folder_of(index), "--replicas=2") as (_, client):
        expected = client.get("/search?q=tidal+power").json()

        def load():
            while not stop.is_set():
                answered.append(client.get("/search?q=tidal+power").json() == expected)

        def ready():
            replicas = client.get("/status").json()["replicas"]
            return {r["pid"]: r["shard"] for r in replicas if r["health"] == "ready"}

        loads = [pool.submit(load) for _ in range(12)]
        try:
            for shard in 0, 1:
                victim = next(pid for pid, owner in ready().items() if owner == shard)
                goal = len(answered) + 300
                until(lambda goal=goal: len(answered) > goal - 200)
                os.kill(victim, signal.SIGKILL)
                until(lambda goal=goal: len(answered) > goal)
                until(lambda victim=victim: len(ready().keys() - {victim}) == 4)
        finally:
            stop.set()
        for future in loads:
            future.result()
    assert all(answered)
    assert len(expected["hits"]) == len(DOCUMENTS)
