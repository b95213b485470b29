"""The parts of running on many machines that need no second machine."""

import multiprocessing
import pickle
from collections import Counter

import pytest

from shardrank.cluster import Index, InputError
from shardrank.cluster.ray_runtime.placement import can_spread, choose_node
from shardrank.cluster.ray_runtime.session import Node
from shardrank.cluster.storage import cache
from shardrank.coordinator import runtime

SMALL, LARGE = Node("a", "10.0.0.1", 2, 0), Node("b", "10.0.0.2", 6, 0)


def test_actors_go_to_nodes_in_proportion_to_their_cores():
    load = Counter()
    for _ in range(8):
        load[choose_node([SMALL, LARGE], load, [], []).id] += 1
    assert load == {"a": 2, "b": 6}


def test_copies_keep_apart_unless_the_other_node_is_in_trouble():
    assert choose_node([SMALL, LARGE], Counter(a=9), ["b"], []) == SMALL
    assert choose_node([SMALL, LARGE], Counter(b=9), ["b"], ["a"]) == LARGE
    assert can_spread([SMALL, LARGE], ["b", "b"], [])
    assert not can_spread([SMALL, LARGE], ["b", "b"], ["a"])
    assert not can_spread([SMALL, LARGE], ["a", "b", "b"], [])


@pytest.mark.parametrize(
    ("address", "advice"),
    [("ray://127.0.0.1:10001", "Ray Client"), ("127.0.0.1", "HOST:PORT"), ("x:99999", "HOST:PORT")],
)
def test_an_address_of_the_wrong_kind_is_refused(tmp_path, address, advice):
    with pytest.raises(InputError, match=advice):
        Index.open(tmp_path, address=address)


def test_another_kind_of_url_is_not_taken_for_a_folder():
    with pytest.raises(InputError, match="s3://BUCKET"):
        Index.build("gs://bucket/index", ["text"], runtime="threads")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_index_on_threads_works_in_a_forked_process(build):
    index = build(["old"] * 50, shards=2)
    child = multiprocessing.get_context("fork").Process(target=index.add, args=[["new"]])
    child.start()
    child.join(timeout=60)
    child.kill()
    assert len(index.search("new")) == 1


def test_a_pickled_index_opens_the_same_folder(build):
    index = build(["one", "two"])
    with pickle.loads(pickle.dumps(index)) as copy:
        assert copy.search("two") == index.search("two") != []


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "1000", "cpu.max": "50000 100000"},
        {
            "memory/memory.limit_in_bytes": "1000",
            "cpu/cpu.cfs_quota_us": "1",
            "cpu/cpu.cfs_period_us": "1",
        },
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, files):
    monkeypatch.setattr(runtime, "CGROUP", tmp_path)
    unlimited = runtime.local_capacity()
    (tmp_path / "cpu.max").write_text("max 100000")
    assert runtime.local_capacity() == unlimited
    (tmp_path / "cpu.max").unlink()
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    assert runtime.local_capacity() == (1, 1, 1, 1000)


@pytest.mark.parametrize("pressure", [("IDLE_SECONDS", -1), ("SPARE_BYTES", 1 << 60)])
def test_the_cache_drops_only_its_own_unmapped_copies(tmp_path, monkeypatch, pressure):
    copies = cache.Cache(str(tmp_path), "index")
    mapped = copies.map("segments/used", lambda: [b"used"])
    copies.map("segments/idle", lambda: [b"idle"]).close()
    (tmp_path / "notes.copy").touch()
    assert copies.map("segments/idle", lambda: [b"fetched again"])[:] == b"idle"
    monkeypatch.setattr(cache, *pressure)
    copies.make_room(0)
    assert copies.names() == ["segments/used"] and mapped[:] == b"used"
    assert (tmp_path / "notes.copy").exists()
