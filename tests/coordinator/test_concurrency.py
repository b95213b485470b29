"""Writers beside writers, readers and clean-up. Races are staged at the step where they matter."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import msgspec
import pytest

from shardrank.cluster import ConflictError, Index
from shardrank.coordinator.commits import leases
from shardrank.coordinator.commits.manifest import commit_name, latest_commit
from shardrank.shard.storage import Storage
from support.faults import Fault, intercepted
from support.writes import (  # noqa: F401
    THREADS,
    files_in,
    make_index,
    needed_files,
    no_grace,
    records,
    seen,
)

pytestmark = pytest.mark.usefixtures("no_grace")


@pytest.fixture
def path(tmp_path):
    make_index(tmp_path / "index")
    return tmp_path / "index"


@pytest.fixture
def pair(path):
    with Index.open(path, **THREADS) as first, Index.open(path, **THREADS) as second:
        yield first, second
        second.check()


@contextmanager
def just_before_publishing(action):
    link, waiting = Storage.link, [action]

    def delayed(storage, source, target):
        if waiting:
            waiting.pop()()
        link(storage, source, target)

    with mock.patch.object(Storage, "link", delayed):
        yield
    assert not waiting


def batch_interrupted_by(action, index):
    """The action comes when the batch has its commit, and has not asked a shard yet."""
    runtime, waiting = index._connection.runtime, [action]
    ask = runtime.ask

    def delayed(*arguments):
        if waiting:
            waiting.pop()()
        return ask(*arguments)

    with mock.patch.object(runtime, "ask", delayed):
        return index.search_batch(["all"])["doc_id"].to_pylist()


def age(path, *folders, seconds=leases.LEASE_SECONDS + 1):
    for name in files_in(path, *folders):
        os.utime(path / name, (time.time() - seconds,) * 2)


def ids(index, query="all"):
    return sorted(hit.id for hit in index.search(query, k=1000))


def test_the_loser_of_a_race_resolves_its_ids_again(pair):
    first, second = pair
    with just_before_publishing(lambda: second.add(records([50, 51], "rival"))):
        change = first.add(records([51, 52], "new"))
    assert (change.added, change.replaced) == (1, 1)
    assert (ids(second, "rival"), ids(second, "new")) == (["d50"], ["d51", "d52"])


def test_generated_ids_stay_distinct_in_a_race(build):
    index = build(["zero"])
    with just_before_publishing(lambda: index.add(["rival"])):
        index.add(["mine"])
    assert (ids(index, "rival"), ids(index, "mine")) == (["1"], ["2"])


def test_a_merge_brings_no_deleted_document_back(pair):
    first, second = pair
    with just_before_publishing(lambda: second.delete(["d5", "d14"])):
        first.compact()
    assert len(ids(first)) == 14 and first.get(["d5", "d14"]) == [None, None]
    assert len(needed_files(first)) == 2


def test_an_add_follows_a_reshard_that_came_first(pair):
    first, second = pair
    with just_before_publishing(lambda: second.reshard(5)):
        first.add(records([5, 50], "new"))
    assert len(first.status()) == 5 and len(first) == 17 and ids(first, "new") == ["d5", "d50"]


def test_a_reshard_gives_way_to_an_add(pair):
    first, second = pair
    with just_before_publishing(lambda: second.add(records([50]))), pytest.raises(ConflictError):
        first.reshard(5)
    assert len(first.status()) == 2 and first.get("d50")


def test_only_one_of_two_first_builds_wins(tmp_path):
    def build(word):
        Index.build(tmp_path / "index", records([1], word), **THREADS).close()

    with just_before_publishing(lambda: build("rival")), pytest.raises(ConflictError):
        build("new")
    assert "rival" in seen(tmp_path / "index")[2][0]["text"]


def test_many_writers_all_land(path):
    def write(worker):
        with Index.open(path, **THREADS) as index:
            for turn in range(5):
                index.add(records([100 + 10 * worker + turn, 99], "new"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert sum(seen(path)[0]) == 16 + 15 + 1


def test_a_running_batch_keeps_its_commit(pair, path):
    reader, writer = pair
    old_files, expected = needed_files(reader), reader.search_batch(["all"])["doc_id"].to_pylist()

    def write():
        writer.delete(["d5"])
        writer.reshard(3)
        assert old_files <= files_in(path, "segments")

    with Index.open(path, **THREADS) as fresh:  # It has mapped no file yet.
        assert batch_interrupted_by(write, fresh) == expected
    assert "d5" not in ids(reader)
    writer.compact()
    assert files_in(path, "segments") == needed_files(writer)


def test_an_idle_reader_holds_nothing_back_for_long(pair, path):
    reader, writer = pair
    before = ids(reader)
    age(path, "leases")
    writer.reshard(3)
    assert files_in(path, "segments") == needed_files(writer)
    assert ids(reader) == before


def test_a_lease_in_use_is_renewed(pair, path):
    reader, writer = pair
    with reader._connection.snapshots.newest() as commit:
        age(path, "leases")
        leases._Heartbeat._renew_all()
        writer.reshard(3)
        assert commit.files <= files_in(path, "segments")


def test_a_reader_whose_lease_lapsed_is_told_so(pair, path):
    reader, writer = pair

    def write():
        age(path, "leases")
        writer.reshard(3)

    with pytest.raises(ConflictError, match="lease lapsed"):
        batch_interrupted_by(write, reader)


def test_a_writer_whose_lease_lapsed_is_told_so(pair, path):
    first, second = pair
    with pytest.raises(ConflictError, match="lease lapsed"), first.writer() as writer:
        writer.add(records([50]))
        age(path, "leases")
        second.delete("d5")
    assert second.get("d50") is None


def test_a_writer_that_stalls_past_its_last_check_publishes_whole_files(pair, path):
    first, second = pair
    second.compact()

    def clean_up():
        age(path, "leases", "segments", "scratch")
        second.compact()

    with just_before_publishing(clean_up):
        first.add(records([50]))
    assert second.get("d50")


def test_a_stalled_writer_cannot_take_the_number_of_a_collected_commit(pair, path):
    first, second = pair

    def move_on():
        age(path, "leases")
        second.delete("d5")
        second.delete("d6")
        assert (path / "commits/0000000004.commit").read_bytes() == b""

    with just_before_publishing(move_on), pytest.raises(ConflictError, match="lease lapsed"):
        first.add(records([50]))
    assert len(second) == 14


def test_clean_up_takes_leftovers_after_the_grace_period_and_nothing_foreign(path, monkeypatch):
    monkeypatch.undo()
    leftovers = {f"{folder}/{'a' * 16}-{'b' * 12}.segment" for folder in ("segments", "scratch")}
    foreign = {"segments/notes.txt", "scratch/a-b.segment", "leases/mine.lease"}
    for name in leftovers | foreign:
        (path / name).write_text("x")
    with Index.open(path, **THREADS) as index:
        index.compact()
        assert leftovers <= files_in(path, "segments", "scratch")
        age(path, "segments", "scratch", "leases")
        index.compact()
        assert files_in(path, "segments", "scratch", "leases") == foreign | needed_files(index)


def test_an_index_that_cannot_be_written_still_opens(path):
    expected = seen(path)
    with intercepted(Fault("full disk", 0)):
        assert seen(path) == expected


def skip_commits(path, count, markers=True):
    """As if another process had made that many, all collected but the last."""
    newest = latest_commit(Storage(str(path)))
    number = newest.number + count
    (path / commit_name(number)).write_bytes(
        msgspec.structs.replace(newest, number=number).encode()
    )
    for earlier in range(newest.number, number if markers else newest.number + 1):
        (path / commit_name(earlier)).write_bytes(b"")
    return number


def test_a_long_history_is_neither_listed_nor_walked(pair, path):
    looks = []

    def note(operation, perform, storage, *arguments):
        if arguments[0].startswith("commits"):
            looks.append(operation)
        return perform(storage, *arguments)

    for count in *range(1, 10), 3000:
        number = skip_commits(path, count)
        looks.clear()
        with intercepted(note):
            assert pair[0].stats().commit == number
            assert pair[0].add([{"id": "new", "text": "kelp"}]).commit == number + 1
        assert "names" not in looks and len(looks) < 200


def test_an_index_whose_empty_files_were_removed_opens_at_its_newest_commit(pair, path):
    number = skip_commits(path, 5, markers=False)
    assert pair[0].stats().commit == number


def test_a_reader_follows_a_folder_that_is_made_anew(build):
    index = build(records([1]))
    assert ids(index) == ["d1"]
    shutil.rmtree(path := index._connection.storage.root)
    Index.build(path, records([2]), **THREADS).close()
    assert ids(index) == ["d2"]
