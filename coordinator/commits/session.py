"""How does a writer make files and publish them, all or nothing?"""

import contextlib
import itertools
import os
import secrets
from typing import NamedTuple, Self

import msgspec

from ...shard.errors import ConflictError, MissingFileError, ShardrankError
from ...shard.storage import Storage
from .cleanup import collect_garbage, draft_name, lease_holders, our_files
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

_LAPSED = "this writer was paused until its lease lapsed; its change was not made"


class Files(NamedTuple):
    """Lets a task on any node name new files as its writer's."""

    storage: Storage
    holder: str
    resumable: bool = False  # Whether finished files get receipts: see receipts.py.
    resumes: tuple[str, ...] = ()  # Earlier writers, whose finished files may be taken over.

    def new_name(self, folder: str, extension: str) -> str:
        return f"{folder}/{self.holder}-{secrets.token_hex(6)}.{extension}"


def serial_of(name: str) -> str:
    """The part of a file's name that stays when another writer takes it over."""
    return name.rpartition("-")[2]


class WriteSession:
    """On exit, whatever was written and not published is deleted, unless it can be resumed."""

    def __init__(self, storage: Storage, resume: bool = False) -> None:
        self.storage, self._resume = storage, resume
        self._kept: set[str] = set()  # Files of commits that are, or may be, published.
        self._has_published = False
        self.left_work = False
        self.reads = itertools.count()  # Numbers the inputs, alike in a run and in its resumption.

    def __enter__(self) -> Self:
        self._new_folders = self.storage.missing_folders()
        for folder in FOLDERS:
            self.storage.make_folder(folder)
        self.lease = Lease(self.storage)
        self.lease.users = 1
        resumes = tuple(sorted(self._with_receipts())) if self._resume else ()
        self.files = Files(self.storage, self.lease.holder, resumes=resumes)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # The outcome is settled by now. What cannot be removed is left to a later clean-up.
        storage, lapsed = self.storage, False
        with contextlib.suppress(OSError):
            lapsed = isinstance(error, MissingFileError) and not self.lease.renew(force=True)
            self._remove_unpublished(failed=error is not None and not self._has_published)
        self.lease.release()
        with contextlib.suppress(OSError):
            if self._has_published or latest_number(storage):
                self._clean_up()
            elif not storage.names(LEASES):  # A first build failed: leave no trace.
                for folder in (*FOLDERS, *self._new_folders):
                    storage.delete_folder_if_empty(folder)
        if lapsed:
            raise ConflictError(_LAPSED) from error

    def check_lease(self) -> None:
        if not self.lease.renew(force=True):
            raise ConflictError(_LAPSED)

    def keep_work(self) -> None:
        """From now on, what is finished outlives a failure."""
        self.files = self.files._replace(resumable=True)

    def start_afresh(self) -> bool:
        """Free the space that failed writers hold for a resume. Returns whether there was any."""
        holders = self._with_receipts() - lease_holders(self.storage)
        self._discard(holders)
        return bool(holders)

    def publish(self, content: Commit) -> Commit | None:
        """Make this the successor of the commit whose number it has. None if another came first."""
        storage, number = self.storage, content.number + 1
        commit = msgspec.structs.replace(content, number=number, id=secrets.token_hex(16))
        draft, name = draft_name(self.lease.holder, number), commit_name(number)
        storage.write(draft, [encoded := commit.encode()])
        storage.sync(draft)
        storage.sync(SEGMENTS)
        if number == 1:
            storage.sync(".")
            with contextlib.suppress(PermissionError):  # Then we did not make it.
                for folder in {storage.root, *self._new_folders}:
                    storage.sync(os.path.dirname(folder))
        self.check_lease()
        # From here on the commit may be in place, or still on its way, whatever goes wrong.
        kept_before, self._kept = self._kept, self._kept | commit.files | {draft}
        try:
            storage.link(draft, name)
        except OSError:
            # Over a network, a write can succeed and still report an error.
            if not storage.exists(name):
                raise
            if (found := storage.read(name)) != encoded:
                if found:  # One that is already collected does not say whose it was.
                    self._kept = kept_before
                return None
        self._kept.remove(draft)
        self._has_published = True
        try:
            storage.sync(COMMITS)
        except OSError as error:
            raise ShardrankError(
                f"commit {number} is in place, but may not survive a power cut: {error}"
            ) from error
        return commit

    def _remove_unpublished(self, failed: bool) -> None:
        files = our_files(self.storage, SCRATCH) | our_files(self.storage, SEGMENTS)
        own = [name for name, holder in files.items() if holder == self.lease.holder]
        self.left_work = failed and {"receipt", "staged"} <= {name.split(".")[-1] for name in own}
        for name in own:
            resumable = self.left_work and name.endswith((".receipt", ".staged", ".segment"))
            if name not in self._kept and not resumable:
                self.storage.delete(name)
        if self.files.resumes and not failed:
            # A killed writer's lease lingers. That we took over its work says it is not coming back.
            taken = {serial_of(name) for name in own if name.endswith(".staged")}
            sources = {holder for name, holder in files.items() if serial_of(name) in taken}
            self._discard(set(self.files.resumes) - (lease_holders(self.storage) - sources))

    def _with_receipts(self) -> set[str]:
        scratch = our_files(self.storage, SCRATCH)
        return {holder for name, holder in scratch.items() if name.endswith(".receipt")}

    def _discard(self, holders: set[str]) -> None:
        """No commit names scratch files. Segments are left to the clean-up, which knows."""
        for name, holder in our_files(self.storage, SCRATCH).items():
            if holder in holders and not name.endswith(".draft"):
                self.storage.delete(name)

    def _clean_up(self) -> None:
        lease = Lease(self.storage)
        try:
            with contextlib.suppress(ShardrankError):  # `check` reports damage; we leave all be.
                collect_garbage(self.storage, lease)
        finally:
            lease.release()
