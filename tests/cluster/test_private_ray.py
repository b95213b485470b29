"""What a private Ray promises. Each case has a process of its own, and so a Ray of its own."""

import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import uuid
from contextlib import suppress

import psutil
import pytest

from shardrank.cluster import Index
from support import COMMAND, ROOT
from support.network import wait_for
from support.workload import write_corpus

PRELUDE = """
import gc, os, signal, sys, threading, time
import psutil, ray
from shardrank.cluster import Index
from support.workload import QUERIES, answers, comparable, documents

def children():
    return [p for p in psutil.Process().children(True) if p.status() != "zombie"]
"""


@pytest.fixture
def start(tmp_path):
    """Starts commands, and expects no process that descends from them to remain."""
    mark = uuid.uuid4().hex
    env = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
    env |= {"PYTHONPATH": str(ROOT / "tests"), "TEST_MARK": mark, "SPT_NOENV": "1"}

    def remaining():
        found = psutil.process_iter(["environ", "cmdline"])
        return [p for p in found if (p.info["environ"] or {}).get("TEST_MARK") == mark]

    def start(*command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True, **pipes)

    start.remaining = remaining
    try:
        yield start
        wait_for(lambda: not remaining(), seconds=20)
    finally:
        for process in remaining():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def run(start, script, before=()):
    process = start(*before, sys.executable, "-c", PRELUDE + textwrap.dedent(script))
    assert (*process.communicate(timeout=400), process.returncode) == ("", "", 0)


def test_it_is_quiet_leaves_the_process_as_it_was_and_stops_with_the_last_index(start):
    script = """
        def state():
            return dict(os.environ), [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)]

        before = state()
        first = Index.build("index", documents(200), shards=2, quiet=True)
        second = Index.open("index", quiet=True)
        expected = answers(Index.open("index", runtime="threads"))
        assert answers(first) == answers(second) == expected
        assert state() == before, set(state()[0].items()) ^ set(before[0].items())
        first.close()
        assert answers(second) == expected
        del second
        gc.collect()
        assert not ray.is_initialized() and state() == before
        assert not psutil.wait_procs(children(), timeout=20)[1]
    """
    run(start, script)


def test_options_may_be_numpy_values(start):
    script = """
        import numpy as np
        with Index.build("index", documents(200), shards=np.int64(2), quiet=np.True_) as index:
            plain = dict(model="bm25l", syntax=True, rm3=True, fb_docs=3, min_should_match=1)
            expected = index.search_batch(QUERIES, **plain)
            given = {name: np.array(value)[()] for name, value in plain.items()}
            assert len(expected) and index.search_batch(QUERIES, **given) == expected
            index.reshard(np.int64(3))
            assert index.search_batch(QUERIES, **plain | {"syntax": 1}) == expected
    """
    run(start, script)


def test_calls_take_a_private_socket_and_errors_still_come_through(start):
    script = """
        import pytest
        from concurrent.futures import ThreadPoolExecutor
        from unittest import mock
        from shardrank.cluster import InputError
        from shardrank.cluster.ray_runtime import runtime, session

        with Index.build("index", documents(2000), shards=2, quiet=True) as index:
            expected = answers(threads := Index.open("index", runtime="threads"))
            assert answers(index) == expected
            folder = session.private_folder()
            assert folder.stat().st_mode & 0o077 == 0
            assert sum(path.is_socket() for path in folder.iterdir()) == 2
            with mock.patch.object(runtime, "Call", None), ThreadPoolExecutor(12) as pool:
                assert list(pool.map(answers, [index] * 12)) == [expected] * 12
                large = QUERIES * 20  # Its answers are far larger than a socket's buffer.
                assert index.search_batch(large).equals(threads.search_batch(large))
            for by_socket in False, True:
                index._connection.runtime._is_private = by_socket
                with pytest.raises(InputError, match="^bmw"):
                    index.search("+w1 w2", syntax=True, algorithm="bmw")
            assert answers(index) == expected
        assert not folder.exists()
    """
    run(start, script)


@pytest.mark.slow
def test_a_forked_process_is_refused_and_leaves_its_parent_alone(start):
    script = """
        import pytest, warnings
        from shardrank.cluster import ShardrankError

        warnings.simplefilter("ignore", DeprecationWarning)
        with Index.build("index", documents(200), shards=2, quiet=True) as index:
            expected, actors = answers(index), index.status()
            if not (child := os.fork()):
                for ask in index.search, Index.open("index").search, lambda q: index.search_batch([q]):
                    with pytest.raises(ShardrankError, match="forked"):
                        ask("w1")
                assert answers(Index.open("index", runtime="threads")) == expected
                index.close()
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
            assert answers(index) == expected and index.status() == actors
    """
    run(start, script)


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 2])
def test_an_actor_that_dies_or_freezes_with_a_call_on_its_socket(start, copies):
    script = f"""
        from shardrank.cluster.ray_runtime import replica
        from support.network import wait_for

        replica.LOST_SECONDS = 4
        with Index.build("index", documents(500), shards=2, replicas={copies}, quiet=True) as index:
            expected = answers(index)
            for dies in True, False:
                wait_for(lambda: {{r.health for r in index.status()}} == {{"ready"}})
                assert answers(index) == answers(index) == expected
                victim = psutil.Process(index.status()[0].pid)
                victim.suspend()
                if dies:
                    threading.Timer(0.1, victim.kill).start()
                assert answers(index) == answers(index) == expected
                wait_for(lambda: victim.pid not in [r.pid for r in index.status()])
    """
    run(start, script)


@pytest.mark.slow
def test_it_uses_loopback_only(start, tmp_path):
    if not all(map(shutil.which, ["unshare", "strace", "ip"])):
        pytest.skip("needs unshare, strace and ip")
    if subprocess.run(["unshare", "-n", "true"]).returncode:
        pytest.skip("cannot make a network namespace")
    script = """
        with Index.build("index", documents(200), shards=2, quiet=True) as index:
            answers(index)
            listening = {c.laddr.ip for c in psutil.net_connections() if c.status == "LISTEN"}
        assert listening and listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}, listening
    """
    isolated = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    traced = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", "trace", "-e", "connect,sendto"]
    run(start, script, before=[*isolated, *traced])
    trace = (tmp_path / "trace").read_text()
    reached = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace))
    assert reached and reached <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


@pytest.mark.slow
def test_sixteen_shards_on_two_cores_and_a_second_start(start):
    script = """
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        with Index.build("index", documents(500), shards=16, quiet=True) as index:
            expected = answers(Index.open("index", runtime="threads"))
            assert answers(index) == expected
            assert len({replica.pid for replica in index.status()}) == 16
            index.reshard(2)
        with Index.open("index", quiet=True) as index:
            assert answers(index) == expected
    """
    run(start, script)


@pytest.mark.slow
def test_an_interrupt_or_a_lost_shard_leaves_the_index_usable(start):
    script = """
        def endless(make):
            threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
            yield from map(make, range(10**9))

        with Index.build("index", documents(2000), shards=2, quiet=True) as index:
            expected = answers(index)
            for work in (
                lambda: index.search_batch(endless(lambda n: QUERIES[n % 20]), k=10),
                lambda: index.add(endless(lambda n: {"id": n, "text": "new"})),
            ):
                try:
                    work()
                except KeyboardInterrupt:
                    assert answers(index) == expected

            runtime, victims = index._connection.runtime, [index.status()[1].pid]
            ask = runtime.ask

            def ask_and_kill(shards, requests):  # The first round is the pre-pass.
                replies = ask(shards, requests)
                if victims:
                    os.kill(victims.pop(), signal.SIGKILL)
                    Index.open("index", runtime="threads").delete([f"d{n}" for n in range(900)])
                return replies

            runtime.ask = ask_and_kill
            assert list(map(comparable, index.search_many(QUERIES, k=20))) == expected[1]
            assert not victims and len(index) == 1100
    """
    run(start, script)


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, output) == (130, ""), errors
    assert errors.endswith("Interrupted.\n") and "Traceback" not in errors


@pytest.mark.slow
@pytest.mark.parametrize("when", ["gcs_server", "ray::_run"])
def test_ctrl_c_ends_a_build(start, tmp_path, when):
    write_corpus(tmp_path / "corpus.jsonl", 60_000)
    process = start(*COMMAND, "index", "index", "corpus.jsonl", "--memory=16MB")
    wait_for(lambda: any(when in " ".join(p.info["cmdline"] or ()) for p in start.remaining()))
    press_ctrl_c(process)
    assert not list(tmp_path.glob("index/commits/*"))


@pytest.mark.slow
def test_ctrl_c_ends_a_batch(start, tmp_path):
    corpus = write_corpus(tmp_path / "corpus.jsonl", 30_000)
    Index.build(tmp_path / "index", corpus, shards=2, runtime="threads", quiet=True).close()
    process = start(*COMMAND, "run", "index", "corpus.jsonl", "-o", "run.trec")
    wait_for(lambda: any(path.stat().st_size for path in tmp_path.glob("run.trec.partial")))
    press_ctrl_c(process)
    left = {path.name for path in tmp_path.glob("run.trec*")} - {"run.trec.progress.draft"}
    assert left in (set(), {"run.trec.partial", "run.trec.progress"})  # Nothing, or a checkpoint.


@pytest.mark.slow
def test_it_does_not_outlive_a_killed_driver(start):
    script = "index = Index.build('index', documents(9)); answers(index); os.kill(os.getpid(), 9)"
    assert start(sys.executable, "-c", PRELUDE + script).wait(timeout=200) == -9
    wait_for(lambda: not start.remaining())  # Ray's agents take a minute to notice.
