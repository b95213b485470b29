"""Where does an index's work run? The runtime starts when it is first needed."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from ...coordinator.commits.snapshots import Snapshots
from ...coordinator.runtime import Runtime, ThreadsRuntime
from ...coordinator.searcher import Searcher
from ...coordinator.writing.budget import Budget
from ...shard.errors import ShardrankError
from ...shard.storage import Storage
from ...shard.warmup import ensure_compiled
from .options import RuntimeOptions
from .progress import Reporter


class Connection:
    def __init__(self, path: str | os.PathLike[str], options: RuntimeOptions) -> None:
        self.storage = Storage(os.path.abspath(os.path.expanduser(path)))
        self.options = options
        self.reporter = Reporter(options.quiet)
        self.snapshots = Snapshots(self.storage)
        self._runtime: Runtime | None = None
        self._lock = threading.Lock()
        self._stop = lambda: None
        self._closed = False
        self._checked_probe: list[str] | None = None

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
    def searcher(self) -> Iterator[Searcher]:
        runtime = self.runtime
        with self.snapshots.newest() as commit:
            if commit.settings.probe != self._checked_probe:
                commit.settings.checked_analyzer()
                self._checked_probe = commit.settings.probe
            yield Searcher(runtime, commit)

    def close(self) -> None:
        with self._lock:
            self._closed, self._runtime = True, None
        self._stop()
        self.snapshots.let_go()

    def _start(self) -> Runtime:
        if self.options.runtime == "threads":
            return ThreadsRuntime(self.storage)
        from ..ray_runtime.runtime import RayRuntime

        return RayRuntime(
            self.storage, self.options.address, self.options.replicas, self.reporter.say
        )
