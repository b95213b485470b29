"""How are the coordinator's calls and tasks carried out on Ray?"""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import ray
from ray.exceptions import RayError

from ...coordinator.runtime import Capacity, Pace, ReplicaStatus, Result, Task
from ...shard.errors import ShardLostError, ShardrankError
from ...shard.requests import Gather, Request, Segments
from ...shard.storage import Storage
from .calls import POLL_SECONDS, Call, call_directly
from .messages import pack_requests, unpack_answer
from .nodes import NodeChecks
from .replica import Replica
from .replicas import Loans, Replicas
from .session import (
    acquire_ray,
    check_not_inherited,
    is_inherited,
    is_private,
    release_ray,
    working_nodes,
)
from .tasks import Tasks

_TEND_SECONDS = 1.0


class RayRuntime:
    def __init__(
        self, storage: Storage, address: str | None, copies: int,
        say: Callable[[str], None], loans: Loans = (),
    ) -> None:  # fmt: skip
        acquire_ray(address, say)
        self._is_private = is_private()
        # A call by socket is cheap. Through Ray, more would push a reply past the 100 KB that it
        # sends without its object store.
        self.records_worth_a_call = 20 if self._is_private else 50
        self._copies, self._is_borrower = copies, bool(loans)
        self._checks = NodeChecks(storage)
        self._replicas = Replicas(storage, copies, self._checks, loans)
        self._tasks = Tasks()
        self._capacity: tuple[float, Capacity] | None = None
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="shardrank-keeper", daemon=True)
        self._keeper.start()

    def capacity(self) -> Capacity:
        if self._capacity is None or time.monotonic() - self._capacity[0] > 10:
            self._check_open()
            nodes = working_nodes()
            cores = [node.cores for node in nodes]
            memory = min(node.memory // node.cores for node in nodes) or 1 << 30
            self._capacity = time.monotonic(), Capacity(len(nodes), sum(cores), max(cores), memory)
        return self._capacity[1]

    def pace(self, shards: int) -> Pace:
        """While some chunks are scored, one more is analysed or merged."""
        cores = self.capacity().cores
        scored = max(self._copies, -(-cores // shards))
        # Shards that outnumber the cores keep them busy without that.
        return Pace(scored + 1, scored, scored + 1 if shards <= cores else 1)

    def submit(self, task: Task[Result], cores: int) -> Future[Result]:
        self._check_open()
        spread = self._capacity is not None and self._capacity[1].nodes > 1
        return self._tasks.submit(task, cores, spread)

    def cancel(self, running: Collection[Future[Any]]) -> None:
        self._tasks.cancel(running)

    def on_every_node(self, check: Task[str | None]) -> None:
        self._check_open()
        self._checks.require(check)

    def ask(self, shards: Sequence[Segments], requests: Mapping[int, Request]) -> dict[int, Any]:
        self._check_open()
        self._replicas.cover(len(shards))
        messages = pack_requests(shards, requests)
        answers = (
            call_directly(self._replicas, messages, self._check_open) if self._is_private else {}
        )
        if left := {shard: message for shard, message in messages.items() if shard not in answers}:
            answers |= self._call(left, requests)
        answers = {shard: unpack_answer(requests[shard], answers[shard]) for shard in requests}
        for shard, message in messages.items():
            self._replicas.recent[shard][type(requests[shard])] = message
        return answers

    def status(self, shards: int) -> list[ReplicaStatus]:
        """Pings every copy, and waits for those that are starting."""
        self._check_open()
        self._replicas.cover(shards)
        groups = self._replicas.by_shard[:shards]
        asked = [(shard, r, r.pongs) for shard, group in enumerate(groups) for r in group.copy()]
        # The first answer may be to an older ping, which says nothing about now.
        while waiting := [r for _, r, pongs in asked if r.pongs < pongs + 2 and not _is_down(r)]:
            for replica in waiting:
                self._replicas.poll(replica)
            time.sleep(0.005)
        for shard in {shard for shard, replica, _ in asked if replica.is_lost}:
            with contextlib.suppress(ShardLostError):
                self._replicas.repair(shard)
        return [ReplicaStatus(shard, r.node.label, r.pid, _health(r)) for shard, r, _ in asked]

    def lend(self, shards: int) -> Loans:
        self._check_open()
        self._replicas.cover(shards)
        return self._replicas.lend()

    def close(self) -> None:
        if is_inherited():  # The actors are the parent's.
            return
        self._closing.set()
        try:
            if threading.current_thread() is not self._keeper:
                self._keeper.join(timeout=10)  # It may be waiting for a head that is gone.
            if ray.is_initialized():
                self._replicas.end_all()
        finally:
            release_ray()

    def _call(self, messages: dict[int, bytes], requests: Mapping[int, Request]) -> dict[int, Any]:
        self._check_open()
        calls: list[Call] = []
        answers: dict[int, Any] = {}
        try:
            for shard, message in messages.items():
                calls.append(Call(self._replicas, shard, message, type(requests[shard]) is Gather))
            with contextlib.suppress(RayError):  # Usually all are back before the first check.
                replies = ray.get(_replies(calls), timeout=POLL_SECONDS)
                answers = dict(zip(messages, replies, strict=True))
            while waiting := [call for call in calls if call.shard not in answers]:
                self._check_open()
                for call in waiting:
                    call.attend(answers)
                if replies := _replies([call for call in waiting if call.shard not in answers]):
                    ray.wait(replies, timeout=POLL_SECONDS)
            return answers
        finally:
            for call in calls:
                call.finish()

    def _check_open(self) -> None:
        """Any call to a Ray that has stopped would start a new one, which is not private."""
        check_not_inherited()
        if self._closing.is_set() or not ray.is_initialized():
            raise ShardrankError("this Index was closed, or its Ray shut down; open it again")

    def _keep(self) -> None:
        while not self._closing.wait(_TEND_SECONDS) and ray.is_initialized():
            # On one machine, the next call finds a lone lost copy soon enough.
            if self._is_private and self._copies == 1:
                continue
            with contextlib.suppress(RayError, ShardrankError, OSError):  # Calls report these.
                self._tasks.give_up_on_stuck()
                if self._replicas.by_shard and not self._is_borrower:
                    self._replicas.tend()


def _replies(calls: Sequence[Call]) -> list[Any]:
    return [reply for call in calls for reply in call.replies.values()]


def _is_down(replica: Replica) -> bool:
    return replica.is_lost or (replica.is_suspect and bool(replica.pid))


def _health(replica: Replica) -> str:
    if _is_down(replica):
        return "lost" if replica.is_lost else "silent"
    return "ready" if replica.is_ready else "starting"
