"""How does the coordinator reach shards and run tasks? One Protocol, here served by threads."""

import os
import socket
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from ..shard.requests import Request, Segments, ShardHost
from ..shard.storage import Storage

Result = TypeVar("Result")
Task = Callable[[], Result]
CGROUP = Path("/sys/fs/cgroup")
_FEWEST_QUERIES_A_CHUNK = 16
_BYTES_WORTH_A_CHUNK = 1 << 17


class Capacity(NamedTuple):
    nodes: int
    cores: int  # of all nodes together
    node_cores: int  # of the largest node
    core_memory: int  # bytes for each core, on the node that has least


class ReplicaStatus(NamedTuple):
    shard: int
    node: str
    pid: int | None
    health: str  # ready, starting, silent or lost


class Pace(NamedTuple):
    """Into how many chunks a batch is cut to keep every core busy."""

    at_once: int  # in flight
    fewest: int  # for any but a tiny batch
    overlapping: int  # Each chunk costs rounds of calls, so this many pay only for much text.

    def chunks(self, queries: int, text_bytes: int, most_queries: int) -> int:
        return max(
            -(-queries // most_queries),
            min(self.fewest, queries // _FEWEST_QUERIES_A_CHUNK),
            min(self.overlapping, queries, text_bytes // _BYTES_WORTH_A_CHUNK),
        )


class Workers(Protocol):
    def submit(self, task: Task[Result], cores: int) -> Future[Result]: ...

    def cancel(self, running: Collection[Future[Any]]) -> None:
        """Return once the tasks have ended."""


class Runtime(Workers, Protocol):
    records_worth_a_call: int  # A shard reads this many in the time that a call to it takes.

    def capacity(self) -> Capacity: ...

    def pace(self, shards: int) -> Pace: ...

    def ask(self, shards: Sequence[Segments], requests: Mapping[int, Request]) -> dict[int, Any]:
        """Put each request to the shard of that number, and return the answers in that order."""
        ...

    def on_every_node(self, check: Task[str | None]) -> None:
        """Run a task on each. In a cluster, a problem that it returns is raised with the node."""

    def status(self, shards: int) -> list[ReplicaStatus]: ...

    def lend(self, shards: int) -> Any:
        """What a runtime in another process needs to use the same actors."""

    def close(self) -> None: ...


def local_capacity() -> Capacity:
    """What this process may use, within its container's limits."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota = _limits("cpu.max") or _limits("cpu/cpu.cfs_quota_us") + _limits("cpu/cpu.cfs_period_us")
    if len(quota) == 2:
        cores = min(cores, -(-quota[0] // quota[1]))
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    memory = min([physical, *_limits("memory.max"), *_limits("memory/memory.limit_in_bytes")])
    return Capacity(1, cores, cores, memory // cores)


def _limits(name: str) -> list[int]:
    """The numbers in a control group's file. No limit is written as `max` or -1."""
    try:
        return [int(word) for word in (CGROUP / name).read_text().split() if word.isdigit()]
    except OSError:
        return []


class Threads:
    def __init__(self, most: int) -> None:
        # For each process: a fork copies a pool, but not its threads.
        self._pools: dict[int, ThreadPoolExecutor] = defaultdict(
            lambda: ThreadPoolExecutor(most, thread_name_prefix="shardrank")
        )

    def submit(self, task: Task[Result], cores: int) -> Future[Result]:
        return self._pools[os.getpid()].submit(task)

    def cancel(self, running: Collection[Future[Any]]) -> None:
        futures.wait([future for future in running if not future.cancel()])

    def close(self) -> None:
        self._pools[os.getpid()].shutdown(wait=False, cancel_futures=True)


class ThreadsRuntime(Threads):
    """Everything in the calling process. Kernels release the GIL, so chunks run in parallel."""

    records_worth_a_call = 0

    def __init__(self, storage: Storage) -> None:
        self._capacity = local_capacity()
        super().__init__(self._capacity.cores)
        self._hosts: dict[int, ShardHost] = defaultdict(lambda: ShardHost(storage))

    def capacity(self) -> Capacity:
        return self._capacity

    def pace(self, shards: int) -> Pace:
        cores = self._capacity.cores
        return Pace(cores, cores, cores)

    def ask(self, shards: Sequence[Segments], requests: Mapping[int, Request]) -> dict[int, Any]:
        return {
            number: request.answer(self._hosts[number].shard(shards[number]))
            for number, request in requests.items()
        }

    def on_every_node(self, check: Task[str | None]) -> None:
        check()

    def lend(self, shards: int) -> Any:
        return ()

    def status(self, shards: int) -> list[ReplicaStatus]:
        return [ReplicaStatus(n, socket.gethostname(), os.getpid(), "ready") for n in range(shards)]

    def close(self) -> None:
        super().close()
        self._hosts.clear()


def run_in_order(
    workers: Workers, tasks: Iterable[Task[Result]], at_once: int, cores: int = 1
) -> Generator[Result, None, None]:
    """Tasks are drawn lazily, and few results wait to be taken. Leaving early cancels the rest."""
    pending: deque[Future[Result]] = deque()
    remaining = iter(tasks)
    try:
        while True:
            running = [future for future in pending if not future.done()]
            has_room = len(running) < at_once and len(pending) < 2 * at_once
            if has_room and (task := next(remaining, None)) is not None:
                pending.append(workers.submit(task, cores))
                continue
            if not pending:
                return
            if pending[0].done():
                yield pending.popleft().result()
            else:
                futures.wait(running, return_when=futures.FIRST_COMPLETED)
    finally:
        workers.cancel(pending)
