"""How do bytes reach an index's folder, and survive a crash?"""

import contextlib
import mmap
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Storage:
    """Every change to an index goes through here. Names are relative to the root."""

    root: str

    def path(self, name: str) -> Path:
        return Path(self.root, name)

    def read(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def map(self, name: str) -> mmap.mmap:
        # Nothing writes to the mapping, but numba compiles anew for read-only arrays.
        with self.path(name).open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

    def exists(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.root, name))

    def names(self, folder: str) -> list[str]:
        try:
            return [f"{folder}/{name}" for name in sorted(os.listdir(self.path(folder)))]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def stat(self, name: str) -> os.stat_result:
        return self.path(name).stat()

    def make_folder(self, name: str) -> None:
        self.path(name).mkdir(parents=True, exist_ok=True)

    def write(self, name: str, chunks: Iterable[Any]) -> None:
        """Write a new file from buffers. It is not durable until synced."""
        with self.path(name).open("wb") as file:
            file.writelines(chunks)

    def sync(self, name: str) -> None:
        """Make a file's content, or a folder's list of names, durable."""
        descriptor = os.open(self.path(name), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def link(self, source: str, target: str) -> None:
        """Give a file a second name, atomically, or raise FileExistsError."""
        os.link(self.path(source), self.path(target))

    def touch(self, name: str) -> None:
        """Mark a file as just changed, or raise FileNotFoundError."""
        os.utime(self.path(name))

    def delete(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def delete_folder_if_empty(self, name: str) -> None:
        with contextlib.suppress(OSError):
            self.path(name).rmdir()
