"""After a failure, `resume` reuses what was finished, and the index is as a clean run makes it."""

import errno
import subprocess
import sys
from collections import Counter

import pytest

from shardrank.cluster import Index, InputError
from shardrank.cluster.api import pieces
from shardrank.coordinator.commits import cleanup
from shardrank.coordinator.writing import segments
from support import shardrank
from support.workload import answers, documents, write_corpus
from support.writes import THREADS, files_in, needed_files, no_grace, one_core  # noqa: F401

pytestmark = pytest.mark.usefixtures("one_core", "no_grace")
COUNT, OPTIONS = 20_000, {"shards": 3, "memory": "16MB", **THREADS}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    corpus = write_corpus(tmp_path_factory.mktemp("input") / "corpus.jsonl", COUNT)
    with Index.build(corpus.with_name("index"), corpus, **THREADS) as index:
        return corpus.read_text(), answers(index)


@pytest.fixture
def corpus(tmp_path, clean):
    (tmp_path / "corpus.jsonl").write_text(clean[0])
    return tmp_path / "corpus.jsonl"


class Work:
    """Counts the two costly steps, and can fail the nth of either."""

    def __init__(self, monkeypatch):
        self.done, self.failure = Counter(), (None, 0, None)
        for module, name in (pieces, "analyse"), (segments, "write_segment"):
            monkeypatch.setattr(module, name, self._counted(name, getattr(module, name)))

    def _counted(self, name, step):
        def counted(*arguments):
            if self.failure[0] == name and self.done[name] >= self.failure[1]:
                raise self.failure[2]
            self.done[name] += 1
            return step(*arguments)

        return counted

    def fail(self, step, after, error, write):
        self.failure = step, after, error
        with pytest.raises(type(error)):
            write()
        self.failure = None, 0, None
        self.done.clear()


@pytest.fixture
def work(monkeypatch):
    return Work(monkeypatch)


@pytest.fixture
def make(tmp_path, corpus):
    return lambda data=corpus, **options: Index.build(tmp_path / "index", data, **OPTIONS | options)


def assert_whole(index, expected, folder):
    with index:
        index.check()
        assert answers(index) == expected
        assert files_in(folder / "index", "scratch", "segments") == needed_files(index)


def test_after_a_full_disk(make, work, clean, tmp_path):
    work.fail("write_segment", 2, OSError(errno.ENOSPC, "full"), make)
    with pytest.raises(InputError, match="no index"):
        Index.open(tmp_path / "index")
    index = make(resume=True)
    assert work.done == {"write_segment": len(needed_files(index)) - 2}
    assert_whole(index, clean[1], tmp_path)


def test_after_two_interrupts_with_python_input(make, work, clean, tmp_path):
    data = documents(COUNT)
    work.fail("analyse", 2, KeyboardInterrupt(), lambda: make(data))
    work.fail("analyse", 1, KeyboardInterrupt(), lambda: make(data, resume=True))
    assert_whole(make(data, resume=True), clean[1], tmp_path)
    assert work.done["analyse"] == 1


@pytest.mark.parametrize("remedy", ["correct", "skip"])
def test_after_a_bad_line(make, work, clean, corpus, tmp_path, remedy):
    corpus.write_text(clean[0] + "{oops\n")
    with pytest.raises(InputError, match=f"line {COUNT + 1}"):
        make()
    assert work.done.pop("analyse") == 4
    if remedy == "correct":
        corpus.write_text(clean[0])
    assert_whole(make(resume=True, skip_bad=remedy == "skip"), clean[1], tmp_path)
    assert work.done["analyse"] <= 1


def test_what_has_changed_or_is_damaged_is_done_again(make, work, clean, corpus, tmp_path):
    work.fail("write_segment", 1, KeyboardInterrupt(), make)
    corpus.write_text(clean[0].replace('"d0"', '"xx"'))
    staged = max((tmp_path / "index/scratch").glob("*.staged"), key=lambda p: p.stat().st_mtime_ns)
    with staged.open("r+b") as file:  # A hole, as a power cut leaves.
        file.write(bytes(4096))
    with make(resume=True) as index:
        index.check()
        assert work.done["analyse"] == 2 and index.get("xx") and not index.get("d0")


@pytest.mark.parametrize("options", [{"resume": True, "analyzer": "standard"}, {}])
def test_nothing_is_reused_under_other_settings_or_unasked(make, work, clean, tmp_path, options):
    work.fail("write_segment", 1, KeyboardInterrupt(), make)
    assert_whole(make(**options), clean[1], tmp_path)
    assert work.done["analyse"] == 4


def test_an_add_outlasts_other_commits_but_not_a_day(make, work, clean, corpus, monkeypatch):
    with make([{"id": "x", "text": "x"}]) as index:
        work.fail("write_segment", 0, KeyboardInterrupt(), lambda: index.add(corpus, memory="16MB"))
        index.delete("x")
        work.done.clear()
        index.add(corpus, memory="16MB", resume=True)
        assert not work.done["analyse"] and answers(index) == clean[1]

        work.fail("write_segment", 0, KeyboardInterrupt(), lambda: index.add(corpus, memory="16MB"))
        assert files_in(corpus.with_name("index"), "scratch")
        monkeypatch.setattr(cleanup, "RESUMABLE_SECONDS", 0)
        index.delete("x")
        assert not files_in(corpus.with_name("index"), "scratch")


def test_after_a_dead_driver(corpus, clean, tmp_path):
    command = ["index", tmp_path / "index", corpus, "--runtime=threads", "--memory=16MB"]
    dying = """
import os
from shardrank.coordinator.writing import segments
from shardrank.cluster.cli.main import main
segments.write_segment = lambda *_: os.kill(os.getpid(), 9)
main()"""
    assert subprocess.run([sys.executable, "-c", dying, *command]).returncode == -9
    assert "Reused 4 of 4" in shardrank(*command, "--resume").stderr
    assert_whole(Index.open(tmp_path / "index", **THREADS), clean[1], tmp_path)
