"""How does a process say "I still need this"? By a file that it keeps touching."""

import contextlib
import re
import secrets
import threading
import time
import weakref
from typing import ClassVar

from ...shard.storage import Storage
from .manifest import LEASES

LEASE_SECONDS = 120.0
RENEW_SECONDS = 15.0
LEASE_NAME = re.compile(rf"{LEASES}/(?P<holder>[0-9a-f]{{16}})-(?P<commit>\d+)\.lease")


class Lease:
    """Protects one commit's files, if it names one, and all files that carry its holder's id.

    It is renewed only while `users` is above zero, so that an idle reader holds nothing back.
    """

    def __init__(self, storage: Storage, commit_number: int = 0) -> None:
        self.holder = secrets.token_hex(8)
        self.name = f"{LEASES}/{self.holder}-{commit_number}.lease"
        self.users = 0
        self._storage = storage
        storage.make_folder(LEASES)
        storage.write(self.name, [])
        self._renewed = time.time()
        self.release = weakref.finalize(self, _delete_quietly, storage, self.name)
        _Heartbeat.include(self)

    def renew(self, force: bool = False) -> bool:
        """False if the lease lapsed and was removed. Clean-up removes it before what it protects."""
        if force or time.time() - self._renewed > RENEW_SECONDS:
            try:
                self._storage.touch(self.name)
            except FileNotFoundError:
                return False
            self._renewed = time.time()
        return True


def _delete_quietly(storage: Storage, name: str) -> None:
    with contextlib.suppress(OSError):  # It will lapse.
        storage.delete(name)


class _Heartbeat:
    _leases: ClassVar[weakref.WeakSet[Lease]] = weakref.WeakSet()
    _lock = threading.Lock()
    _thread: threading.Thread | None = None

    @classmethod
    def include(cls, lease: Lease) -> None:
        with cls._lock:
            cls._leases.add(lease)
            if cls._thread is None or not cls._thread.is_alive():
                cls._thread = threading.Thread(target=cls._run, name="leases", daemon=True)
                cls._thread.start()

    @classmethod
    def _run(cls) -> None:
        while True:
            time.sleep(RENEW_SECONDS)
            cls._renew_all()

    @classmethod
    def _renew_all(cls) -> None:
        with cls._lock:
            in_use = [lease for lease in cls._leases if lease.users]
        for lease in in_use:
            with contextlib.suppress(OSError):  # There are several more tries before it lapses.
                lease.renew(force=True)
