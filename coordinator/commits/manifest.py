"""What is a commit, and how is it read?

magic | format version | CRC-32 of the body | body (msgpack)
"""

import re
import struct
import zlib
from bisect import bisect_left

import msgspec

from ...shard.errors import DamagedIndexError, InputError, ShardrankError
from ...shard.requests import Segments
from ...shard.segment.live import SegmentRef
from ...shard.storage import Storage
from ..routing import Routing
from .settings import Settings

FORMAT_VERSION = 1
COMMITS, SEGMENTS, LEASES, SCRATCH = FOLDERS = "commits", "segments", "leases", "scratch"
_MAGIC = b"shardrank commit"
_HEADER = struct.Struct("<16sII")
_NAME = re.compile(rf"{COMMITS}/(\d{{10}})\.commit")
_last_seen: dict[Storage, int] = {}


class Commit(msgspec.Struct, frozen=True):
    number: int
    id: str
    content_id: str  # Changes with the documents, but not with merges and reshards.
    settings: Settings
    routing: Routing
    shards: tuple[Segments, ...]
    text_fields: list[str]
    next_arrival: int

    @property
    def segments(self) -> list[SegmentRef]:
        return [ref for shard in self.shards for ref in shard]

    @property
    def files(self) -> set[str]:
        return {file for ref in self.segments for file in ref.files}

    @property
    def shard_sizes(self) -> list[int]:
        return [sum(ref.live for ref in shard) for shard in self.shards]

    def encode(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        msgspec.msgpack.decode(body, type=Commit)  # What cannot be read back must not be published.
        return _HEADER.pack(_MAGIC, FORMAT_VERSION, zlib.crc32(body)) + body


def commit_name(number: int) -> str:
    return f"{COMMITS}/{number:010d}.commit"


def latest_number(storage: Storage) -> int:
    """The folder has a file for every commit ever made, so a process lists it only once."""
    known = _last_seen.get(storage)
    _last_seen[storage] = number = (known and _follow(storage, known)) or _highest_listed(storage)
    return number


def _highest_listed(storage: Storage) -> int:
    matches = filter(None, map(_NAME.fullmatch, reversed(storage.names(COMMITS))))
    return next((int(match[1]) for match in matches), 0)


def _follow(storage: Storage, known: int) -> int:
    """The last of the unbroken run of numbers from a known one, or 0 if that is no live commit."""

    def is_free(number: int) -> bool:
        return not storage.exists(commit_name(number))

    storage.refresh(COMMITS)
    step = 1
    while not is_free(known + step):
        known, step = known + step, 2 * step
    known += bisect_left(range(known + 1, known + step), True, key=is_free)
    try:
        return known if storage.stat(commit_name(known)).size else 0
    except FileNotFoundError:  # The folder was removed, or made anew.
        return 0


def read_commit(storage: Storage, number: int) -> Commit | None:
    """None if it was collected, which leaves an empty file so that its number stays taken."""
    name = commit_name(number)
    if not (content := storage.read(name)):
        return None
    header, body = content[: _HEADER.size].ljust(_HEADER.size), content[_HEADER.size :]
    magic, version, checksum = _HEADER.unpack(header)
    if magic == _MAGIC and body and version > FORMAT_VERSION:
        raise ShardrankError(
            f"{storage.locate(name)} is in format {version}, and this shardrank reads up to format "
            f"{FORMAT_VERSION}; upgrade shardrank"
        )
    if (magic, version, checksum) != (_MAGIC, FORMAT_VERSION, zlib.crc32(body)) or not body:
        if not storage.stat(name).size:  # Collected while we read it.
            return None
        raise DamagedIndexError(f"{storage.locate(name)} is damaged: it fails its checksum")
    commit = msgspec.msgpack.decode(body, type=Commit)
    if commit.number != number:
        raise DamagedIndexError(
            f"{storage.locate(name)} is damaged: it holds commit {commit.number}"
        )
    for file in commit.files:
        if not re.fullmatch(rf"{SEGMENTS}/[\w-]+\.\w+", file):
            raise DamagedIndexError(f"{storage.locate(name)} is damaged: it names {file!r}")
    return commit


def latest_commit(storage: Storage) -> Commit:
    number = latest_number(storage)
    if not number:
        raise InputError(f"there is no index at {storage.root}; `shardrank index` builds one")
    while (commit := read_commit(storage, number)) is None:
        collected, number = number, latest_number(storage)
        if number == collected:  # The newest commit is never collected.
            raise DamagedIndexError(
                f"{storage.locate(commit_name(number))} is damaged: it is empty"
            )
    return commit
