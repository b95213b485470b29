"""Storage that fails on purpose, and a model of what a disk holds after a power cut."""

import errno
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from shardrank.shard.storage import Storage

READS = ("read", "map", "exists", "refresh", "names", "stat")
NEED_SPACE = ("make_folder", "write", "sync", "link")
OPERATIONS = (*READS, *NEED_SPACE, "touch", "delete", "delete_folder_if_empty")


@contextmanager
def intercepted(handler):
    """Calls handler(operation, perform, storage, *arguments) in place of every operation."""

    def replacement(operation):
        perform = getattr(Storage, operation)
        return lambda *arguments: handler(operation, perform, *arguments)

    with ExitStack() as patches:
        for operation in OPERATIONS:
            patches.enter_context(mock.patch.object(Storage, operation, replacement(operation)))
        yield


class Fault:
    """Strikes at the operation with a given number.

    `error` fails that one. `lost reply` performs it and then fails. `full disk` writes half of
    a file, and from then on fails whatever needs space.
    """

    def __init__(self, kind, number):
        self.kind, self.number, self.count = kind, number, 0

    @property
    def struck(self):
        return self.count > self.number

    def __call__(self, operation, perform, storage, *arguments):
        if operation not in {"error": OPERATIONS}.get(self.kind, NEED_SPACE):
            return perform(storage, *arguments)
        self.count += 1
        if self.kind == "full disk" and self.struck:
            if operation == "write":
                content = b"".join(map(bytes, arguments[1]))
                perform(storage, arguments[0], [content[: len(content) // 2]])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if self.count != self.number + 1:
            return perform(storage, *arguments)
        if self.kind == "lost reply":
            perform(storage, *arguments)
        raise OSError(errno.EIO, os.strerror(errno.EIO))


class Disk:
    """Follows the operations below a folder, and notes each state that a power cut could leave.

    A file's content lasts once the file is synced, and its name once its folder is. Besides the
    state with nothing else, any one folder or all of them may have reached the disk unasked.
    """

    def __init__(self, top):
        self.top, self.states = Path(top), set()
        self._files = {p: [p.read_bytes()] for p in self.top.rglob("*") if p.is_file()}
        self._names = {folder: self._listing(folder) for folder in self._folders()}

    def __call__(self, operation, perform, storage, *arguments):
        result, path = perform(storage, *arguments), storage.path(arguments[0])
        if operation == "write":  # Writing over a file empties it first.
            self._files.setdefault(path, [b""])[0] = b""
        elif operation == "link":
            self._files[storage.path(arguments[1])] = self._files[path]
        elif operation == "sync" and path.is_dir():
            self._names[path] = self._listing(path)
        elif operation == "sync":
            self._files[path][0] = path.read_bytes()
        if operation not in READS:
            self.states |= self.possible_states()
        return result

    def possible_states(self):
        folders = self._folders()
        choices = [[], folders, *([folder] for folder in folders)]
        return {frozenset(self._survivors(self.top, flushed)) for flushed in choices}

    def _folders(self):
        return [self.top, *(path for path in self.top.rglob("*") if path.is_dir())]

    def _listing(self, folder):
        return {path: None if path.is_dir() else self._files[path] for path in folder.iterdir()}

    def _survivors(self, folder, flushed):
        names = self._listing(folder) if folder in flushed else self._names.get(folder, {})
        for path, content in names.items():
            if content is None:
                yield from self._survivors(path, flushed)
            else:
                yield path.relative_to(self.top), content[0]


def restore(state, top):
    for name, content in state:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content)
