"""A small index, each kind of write to it, and what a user can see of the result."""

import pytest

from shardrank.cluster import Index, InputError
from shardrank.coordinator import runtime
from shardrank.coordinator.commits import cleanup
from support import ranking

THREADS = {"runtime": "threads", "quiet": True}


def records(numbers, word="old"):
    return [{"id": f"d{n}", "text": f"all {word} w{n % 3} " + "pad " * (n % 5)} for n in numbers]


def make_index(path):
    """Two shards, of several segments and with deletes."""
    with Index.build(path, records(range(12)), shards=2, **THREADS) as index:
        index.add(records(range(12, 18)))
        index.delete(["d1", "d2"])


def seen(path, check=True):
    """Shard sizes, rankings and stored fields, or None where there is no index."""
    try:
        index = Index.open(path, **THREADS)
    except InputError as error:
        assert "there is no index" in str(error)
        return None
    with index:
        if check:
            index.check()
        found = index.search_many(["all", "old w1 pad", "new w2"], k=100)
        sizes = [replica.documents for replica in index.status()]
    return sizes, [ranking(hits) for hits in found], [hit.fields for hit in found[0]]


def files_in(path, *folders):
    return {str(p.relative_to(path)) for folder in folders for p in path.glob(f"{folder}/*")}


def needed_files(index):
    with index._connection.snapshots.newest() as commit:
        return commit.files


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(cleanup, "GRACE_SECONDS", 0)


@pytest.fixture
def one_core(monkeypatch):
    """Tasks run one at a time, so storage operations come in a fixed order."""
    monkeypatch.setattr(runtime, "local_capacity", lambda: runtime.Capacity(1, 1, 1, 1 << 30))
