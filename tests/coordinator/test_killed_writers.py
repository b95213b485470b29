"""Real writers get SIGKILL at random moments, beside a second writer and a reader.

Turn n of a writer adds its n-th document and puts n in each of its markers, which lie on
several shards. So any whole commit has one number in all markers, and that many documents.
"""

import itertools
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from shardrank.cluster import ConflictError, Index
from shardrank.coordinator.commits import cleanup

THREADS = {"runtime": "threads", "quiet": True}
MARKERS = 8


def turn_seen(index, name):
    hits = index.search(name, k=100_000)
    turns = [hit.fields["turn"] for hit in hits if "marker" in hit.id]
    turn = turns[0] if turns else 0
    assert turns == [turn] * MARKERS or not hits
    numbered = sorted(hit.fields["turn"] for hit in hits if "marker" not in hit.id)
    assert numbered == list(range(1, turn + 1))
    return turn


def keep_writing(path, name):
    """Yields each turn once it is acknowledged."""
    with Index.open(path, **THREADS) as index:
        for turn in itertools.count(turn_seen(index, name) + 1):
            keys = [f"{name}-{turn}", *(f"{name}-marker{n}" for n in range(MARKERS))]
            while True:
                with suppress(ConflictError):
                    index.add([{"id": key, "text": name, "turn": turn} for key in keys])
                    break
            yield turn
            with suppress(ConflictError):
                if turn % 3 == 0:
                    index.compact() if turn % 2 else index.reshard(2 + turn % 5)


@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_no_acknowledged_commit_is_lost(tmp_path, monkeypatch, kills):
    monkeypatch.setattr(cleanup, "GRACE_SECONDS", 0)
    path, done, chance = tmp_path / "index", threading.Event(), random.Random(kills)
    index = Index.build(path, [{"id": "first", "text": "first"}], shards=3, **THREADS)

    def write():
        return next(turn for turn in keep_writing(path, "steady") if done.wait(0.05))

    def read():
        latest = 0
        while not done.wait(0.01):
            previous, latest = latest, turn_seen(index, "victim")
            assert latest >= previous
            turn_seen(index, "steady")

    with index, ThreadPoolExecutor() as pool:
        writer, reader = pool.submit(write), pool.submit(read)
        try:
            for _ in range(kills):
                command = [sys.executable, __file__, path]
                with subprocess.Popen(command, stdout=subprocess.PIPE) as victim:
                    turns = [victim.stdout.readline()]
                    time.sleep(chance.uniform(0, 0.4))
                    victim.kill()
                    acknowledged = int([*turns, *victim.stdout][-1])
                assert victim.returncode == -9
                assert turn_seen(index, "victim") in (acknowledged, acknowledged + 1)
                index.check()
        finally:
            done.set()
        reader.result()
        assert writer.result() == turn_seen(index, "steady")


if __name__ == "__main__":
    cleanup.GRACE_SECONDS = 0
    for turn in keep_writing(sys.argv[1], "victim"):
        sys.stdout.write(f"{turn}\n")
        sys.stdout.flush()
