"""Is this actor alive? Our own pings say so long before Ray does."""

import contextlib
import math
import secrets
import time
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...shard.storage import Storage
from .actor import ShardActor
from .direct import Lines
from .session import Node, private_folder

# Seconds of silence after which calls go to another copy as well, which costs little if we are
# wrong, and after which the actor is replaced, which costs a cold start.
SUSPECT_SECONDS, LOST_SECONDS, START_SECONDS = 0.8, 10.0, 120.0
_LONGEST_STEP = 1.5
_NAMESPACE = "shardrank"
# With task events, the head would keep a record of every call, and grow.
_Actor = cast(Any, ray.remote)(
    num_cpus=0, enable_task_events=False, concurrency_groups={"ping": 1, "quick": 1}
)(ShardActor)


class Loan(NamedTuple):
    """Lets another process find an actor. Unlike a handle, it survives any kind of pickling."""

    name: str
    node: Node
    pid: int | None


class Replica:
    """Not safe across threads: Replicas holds the lock."""

    def __init__(self, actor: Any, loan: Loan, owned: bool) -> None:
        self.actor, self.owned = actor, owned
        self.name, self.node, self.pid = loan  # The pid is known once it has started.
        self.lines: Lines | None = None
        self.calls = self.last_call = self.pongs = 0
        self._silence, self._polled = 0.0, time.monotonic()
        self._ping: Any = None
        self._warming: list[Any] = []

    @staticmethod
    def start(storage: Storage, node: Node, threads: int, warm_up: Iterable[bytes]) -> "Replica":
        name, folder = secrets.token_hex(16), private_folder()
        socket_path = folder and folder / name
        # Not soft, or Ray would put it anywhere, the head included, while a node is new to it.
        placement = NodeAffinitySchedulingStrategy(node.id, soft=False)
        actor = _Actor.options(
            name=name, namespace=_NAMESPACE, scheduling_strategy=placement, max_concurrency=threads
        ).remote(storage, threads, socket_path)
        replica = Replica(actor, Loan(name, node, None), owned=True)
        replica.lines = socket_path and Lines(socket_path)
        replica._warming = [actor.answer.remote(message) for message in warm_up]
        replica.poll()
        return replica

    @staticmethod
    def borrow(loan: Loan) -> "Replica | None":
        try:
            return Replica(ray.get_actor(loan.name, _NAMESPACE), loan, owned=False)
        except ValueError:
            return None

    @property
    def is_lost(self) -> bool:
        return self._silence > (LOST_SECONDS if self.pid else START_SECONDS)

    @property
    def is_suspect(self) -> bool:
        return self._silence > (SUSPECT_SECONDS if self.pid else LOST_SECONDS)

    @property
    def is_ready(self) -> bool:
        return bool(self.pid) and not self._warming and not self.is_suspect

    def mark_lost(self) -> None:
        self._silence = math.inf

    def poll(self, ask_again: bool = True) -> None:
        """Take the answer to the last ping, or count the silence. Never waits."""
        now, before = time.monotonic(), self._polled
        self._polled = now
        try:
            if self._ping is not None and not self.is_lost:
                # A long gap between polls means that we were paused, and says nothing of the actor.
                self._silence += min(now - before, _LONGEST_STEP)
                self.pid = cast(int, ray.get(self._ping, timeout=0))
                self._ping, self._silence, self.pongs = None, 0.0, self.pongs + 1
            if self._ping is None and ask_again:
                self._ping = self.actor.ping.remote()
            with contextlib.suppress(RayTaskError):  # The real calls will report it.
                ray.get(self._warming, timeout=0)
            self._warming = []
        except GetTimeoutError:
            pass
        except RayError:
            self.mark_lost()

    def end(self) -> None:
        if self.lines:
            self.lines.close()
        with contextlib.suppress(RayError, ValueError):
            if self.owned:
                ray.kill(self.actor)
