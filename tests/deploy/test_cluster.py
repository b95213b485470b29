"""A head and two workers, started by deploy/start-node on machines of their own, around S3.

`make test-deploy ARGS=-s` shows the pauses.
"""

import json
import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

from shardrank.shard.kernels.jit import cache_folder
from support import COMMAND, DATA, ROOT, needs_data, shardrank
from support.network import tool, wait_for

pytestmark = [pytest.mark.slow, needs_data]
INDEX, SCIFACT = "s3://data/scifact", DATA / "scifact"
CUT_OFF = """table inet cut {
    chain input { type filter hook input priority 0; iifname "eth0" drop; }
    chain output { type filter hook output priority 0; oifname "eth0" drop; }
}"""


class Cluster:
    def __init__(self, network, s3, folder):
        self.network, self.folder, self.own = network, folder, folder / "own"
        self.own.mkdir()
        self._env = s3 | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.own),
            "NUMBA_CACHE_DIR": str(cache_folder().parents[1]),
            "RAY_AUTH_TOKEN_PATH": str(folder / "token"),
            "RAY_TMPDIR": "/run",
            "SHARDRANK_SHARED": str(DATA.parent),
            "PYTHONPATH": str(ROOT / "tests"),
        }
        self.head = self._start("head", "--num-cpus=0")
        self.workers = [self.start_worker(), self.start_worker()]

    def start_worker(self):
        return self._start("worker", self.head.address, "--num-cpus=1")

    def shardrank(self, *arguments, **options):
        return self.head.run(
            *COMMAND, *arguments, "--address", f"{self.head.address}:6379", **options
        )

    def _start(self, role, *options):
        """Each machine has its own home, and so its own cache, and its own folder for Ray."""
        machine, script = self.network.add_machine(), ROOT / "deploy/start-node"
        machine.env = self._env
        for folder in self.own, "/run":
            machine.run("mount", "-t", "tmpfs", "tmpfs", folder)
        log = self.folder / f"{machine.address}.log"
        with log.open("w") as file:
            command = script, role, machine.address, *options, "--object-store-memory=100000000"
            node = machine.start(*command, stdout=file, stderr=file, env={"PYTHONUNBUFFERED": "1"})
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return machine


@pytest.fixture(scope="module")
def cluster(network, s3, tmp_path_factory):
    cluster = Cluster(network, s3, tmp_path_factory.mktemp("cluster"))
    upload = "import sys, pathlib; from shardrank.cluster.storage.objects import Objects; "
    upload += "Objects().upload('s3://data/corpus.jsonl', pathlib.Path(sys.argv[1]))"
    cluster.head.run(sys.executable, "-c", upload, SCIFACT / "corpus.jsonl")
    built = cluster.shardrank("index", INDEX, "s3://data/corpus.jsonl", "--shards=2")
    assert "2 node(s)" in built.stderr
    return cluster


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "index"
    shardrank("index", path, SCIFACT / "corpus.jsonl", "--runtime=threads", "--shards=1")
    return path


def test_the_run_equals_that_of_one_process(cluster, reference, tmp_path):
    queries, runs = SCIFACT / "queries.jsonl", [tmp_path / "one.jsonl", tmp_path / "many.jsonl"]
    shardrank("run", reference, queries, "-o", runs[0], "--runtime=threads")
    cluster.shardrank("run", INDEX, queries, "-o", runs[1], "--cache-dir", cluster.own / "served")
    assert runs[0].stat().st_size > 1e6 and runs[0].read_bytes() == runs[1].read_bytes()
    listing = "find", cluster.own / "served", "-name", "*.copy"
    first, second = (worker.run(*listing).stdout.split() for worker in cluster.workers)
    assert len(first) == len(second) == 1 and first != second


def test_a_path_that_a_node_cannot_see_is_named(cluster, reference):
    cluster.head.run("cp", "-r", reference, SCIFACT / "corpus.jsonl", cluster.own)
    for arguments in (
        ["search", cluster.own / "index", "cell"],
        ["index", cluster.own / "new", SCIFACT / "corpus.jsonl"],
        ["index", "s3://data/new", cluster.own / "corpus.jsonl"],
    ):
        error = cluster.shardrank(*arguments, check=False).stderr.splitlines()[-1]
        assert "node 10.77.0." in error and str(cluster.own) in error and "mount it" in error


def test_a_private_start_points_to_the_cluster(cluster, reference):
    done = cluster.head.run(*COMMAND, "search", reference, "cell", "--runtime=ray")
    assert "--address auto" in done.stderr


@pytest.mark.skipif(not find_spec("aiohttp_cors"), reason="needs ray[default]")
def test_a_submitted_job_uses_the_cluster(cluster):
    script = f"""from shardrank.cluster import Index
with Index.open("{INDEX}") as index:
    print("found", len(index.search("cell")), "on", len({{r.node for r in index.status()}}))"""
    submit = "ray", "job", "submit", "--address=http://127.0.0.1:8265", "--"
    done = cluster.head.run(*submit, sys.executable, "-c", script, env={"RAY_AUTH_MODE": "token"})
    assert "found 10 on 2" in done.stdout


FAULTS = {
    "kill": lambda machine: machine.signal_all(signal.SIGKILL),
    "freeze": lambda machine: machine.signal_all(signal.SIGSTOP),
    "cut off": lambda machine: machine.run(tool("nft"), CUT_OFF),
}


def test_no_answer_is_wrong_or_fails_when_a_node_is_lost(cluster, reference):
    script, pipe = Path(__file__).with_name("query_stream.py"), subprocess.PIPE
    stream = cluster.head.start(sys.executable, script, INDEX, reference, stdin=pipe, stdout=pipe)
    reports = []

    def ready_on(*machines):
        time.sleep(1)
        print(file=stream.stdin, flush=True)
        line = stream.stdout.readline()
        assert line, "an answer was wrong or failed"
        reports.append(json.loads(line))
        found = [(r["shard"], r["node"].split("/")[0], r["health"]) for r in reports[-1]["status"]]
        return sorted(found) == sorted((n, m.address, "ready") for n in (0, 1) for m in machines)

    for name, strike in FAULTS.items():
        victim, survivor = cluster.workers
        wait_for(lambda: ready_on(*cluster.workers))
        ready_on()
        reports.clear()
        strike(victim)
        time.sleep(5)
        wait_for(lambda survivor=survivor: ready_on(survivor, survivor))
        answered, pause = sum(r["answered"] for r in reports), max(r["pause"] for r in reports)
        print(f"{name}: {answered} right answers, the slowest in {pause:.2f} s")
        victim.signal_all(signal.SIGKILL)
        cluster.workers = [survivor, cluster.start_worker()]
    stream.stdin.close()
    assert stream.wait(timeout=60) == 0
