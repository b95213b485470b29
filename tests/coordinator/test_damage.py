"""A damaged file gives a clear error or the right result, and `check` names it."""

import random
import struct

import pytest

from shardrank.cluster import DamagedIndexError, Index, ShardrankError
from shardrank.coordinator.commits.manifest import FORMAT_VERSION
from support import shardrank
from support.writes import THREADS, files_in, make_index, needed_files, records, seen


def variants(content, samples):
    places = range(len(content))
    if samples and len(content) > samples:
        places = [0, len(content) - 1, *random.Random(len(content)).sample(places, samples)]
    for place in places:
        yield content[:place]
        yield content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
    yield content + b"\0"


@pytest.fixture
def path(tmp_path):
    make_index(tmp_path / "index")
    return tmp_path / "index"


@pytest.mark.parametrize(
    "samples", [8, pytest.param(None, marks=pytest.mark.slow, id="every byte")]
)
def test_each_file_cut_short_and_flipped(path, samples):
    right, noticed = seen(path), set()
    with Index.open(path, **THREADS) as index:
        needed = needed_files(index) | {max(files_in(path, "commits"))}
    for name in sorted(files_in(path, "commits", "segments")):
        content = (path / name).read_bytes()
        for variant in variants(content, samples if name in needed else 2):
            (path / name).write_bytes(variant)
            for check in False, True:
                try:
                    assert seen(path, check) == right
                except ShardrankError as error:
                    assert name in str(error) and "\n" not in str(error)
                    noticed.add(name)
                else:  # Only the padding between sections has no checksum.
                    if check and name in needed:
                        assert len(variant) == len(content)
                        assert [a for a, b in zip(content, variant, strict=True) if a != b] == [0]
        (path / name).write_bytes(content)
    assert noticed == needed


def test_a_missing_or_swapped_file_is_named(path):
    with Index.open(path, **THREADS) as index:
        first, second, *_ = sorted(name for name in needed_files(index) if "segment" in name[-8:])
    (path / first).replace(path / second)
    done = shardrank("check", path, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert f"{first} is missing" in done.stderr and f"{second} is damaged" in done.stderr


def test_a_write_does_not_launder_damage(path):
    with Index.open(path, **THREADS) as index:
        for name in needed_files(index):
            content = (path / name).read_bytes()
            (path / name).write_bytes(bytes(byte ^ 1 for byte in content[:64]) + content[64:])
        for write in index.compact, lambda: index.reshard(3), lambda: index.add(records([5])):
            with pytest.raises(DamagedIndexError, match="checksum"):
                write()
    assert len(files_in(path, "commits")) == 3


def test_a_newer_format_is_refused_by_name_and_left_alone(path):
    index = Index.open(path, **THREADS)
    newer = b"shardrank commit" + struct.pack("<II", FORMAT_VERSION + 1, 0) + b"unknown"
    (path / "commits/0000000004.commit").write_bytes(newer)
    before = files_in(path, "commits", "segments")
    for use in lambda: Index.open(path), lambda: index.search("all"), index.compact:
        with pytest.raises(ShardrankError, match=f"format {FORMAT_VERSION + 1}.*upgrade"):
            use()
    assert files_in(path, "commits", "segments") == before
