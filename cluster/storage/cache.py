"""Which copies of remote files does this node keep? All its processes share them.

Files never change, so a copy is never stale, and its own checksums show whether it is whole.
Deleting a copy is always safe: a process that has it mapped keeps its content.
"""

import contextlib
import fcntl
import hashlib
import mmap
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock

from ...shard.storage import map_file, naming

IDLE_SECONDS = 24 * 3600.0
SPARE_BYTES = 1 << 30


class Cache:
    def __init__(self, cache_dir: str | None, index: str) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        chosen = cache_dir or os.environ.get("SHARDRANK_CACHE_DIR") or f"{home}/shardrank/indexes"
        self._top = Path(chosen).expanduser()
        self._folder = self._top / f"index-{hashlib.sha256(index.encode()).hexdigest()[:16]}"

    def map(self, name: str, fetch: Callable[[], Iterable[Any]]) -> mmap.mmap:
        with contextlib.suppress(FileNotFoundError):
            return self._map_copy(name)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Of the tasks that want one file at the same moment, only the first downloads it.
        with FileLock(self._folder / f"{zlib.crc32(name.encode()) % 64}.lock"):
            with contextlib.suppress(FileNotFoundError):
                return self._map_copy(name)
            with self.written(fetch(), keep_as=name) as file:
                return map_file(file)

    @contextlib.contextmanager
    def written(self, chunks: Iterable[Any], keep_as: str | None) -> Iterator[BinaryIO]:
        """A file with this content, which becomes a copy if the block ends without error."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self._folder / f"{secrets.token_hex(8)}.part"
        try:
            with naming(str(path)), path.open("x+b") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                file.writelines(chunks)
                file.flush()
                yield file
                if keep_as:
                    os.fsync(file.fileno())
                    path.replace(self._path(keep_as))
        finally:
            path.unlink(missing_ok=True)

    def names(self) -> list[str]:
        return [path.stem.replace("+", "/") for path in self._folder.glob("*.copy")]

    def drop(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def make_room(self, size: int) -> None:
        """Drop unmapped copies, of any index: those long unused, and more if the disk is short."""
        used = []
        for path in (*self._top.glob("index-*/*.copy"), *self._top.glob("index-*/*.part")):
            with contextlib.suppress(FileNotFoundError):
                used.append((path.stat().st_mtime, path))
        for last_use, path in sorted(used):
            is_idle = time.time() - last_use > IDLE_SECONDS
            if not is_idle and shutil.disk_usage(self._top).free > size + SPARE_BYTES:
                return
            if is_idle or path.suffix == ".copy":
                with contextlib.suppress(OSError), path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{name.replace('/', '+')}.copy"

    def _map_copy(self, name: str) -> mmap.mmap:
        with self._path(name).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)  # Lasts as long as the mapping.
            os.utime(file.fileno())
            return map_file(file)
