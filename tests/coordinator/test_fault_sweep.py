"""Whichever storage operation fails, the index is as it was before the write, or as after it."""

import itertools
import shutil

import pytest

from shardrank.cluster import Index, ShardrankError
from support.faults import Disk, Fault, intercepted, restore
from support.writes import THREADS, make_index, no_grace, one_core, records, seen  # noqa: F401

pytestmark = [
    pytest.mark.usefixtures("no_grace", "one_core"),
    pytest.mark.filterwarnings("ignore:the change is committed"),
]


def on_index(change):
    def write(path):
        with Index.open(path, **THREADS) as index:
            change(index)

    return write


def build(path):
    Index.build(path, records(range(9), "new"), shards=2, overwrite=True, **THREADS).close()


WRITES = {
    "build": build,
    "overwrite": build,
    "add": on_index(lambda index: index.add(records(range(16, 22), "new"))),
    "delete": on_index(lambda index: index.delete(["d0", "d3", "d4", "d5", "d6", "d13"])),
    "merge": on_index(lambda index: index.compact()),
    "reshard": on_index(lambda index: index.reshard(3, "range")),
}


class Trial:
    def __init__(self, folder, name):
        self.start, self.top, self.write = folder / "start", folder / "top", WRITES[name]
        self.path = self.top / "deep" / "index"
        self.start.mkdir()
        if name != "build":
            make_index(self.start / "deep" / "index")
        self.reset()
        self.before = seen(self.path)
        self.write(self.path)
        self.after = seen(self.path)
        assert self.after and (self.after != self.before or name == "merge")

    def reset(self, state=None):
        shutil.rmtree(self.top, ignore_errors=True)
        if state is None:
            shutil.copytree(self.start, self.top)
        else:
            restore(state, self.top)

    def verify(self, acknowledged):
        state = seen(self.path)
        assert state == self.after or (state == self.before and not acknowledged)
        if state != self.after:  # Nothing that the failure left is in the way of another try.
            self.write(self.path)
            assert seen(self.path, check=False) == self.after


@pytest.fixture(params=WRITES)
def trial(request, tmp_path):
    return Trial(tmp_path, request.param)


@pytest.fixture(params=[23, pytest.param(1, marks=pytest.mark.slow)], ids=["some", "all"])
def stride(request):
    return request.param


@pytest.mark.parametrize("kind", ["error", "lost reply", "full disk"])
def test_a_failed_operation(trial, kind, stride):
    failures = 0
    for number in itertools.count(7 % stride, stride):
        trial.reset()
        try:
            with intercepted(fault := Fault(kind, number)):
                trial.write(trial.path)
        except (OSError, ShardrankError):
            failures += 1
            trial.verify(acknowledged=False)
        else:
            trial.verify(acknowledged=True)
        if not fault.struck:
            break
    print(f"{fault.count} operations, of which {failures} failed the write")
    assert failures or stride > 1


def test_a_power_cut(trial, stride):
    trial.reset()
    with intercepted(disk := Disk(trial.top)):
        trial.write(trial.path)
    at_the_end = disk.possible_states()
    earlier = sorted(disk.states - at_the_end, key=lambda state: sorted(map(repr, state)))
    print(f"{len(disk.states)} states")
    assert len(earlier) > 10
    for state in [*at_the_end, *earlier[::stride]]:
        trial.reset(state)
        trial.verify(acknowledged=state in at_the_end)
