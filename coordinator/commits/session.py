"""How does a writer make files and publish them, all or nothing?"""

import contextlib
import secrets
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from ...shard.errors import ConflictError, ShardrankError
from ...shard.storage import Storage
from .cleanup import OUR_FILE, collect_garbage
from .leases import Lease
from .manifest import (
    COMMITS,
    FOLDERS,
    LEASES,
    SCRATCH,
    SEGMENTS,
    Commit,
    commit_name,
    latest_number,
)


class Files(NamedTuple):
    """Lets a task on any node name new files as its writer's."""

    storage: Storage
    holder: str

    def new_name(self, folder: str, extension: str) -> str:
        return f"{folder}/{self.holder}-{secrets.token_hex(6)}.{extension}"


class WriteSession:
    """On exit, whatever was written and not published is deleted."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._published: set[str] = set()

    def __enter__(self) -> Self:
        root = Path(self.storage.root)
        self._new_folders = [path for path in (root, *root.parents) if not path.exists()]
        for folder in FOLDERS:
            self.storage.make_folder(folder)
        self._lease = Lease(self.storage)
        self._lease.users = 1
        self.files = Files(self.storage, self._lease.holder)
        return self

    def __exit__(self, *_: object) -> None:
        # The outcome is settled by now. What cannot be removed is left to a later clean-up.
        with contextlib.suppress(OSError):
            for name in self.storage.names(SCRATCH) + self.storage.names(SEGMENTS):
                match = OUR_FILE.fullmatch(name)
                if match and match["holder"] == self._lease.holder and name not in self._published:
                    self.storage.delete(name)
        self._lease.release()
        with contextlib.suppress(OSError):
            if self._published or latest_number(self.storage):
                self._clean_up()
            elif not self.storage.names(LEASES):  # A first build failed: leave no trace.
                for folder in (*FOLDERS, *map(str, self._new_folders)):
                    self.storage.delete_folder_if_empty(folder)

    def publish(self, content: Commit) -> Commit | None:
        """Make this the successor of the commit whose number it has. None if another came first."""
        storage, number = self.storage, content.number + 1
        commit = msgspec.structs.replace(content, number=number, id=secrets.token_hex(16))
        draft = self.files.new_name(SCRATCH, "draft")
        storage.write(draft, [commit.encode()])
        storage.sync(draft)
        storage.sync(SEGMENTS)
        if number == 1:
            for folder in ".", *(str(path.parent) for path in self._new_folders):
                storage.sync(folder)
        if not self._lease.renew(force=True):
            raise ConflictError(
                "this writer was paused until its lease lapsed; nothing was changed"
            )
        # From here on the commit may be in place, whatever goes wrong, so its files must stay.
        safe_before, self._published = self._published, self._published | commit.files
        try:
            storage.link(draft, commit_name(number))
        except OSError:
            # On a network file system a link can succeed and still report an error.
            taken = storage.exists(commit_name(number))
            if not taken or storage.read(commit_name(number)) != storage.read(draft):
                self._published = safe_before
                if taken:
                    return None
                raise
        storage.sync(COMMITS)
        return commit

    def _clean_up(self) -> None:
        lease = Lease(self.storage)
        try:
            with contextlib.suppress(ShardrankError):  # `check` reports damage; we leave all be.
                collect_garbage(self.storage, lease)
        finally:
            lease.release()
