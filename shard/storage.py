"""How do bytes reach an index's folder, and survive a crash?"""

import contextlib
import mmap
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple


class FileInfo(NamedTuple):
    size: int
    modified: float  # by the storage's clock


@dataclass(frozen=True)
class Storage:
    """Every change to an index goes through here. Names are relative to the root.

    This one is a folder, local or shared. Object stores override what differs.
    """

    root: str
    is_remote: ClassVar[bool] = False

    def path(self, name: str) -> Path:
        return Path(self.root, name)

    def locate(self, name: str) -> str:
        """The full path or URL."""
        return os.path.join(self.root, name)

    def read(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def map(self, name: str) -> mmap.mmap:
        with self.path(name).open("rb") as file:
            return map_file(file)

    def drop_copy(self, name: str) -> bool:
        """Whether `map` gave a cached copy, and will now fetch the file again."""
        return False

    def trim_copies(self) -> None:
        """Drop this node's cached copies of files that the index no longer needs."""

    def exists(self, name: str) -> bool:
        return os.access(self.locate(name), os.F_OK)

    def refresh(self, folder: str) -> None:
        """Make `exists` current for a folder. NFS remembers absent names until it is opened."""
        with contextlib.suppress(FileNotFoundError):
            os.close(os.open(self.locate(folder), os.O_RDONLY))

    def names(self, folder: str) -> list[str]:
        try:
            return [f"{folder}/{name}" for name in sorted(os.listdir(self.path(folder)))]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def stat(self, name: str) -> FileInfo:
        status = os.stat(self.locate(name))
        return FileInfo(status.st_size, status.st_mtime)

    def missing_folders(self) -> list[str]:
        """The root and those above it, if they do not exist yet. The deepest first."""
        root = Path(self.root)
        return [str(path) for path in (root, *root.parents) if not path.exists()]

    def make_folder(self, name: str) -> None:
        self.path(name).mkdir(parents=True, exist_ok=True)

    def write(self, name: str, chunks: Iterable[Any]) -> None:
        """Write a new file from buffers. It is not durable until synced."""
        with naming(self.locate(name)), self.path(name).open("wb") as file:
            file.writelines(chunks)

    def sync(self, name: str) -> None:
        """Make a file's content, or a folder's list of names, durable."""
        descriptor = os.open(self.path(name), os.O_RDONLY)
        try:
            with naming(self.locate(name)):
                os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def link(self, source: str, target: str) -> None:
        """Give a file a second name, atomically, or raise FileExistsError."""
        os.link(self.path(source), self.path(target))

    def copy(self, source: str, target: str) -> None:
        """Give a file of any size a second name, which nobody else will ask for."""
        self.link(source, target)

    def touch(self, name: str) -> None:
        """Mark a file as just changed, or raise FileNotFoundError."""
        os.utime(self.path(name))

    def delete(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)

    def delete_folder_if_empty(self, name: str) -> None:
        with contextlib.suppress(OSError):
            self.path(name).rmdir()


def map_file(file: BinaryIO) -> mmap.mmap:
    # Private and writable, since numba compiles anew for read-only arrays.
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    """A failed write does not say which disk is full, unless it is told the file."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = path
        raise
