"""How are the coordinator's calls and tasks carried out on Ray?"""

import contextlib
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from ...coordinator.runtime import Capacity, ReplicaStatus, Result, Task
from ...shard.errors import ShardLostError, ShardrankError
from ...shard.requests import Request, Segments, encode
from ...shard.storage import Storage
from ...shard.warmup import ensure_compiled
from .replicas import Replica, Replicas
from .session import acquire_ray, release_ray, working_nodes

_POLL_SECONDS = 0.2
# How long a ping may go unanswered. Giving up on a shard's only copy costs more than waiting.
_PATIENCE_WITH_A_SPARE, _PATIENCE_ALONE = 1.25, 10.0
_RETRIES = 3


def _run(task: Task[Result]) -> Result:
    ensure_compiled()
    return task()


_run_task: Any = ray.remote(_run)


def _own_error(error: BaseException) -> BaseException:
    """What a task or an actor raised, without Ray's traceback in its message."""
    if isinstance(error, RayTaskError):
        return error.cause if isinstance(error.cause, ShardrankError | OSError) else error
    return ShardrankError(f"a task was lost, also when tried again: {str(error).splitlines()[0]}")


@dataclass
class _Call:
    shard: int
    message: tuple[bytes, bytes]
    replica: Replica
    reply: Any
    retries: int = 0


class RayRuntime:
    def __init__(
        self, storage: Storage, address: str | None, copies: int, say: Callable[[str], None]
    ) -> None:
        acquire_ray(address, say)
        self._copies = copies
        self._replicas = Replicas(storage, copies)
        self._tasks: dict[Future[Any], Any] = {}
        self._capacity: tuple[float, Capacity] | None = None

    def capacity(self) -> Capacity:
        if self._capacity is None or time.monotonic() - self._capacity[0] > 10:
            nodes = working_nodes()
            cores = [node.cores for node in nodes]
            memory = min(node.memory // node.cores for node in nodes) or 1 << 30
            self._capacity = time.monotonic(), Capacity(len(nodes), sum(cores), max(cores), memory)
        return self._capacity[1]

    def chunks_at_once(self, shards: int) -> int:
        return max(self._copies, -(-self.capacity().cores // shards)) + 1

    def submit(self, task: Task[Result], cores: int) -> Future[Result]:
        reference = _run_task.options(num_cpus=cores).remote(task)
        future: Future[Result] = Future()
        self._tasks[future] = reference

        def finish(done: Future[Result]) -> None:
            self._tasks.pop(future, None)
            if error := done.exception():
                future.set_exception(_own_error(error))
            else:
                future.set_result(done.result())

        reference.future().add_done_callback(finish)
        return future

    def cancel(self, running: Collection[Future[Any]]) -> None:
        for future in running:
            if reference := self._tasks.get(future):
                ray.cancel(reference, force=True)
        futures.wait(running, timeout=10)

    def ask(self, shards: Sequence[Segments], requests: Mapping[int, Request]) -> dict[int, Any]:
        self._replicas.cover(len(shards))
        encoded = {id(request): request for request in requests.values()}
        encoded = {key: encode(request) for key, request in encoded.items()}
        calls = [self._send(n, (encode(shards[n]), encoded[id(r)])) for n, r in requests.items()]
        answers: dict[int, Any] = {}
        try:
            with contextlib.suppress(RayError):  # Usually all are back before the first check.
                replies = ray.get([call.reply for call in calls], timeout=_POLL_SECONDS)
                return dict(zip(requests, replies, strict=True))
            while waiting := [call for call in calls if call.shard not in answers]:
                for call in waiting:
                    self._attend(call, answers)
                if replies := [call.reply for call in waiting if call.shard not in answers]:
                    ray.wait(replies, timeout=_POLL_SECONDS)
            return answers
        finally:
            for call in calls:
                self._replicas.done(call.replica)

    def status(self, shards: int) -> list[ReplicaStatus]:
        """Waits for first starts. A replica found lost is reported so once, and replaced."""
        self._replicas.cover(shards)
        statuses = []
        for shard in range(shards):
            for replica in list(self._replicas.by_shard[shard]):
                lost = not replica.answers_ping(_PATIENCE_WITH_A_SPARE)
                statuses.append(
                    ReplicaStatus(shard, replica.node_id, replica.pid, "lost" if lost else "ready")
                )
                if lost:
                    self._replicas.replace(shard, replica)
        return statuses

    def close(self) -> None:
        if ray.is_initialized():
            self._replicas.end_all()
        release_ray()

    def _send(self, shard: int, message: tuple[bytes, bytes]) -> _Call:
        replica = self._replicas.pick(shard)
        return _Call(shard, message, replica, replica.actor.answer.remote(*message))

    def _attend(self, call: _Call, answers: dict[int, Any]) -> None:
        """Take the answer if it is there, and ask another replica if it never will be."""
        try:
            answers[call.shard] = ray.get(call.reply, timeout=0)
            return
        except RayTaskError as error:
            raise _own_error(error) from None
        except GetTimeoutError:
            spare = self._replicas.has_spare(call.shard, call.replica)
            if not call.replica.is_lost(_PATIENCE_WITH_A_SPARE if spare else _PATIENCE_ALONE):
                return
            cause = "it does not answer"
        except RayError as error:
            cause = str(error).splitlines()[0]
        self._replicas.replace(call.shard, call.replica)
        if call.retries >= _RETRIES + self._copies:
            raise ShardLostError(call.shard, f"{call.retries + 1} tries failed; {cause}")
        self._replicas.done(call.replica)
        again = self._send(call.shard, call.message)
        call.replica, call.reply, call.retries = again.replica, again.reply, call.retries + 1
