"""Which commit does a reader see? The newest when it asks, kept whole until it has finished."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...shard.errors import ConflictError, InputError, MissingFileError
from ...shard.storage import Storage
from .leases import Lease
from .manifest import COMMITS, Commit, commit_name, latest_commit


class _Snapshot:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        while True:
            self.commit = latest_commit(storage)
            try:
                self.lease = Lease(storage, self.commit.number)
            except OSError:  # A read-only or full disk can still be searched.
                self.lease = None
            self._identity = self._manifest_identity()
            # Still the newest with the lease in place, so any clean-up of it will see the lease.
            if not self.is_superseded():
                return

    def is_superseded(self) -> bool:
        self._storage.refresh(COMMITS)
        if self._storage.exists(commit_name(self.commit.number + 1)):
            return True
        return self._manifest_identity() != self._identity  # The folder was made anew.

    def is_current(self) -> bool:
        try:
            return (self.lease is None or self.lease.renew()) and not self.is_superseded()
        except OSError:  # A new snapshot will do without a lease, or report the error.
            return False

    def is_leased(self) -> bool:
        return self.lease is not None and self.lease.renew(force=True)

    def _manifest_identity(self) -> object:
        try:
            return self._storage.stat(commit_name(self.commit.number))
        except FileNotFoundError:
            return None


class Snapshots:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._lock = threading.Lock()
        self._newest: _Snapshot | None = None
        self._has_opened = False

    @contextmanager
    def newest(self) -> Iterator[Commit]:
        snapshot = self._acquire()
        try:
            yield snapshot.commit
        except MissingFileError as error:
            if snapshot.is_superseded() and not snapshot.is_leased():
                raise ConflictError(
                    f"commit {snapshot.commit.number} was cleaned up while in use: this process was "
                    "paused until its lease lapsed, or cannot write one; try again"
                ) from error
            raise
        finally:
            with self._lock:
                if snapshot.lease:
                    snapshot.lease.users -= 1
                self._release_if_unused(snapshot)

    def let_go(self) -> None:
        """Hold no commit back but those in use."""
        with self._lock:
            self._replace(None)

    def _acquire(self) -> _Snapshot:
        # Checked outside the lock: on an object store, that takes two requests.
        seen = self._newest
        is_current = seen is not None and seen.is_current()
        with self._lock:
            snapshot = self._newest
            if snapshot is None or not (is_current if snapshot is seen else snapshot.is_current()):
                self._replace(snapshot := self._open())
            if snapshot.lease:
                snapshot.lease.users += 1
            return snapshot

    def _open(self) -> _Snapshot:
        try:
            snapshot = _Snapshot(self._storage)
        except InputError:
            if not self._has_opened:
                raise
            # No fault of the caller's, who may well try again: a mount can come back.
            raise MissingFileError(f"the index at {self._storage.root} is gone") from None
        self._has_opened = True
        return snapshot

    def _replace(self, snapshot: _Snapshot | None) -> None:
        previous, self._newest = self._newest, snapshot
        if previous:
            self._release_if_unused(previous)

    def _release_if_unused(self, snapshot: _Snapshot) -> None:
        if snapshot is not self._newest and snapshot.lease and not snapshot.lease.users:
            snapshot.lease.release()
