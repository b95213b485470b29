"""Where do a shard's actors live, which one gets the next call, and is it still alive?"""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, cast

import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...shard.storage import Storage
from .actor import ShardActor
from .session import Node, working_nodes

START_SECONDS = 120.0
_DISTRUST_SECONDS = 90.0  # Ray takes about a minute to notice a frozen node.
_Actor = cast(Any, ray.remote)(num_cpus=0, concurrency_groups={"ping": 1})(ShardActor)


def choose_node(
    nodes: Sequence[Node],
    load: Counter[str],
    siblings: Collection[str],
    distrusted: Collection[str],
) -> Node:
    """Away from trouble, then from the shard's other copies, then where cores are least shared."""
    return min(
        nodes, key=lambda n: (n.id in distrusted, n.id in siblings, (load[n.id] + 1) / n.cores)
    )


class Replica:
    def __init__(self, storage: Storage, node: Node, threads: int) -> None:
        self.node_id = node.id
        self.pid: int | None = None  # Known once it has started.
        self.calls = self.last_call = 0
        # Soft, so that Ray moves it if the node has just died.
        placement = NodeAffinitySchedulingStrategy(node.id, soft=True)
        self.actor = _Actor.options(scheduling_strategy=placement, max_concurrency=threads).remote(
            storage
        )
        self._ping: tuple[Any, float] | None = self.actor.ping.remote(), time.monotonic()

    def is_lost(self, patience: float) -> bool:
        """Whether a ping has failed or gone unanswered too long. Sends one if none is out."""
        ping, sent = self._ping = self._ping or (self.actor.ping.remote(), time.monotonic())
        try:
            self.node_id, self.pid = ray.get(ping, timeout=0)
        except GetTimeoutError:
            return time.monotonic() - sent > (patience if self.pid else START_SECONDS)
        except RayError:
            return True
        self._ping = None
        return False

    def answers_ping(self, patience: float) -> bool:
        self.is_lost(patience)  # Takes any earlier answer, which says nothing about now.
        while not self.is_lost(patience):
            if self._ping is None:
                return True
            time.sleep(0.002)
        return False

    def end(self) -> None:
        with contextlib.suppress(RayError, ValueError):
            ray.kill(self.actor)


class Replicas:
    """All the actors of one index."""

    def __init__(self, storage: Storage, copies: int) -> None:
        self._storage, self._copies = storage, copies
        self.by_shard: list[list[Replica]] = []
        self._distrusted_until: dict[str, float] = {}
        self._lock = threading.RLock()
        self._calls = 0

    def cover(self, shards: int) -> None:
        """Have actors for at least this many shards. Those beyond may still serve older commits."""
        with self._lock:
            nodes = working_nodes() if len(self.by_shard) < shards else []
            while len(self.by_shard) < shards:
                self.by_shard.append([])
                for _ in range(self._copies):
                    self._start(len(self.by_shard) - 1, nodes, shards)

    def pick(self, shard: int) -> Replica:
        """One that has started, on a trusted node, with the least to do; in turn among equals."""
        with self._lock:
            replicas = self.by_shard[shard]
            if len(replicas) > 1:
                for starting in (replica for replica in replicas if not replica.pid):
                    starting.is_lost(START_SECONDS)
            distrusted = self._distrusted()
            replica = min(
                replicas, key=lambda r: (not r.pid, r.node_id in distrusted, r.calls, r.last_call)
            )
            self._calls += 1
            replica.calls, replica.last_call = replica.calls + 1, self._calls
            return replica

    def done(self, replica: Replica) -> None:
        with self._lock:
            replica.calls -= 1

    def has_spare(self, shard: int, replica: Replica) -> bool:
        return any(other.pid for other in self.by_shard[shard] if other is not replica)

    def replace(self, shard: int, lost: Replica) -> None:
        with self._lock:
            if lost in self.by_shard[shard]:
                self._distrusted_until[lost.node_id] = time.monotonic() + _DISTRUST_SECONDS
                nodes = working_nodes()
                self.by_shard[shard].remove(lost)
                self._start(shard, nodes, len(self.by_shard))
                lost.end()

    def end_all(self) -> None:
        with self._lock:
            for replicas in self.by_shard:
                for replica in replicas:
                    replica.end()

    def _distrusted(self) -> set[str]:
        return {node for node, until in self._distrusted_until.items() if until > time.monotonic()}

    def _start(self, shard: int, nodes: Sequence[Node], shards: int) -> None:
        load = Counter(replica.node_id for replicas in self.by_shard for replica in replicas)
        siblings = [replica.node_id for replica in self.by_shard[shard]]
        node = choose_node(nodes, load, siblings, self._distrusted())
        share = -(-sum(node.cores for node in nodes) // (shards * self._copies))
        self.by_shard[shard].append(Replica(self._storage, node, min(share, node.cores)))
