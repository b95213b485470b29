"""How does an index live in an object store? As in a folder, with a local copy of what is mapped."""

import contextlib
import mmap
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...coordinator.commits.cleanup import OUR_FILE, lease_holders
from ...coordinator.commits.manifest import SEGMENTS, latest_commit
from ...coordinator.runtime import Threads, run_in_order
from ...shard.errors import InputError, ShardrankError
from ...shard.storage import FileInfo, Storage
from .cache import Cache
from .objects import PART_BYTES, Objects

_PARTS_AT_ONCE = 4
_objects = Objects()


@dataclass(frozen=True)
class S3Storage(Storage):
    """Holds no credentials: each process takes them from its own environment."""

    cache_dir: str | None = None
    is_remote = True

    @property
    def _cache(self) -> Cache:
        return Cache(self.cache_dir, self.root)

    def read(self, name: str) -> bytes:
        return _objects.read(self.locate(name))

    def map(self, name: str) -> mmap.mmap:
        return self._cache.map(name, partial(self._download, name))

    def drop_copy(self, name: str) -> bool:
        self._cache.drop(name)
        return True

    def trim_copies(self) -> None:
        if not (copies := self._cache.names()):
            return
        writers, needed = lease_holders(self), set()
        with contextlib.suppress(InputError):  # There is no commit yet.
            needed = latest_commit(self).files
        for name in copies:
            match = OUR_FILE.fullmatch(name)
            if match and name not in needed and match["holder"] not in writers:
                self._cache.drop(name)

    def exists(self, name: str) -> bool:
        return _objects.exists(self.locate(name))

    def refresh(self, folder: str) -> None:
        """Nothing is remembered."""

    def names(self, folder: str) -> list[str]:
        return [f"{folder}/{name}" for name in _objects.names_below(self.locate(folder))]

    def stat(self, name: str) -> FileInfo:
        return _objects.stat(self.locate(name))

    def write(self, name: str, chunks: Iterable[Any]) -> None:
        # A staged batch is soon read again. A segment may well be served by another node.
        keep_as = name if name.endswith(".staged") else None
        if keep_as:
            self._cache.make_room(0)
        with self._cache.written(chunks, keep_as) as file:
            _objects.upload(self.locate(name), Path(file.name))

    def link(self, source: str, target: str) -> None:
        content = self.read(source)
        with contextlib.suppress(FileExistsError):
            _objects.create(self.locate(source), content)
            raise ShardrankError(
                f"the server of {self.root} ignores conditional writes (If-None-Match), so it "
                "could lose commits; use one that honours them"
            )
        _objects.create(self.locate(target), content)

    def copy(self, source: str, target: str) -> None:
        _objects.copy(self.locate(source), self.locate(target))

    def touch(self, name: str) -> None:
        _objects.renew_empty(self.locate(name))

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            _objects.delete(self.locate(name))

    def missing_folders(self) -> list[str]:
        return []

    def make_folder(self, name: str) -> None:
        """There are no folders."""

    def delete_folder_if_empty(self, name: str) -> None:
        """There are no folders."""

    def sync(self, name: str) -> None:
        """An object is durable once it is written."""

    def _download(self, name: str) -> Iterator[memoryview]:
        size = self.stat(name).size
        if name.startswith(SEGMENTS):  # A new one often takes the place of others.
            self.trim_copies()
        self._cache.make_room(size)
        parts = (
            partial(_objects.read_range, self.locate(name), start, min(start + PART_BYTES, size))
            for start in range(0, size, PART_BYTES)
        )
        with closing(Threads(_PARTS_AT_ONCE)) as threads:
            yield from run_in_order(threads, parts, _PARTS_AT_ONCE)
