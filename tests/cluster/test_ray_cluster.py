"""Placement and failures on several Ray nodes, all on loopback."""

import os
import signal
import socket
import threading
import time
from collections import Counter
from contextlib import chdir, suppress
from functools import partial

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

from shardrank.cluster import Index, ShardLostError, ShardrankError
from shardrank.cluster.ray_runtime import replica, tasks
from shardrank.cluster.ray_runtime.private import keep_ray_private, quiet_init
from shardrank.cluster.ray_runtime.runtime import RayRuntime
from support import shardrank
from support.network import wait_for
from support.workload import answers, write_corpus

pytestmark = pytest.mark.slow
WORKERS = 3


class Nodes:
    """A head without CPUs, and workers with one each."""

    def __init__(self):
        checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": checks}
        self.cluster = Cluster(initialize_head=True, head_node_args=head)
        self.address = self.cluster.address

    def alive(self):
        return {n["NodeID"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")}

    def restore(self):
        workers = self.cluster.worker_nodes
        wait_for(lambda: self.alive() == {node.node_id for node in workers})
        while len(workers) < WORKERS:
            self.cluster.add_node(num_cpus=1, wait=False)
        wait_for(lambda: len(self.alive()) == WORKERS)

    def kill(self, label):
        """The node's workers too, as when a machine goes."""
        (node,) = (
            n for n in self.cluster.worker_nodes if n.node_id.startswith(label.split("/")[-1])
        )
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        raylet.suspend()  # So that it starts no worker that we would miss.
        children = raylet.children(True)
        self.cluster.remove_node(node, allow_graceful=False)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with keep_ray_private():
        nodes = Nodes()
        try:
            with chdir(
                tmp_path_factory.mktemp("driver")
            ):  # Workers would import from the checkout.
                quiet_init(nodes.address)
            yield nodes
        finally:
            ray.shutdown()
            nodes.cluster.shutdown()


@pytest.fixture
def nodes(cluster):
    cluster.restore()
    return cluster


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("input") / "corpus.jsonl", 20_000)


@pytest.fixture(scope="module")
def built(corpus):
    path = corpus.with_name("index")
    with Index.build(path, corpus, shards=2, runtime="threads", quiet=True) as index:
        return path, answers(index)


def settled(index, copies):
    def status():
        found = index.status()
        places = {(r.shard, r.node) for r in found if r.health == "ready"}
        return found if len(found) == len(places) == 2 * copies else None

    return wait_for(status)


def test_copies_spread_over_the_workers_and_share_the_calls(nodes, built):
    with Index.open(built[0], replicas=3) as index:
        status = settled(index, 3)
        assert Counter(r.node[-8:] for r in status) == {node[:8]: 2 for node in nodes.alive()}
        assert {r.commit for r in status} == {1} and sum(r.documents for r in status) == 60_000
        assert answers(index) == built[1]
        replicas = index._connection.runtime._replicas.by_shard
        assert all(replica.last_call for replica in replicas[0])
    wait_for(lambda: not any(psutil.pid_exists(r.pid) for r in status))


def test_a_command_joins_by_address_and_needs_the_token(nodes, built):
    search = partial(shardrank, "search", built[0], "w1", "--json", timeout=200)
    joined = search("--address", nodes.address, env=os.environ | {"RAY_AUTH_MODE": "token"})
    assert joined.stdout == search().stdout
    refused = search(
        "--address", nodes.address, env=os.environ | {"RAY_AUTH_TOKEN": "x"}, check=False
    )
    assert refused.returncode == 1 and "token" in refused.stderr.splitlines()[-1]


def test_an_address_where_nothing_listens_fails_at_once(built):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*closed.getsockname())
        done = shardrank("search", built[0], "w1", "--address", address, check=False, timeout=100)
    assert f"no Ray cluster answers at {address}" in done.stderr


@pytest.mark.parametrize("lost", ["actor", "node"])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_loss_in_each_phase_of_a_search(nodes, built, monkeypatch, lost, copies):
    with Index.open(built[0], replicas=copies) as index:
        runtime, struck, timers = index._connection.runtime, [], []
        for phase in "Gather", "Search", "Fetch":
            nodes.restore()
            settled(index, copies)

            def ask(shards, requests, phase=phase):
                if type(requests[0]).__name__ == phase and phase not in struck:
                    struck.append(phase)
                    victim = min(runtime._replicas.by_shard[0], key=lambda r: r.last_call)
                    os.kill(victim.pid, signal.SIGSTOP)  # So that it dies with the call in hand.
                    if lost == "actor":
                        timers.append(threading.Timer(0.1, os.kill, [victim.pid, signal.SIGKILL]))
                    else:
                        timers.append(threading.Timer(0.1, nodes.kill, [victim.node.label]))
                    timers[-1].start()
                return RayRuntime.ask(runtime, shards, requests)

            monkeypatch.setattr(runtime, "ask", ask)
            monkeypatch.setattr(runtime, "records_worth_a_call", 0)  # So that there is a Fetch.
            assert answers(index) == built[1]
            timers.pop().join()


@pytest.mark.parametrize("copies", [1, 2])
def test_a_frozen_actor_is_passed_over_and_replaced(nodes, built, monkeypatch, copies):
    monkeypatch.setattr(replica, "LOST_SECONDS", 4)
    with Index.open(built[0], replicas=copies) as index:
        victim = psutil.Process(settled(index, copies)[0].pid)
        victim.suspend()
        try:
            for _ in range(copies):
                assert answers(index) == built[1]
            wait_for(lambda: victim.pid not in [r.pid for r in settled(index, copies)])
        finally:
            with suppress(psutil.NoSuchProcess):
                victim.kill()


def test_copies_part_again_when_a_node_joins(nodes, built):
    for node in sorted(nodes.alive())[1:]:
        nodes.kill(node)
    wait_for(lambda: len(nodes.alive()) == 1)
    with Index.open(built[0], replicas=2) as index:
        assert len({r.node for r in index.status()}) == 1
        nodes.restore()
        settled(index, 2)
        assert answers(index) == built[1]


def test_with_no_node_left_the_error_says_so(nodes, built, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "NO_NODE_SECONDS", 1)
    with Index.open(built[0]) as index:
        settled(index, 1)
        for node in nodes.alive():
            nodes.kill(node)
        with pytest.raises(ShardLostError, match=r"shard \d is lost.*no node"):
            index.search("w1")
        with pytest.raises(ShardrankError, match="no node"):
            index._connection.runtime.submit(int, 1).result()
        nodes.restore()
        assert answers(index) == built[1]


@pytest.mark.parametrize("lost", ["worker", "node"])
def test_a_loss_in_each_phase_of_a_build(nodes, built, corpus, tmp_path, monkeypatch, lost):
    """The first task of each phase is lost when it has written its files, before it replies."""
    submit, submitted, log, killers = RayRuntime.submit, Counter(), tmp_path / "log", []

    def logged(task, marker):
        result, node = task(), ray.get_runtime_context().get_node_id()
        with log.open("a") as file:
            file.write(f"{task.func.__name__} {node}\n")
        if marker and not marker.exists():
            marker.write_text(node)
            time.sleep(600 if lost == "node" else 0)
            os._exit(1)
        return result

    def kill_node(marker):
        nodes.kill(wait_for(lambda: marker.exists() and marker.read_text()))

    def submit_and_lose(runtime, task, cores):
        submitted[phase := task.func.__name__] += 1
        marker = tmp_path / phase if submitted[phase] == 1 else None
        if marker and lost == "node":
            for killer in killers:
                killer.join()
            nodes.restore()
            killers.append(threading.Thread(target=kill_node, args=[marker]))
            killers[-1].start()
        return submit(runtime, partial(logged, task, marker), cores)

    monkeypatch.setattr(RayRuntime, "submit", submit_and_lose)
    Index.build(tmp_path / "index", corpus, shards=2, memory="16MB", quiet=True).close()
    for killer in killers:
        killer.join()
    ran = [line.split() for line in log.read_text().splitlines()]
    assert len(submitted) >= 5 and submitted["stage_piece"] > 3
    assert Counter(phase for phase, _ in ran) == {phase: n + 1 for phase, n in submitted.items()}
    assert len({node for phase, node in ran if phase == "stage_piece"}) > 1
    with Index.open(tmp_path / "index", runtime="threads") as index:
        index.check()
        assert answers(index) == built[1]
    assert not list((tmp_path / "index/scratch").iterdir())


def test_a_users_tasks_search_the_same_actors(nodes, built):
    with Index.open(built[0]) as index:

        def look(index):
            with index:  # Closing a copy leaves the actors alone.
                return [r.pid for r in index.status()], index.search("w1")

        as_argument = ray.get([ray.remote(look).remote(index) for _ in range(3)])
        captured = ray.get(ray.remote(lambda: look(index)).remote())
        assert [*as_argument, captured] == [
            ([r.pid for r in index.status()], index.search("w1"))
        ] * 4

        stored = ray.put(index)
        os.kill(captured[0][0], signal.SIGKILL)
        assert ray.get(ray.remote(lambda i: i.search("w1")).remote(stored)) == captured[1]


def test_a_node_with_another_version_is_named(nodes, built, corpus, tmp_path, monkeypatch):
    (tmp_path / "shardrank-9.9.dist-info").mkdir()
    (tmp_path / "shardrank-9.9.dist-info/METADATA").write_text("Name: shardrank\nVersion: 9.9\n")
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        odd = nodes.cluster.add_node(num_cpus=1, wait=False).node_id
    wait_for(lambda: odd in nodes.alive())
    try:
        with pytest.raises(ShardrankError, match=f"{odd[:8]} has shardrank 9.9"):
            Index.build(tmp_path / "index", corpus, quiet=True)
        with pytest.raises(ShardrankError, match=odd[:8]), Index.open(built[0]) as index:
            index.search("w1")
    finally:
        nodes.kill(odd)
