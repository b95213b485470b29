"""Where does an index's work run? The runtime starts when it is first needed."""

import dataclasses
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ...coordinator.commits.session import WriteSession
from ...coordinator.commits.snapshots import Snapshots
from ...coordinator.runtime import Runtime, ThreadsRuntime
from ...coordinator.searcher import Searcher
from ...coordinator.writing.budget import Budget
from ...shard.errors import ShardrankError
from ...shard.warmup import ensure_compiled
from ..storage.locations import open_storage
from ..storage.visibility import problem_with_index
from .options import RuntimeOptions
from .progress import Reporter


class Connection:
    def __init__(
        self, path: str | os.PathLike[str], options: RuntimeOptions, loans: Any = ()
    ) -> None:
        """`loans` are the actors of the Connection that this one is a pickled copy of."""
        self.storage, self._loans = open_storage(path, options.cache_dir), loans
        self.options = options
        self.reporter = Reporter(options.quiet)
        self.snapshots = Snapshots(self.storage)
        self._runtime: Runtime | None = None
        self._lock = threading.Lock()
        self._stop = lambda: None
        self._closed = False
        self._checked_sessions = weakref.WeakSet[WriteSession]()
        self._checked_probe: list[str] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        ray, loans = sys.modules.get("ray"), self._loans
        if ray and ray.is_initialized() and not (loans and self._runtime is None):
            with self.snapshots.newest() as commit:
                loans = self.runtime.lend(len(commit.shards))
        cache_dir = getattr(self.storage, "cache_dir", None)  # No longer relative to our folder.
        options = dataclasses.replace(self.options, quiet=True, cache_dir=cache_dir)
        return Connection, (self.storage.root, options, loans)

    @property
    def runtime(self) -> Runtime:
        with self._lock:
            if self._closed:
                raise ShardrankError("this Index is closed; open it again")
            if self._runtime is None:
                ensure_compiled(self.reporter.say)
                self._runtime = self._start()
                self._stop = weakref.finalize(self, self._runtime.close)
            return self._runtime

    def announce(self) -> None:
        nodes, cores, *_ = self.runtime.capacity()
        self.reporter.say(
            f"Runtime: {self.options.runtime or 'ray'}, {nodes} node(s), {cores} core(s)."
        )

    def budget(self, memory: int | None) -> Budget:
        return Budget.of(self.runtime, memory)

    @contextmanager
    def searcher(self, allow_partial: bool = False, profile: bool = False) -> Iterator[Searcher]:
        runtime = self.runtime
        with self.snapshots.newest() as commit:
            if commit.settings.probe != self._checked_probe:
                commit.settings.checked_analyzer()
                self._checked_probe = commit.settings.probe
            yield Searcher(runtime, commit, allow_partial, profile)

    @contextmanager
    def session(self, resume: bool = False) -> Iterator[WriteSession]:
        session = WriteSession(self.storage, resume)
        try:
            with session:
                try:
                    yield session
                finally:
                    self.snapshots.let_go()  # Or our own lease would hold back the clean-up.
        finally:
            if session.left_work:
                self.reporter.say("The finished part of the work is kept; --resume reuses it.")
        if self.storage.is_remote and self._runtime:
            with suppress(ShardrankError, OSError):  # The change is made; the next one trims too.
                self._runtime.on_every_node(self.storage.trim_copies)

    def write_budget(self, session: WriteSession, memory: int | None) -> Budget:
        """Also makes sure, once for each session, that every node sees the index."""
        if session not in self._checked_sessions:
            session.check_lease()
            self.runtime.on_every_node(
                partial(problem_with_index, self.storage, session.lease.name)
            )
            self._checked_sessions.add(session)
        return self.budget(memory)

    def close(self) -> None:
        with self._lock:
            self._closed, self._runtime = True, None
        self._stop()
        self.snapshots.let_go()

    def _start(self) -> Runtime:
        if self.options.runtime == "threads":
            return ThreadsRuntime(self.storage)
        from ..ray_runtime.runtime import RayRuntime

        options, say = self.options, self.reporter.say
        return RayRuntime(self.storage, options.address, options.replicas, say, self._loans)
