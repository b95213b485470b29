"""Which actors serve an index, which one gets the next call, and what replaces a lost one?"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from ...shard.errors import ShardLostError, ShardrankError
from ...shard.storage import Storage
from .nodes import NodeChecks, run_on
from .placement import can_spread, choose_node
from .replica import Loan, Replica
from .session import Node, working_nodes

Loans = Sequence[Sequence[Loan]]  # for each shard
_SECONDS_BEFORE_REBUILDING_AGAIN = 5.0


class Replicas:
    def __init__(self, storage: Storage, copies: int, checks: NodeChecks, loans: Loans) -> None:
        self._storage, self._copies, self._checks = storage, copies, checks
        self.by_shard = [[r for r in map(Replica.borrow, shard) if r] for shard in loans]
        # The last request of each kind, with which a new copy warms up before it takes calls.
        self.recent: dict[int, dict[type, bytes]] = defaultdict(dict)
        self._distrusted: dict[str, Any] = {}  # For each node, a task that will clear its name.
        self._retired: list[Replica] = []
        self._rebuilt: dict[int, float] = {}
        self._lock = threading.RLock()
        self._calls, self._ended = 0, False

    def cover(self, shards: int) -> None:
        """Have actors for at least this many shards. Those beyond may still serve older commits."""
        if len(self.by_shard) < shards:
            silent = self._checks.require_index()
            with self._lock:
                for node in silent:
                    self._distrust(node)
                nodes, first = working_nodes(), len(self.by_shard)
                self.by_shard += [[] for _ in range(first, shards)]
                for shard in range(first, shards):
                    self._fill(shard, nodes)

    def lend(self) -> Loans:
        with self._lock:
            return [[Loan(r.name, r.node, r.pid) for r in shard] for shard in self.by_shard]

    def pick(self, shard: int, busy: Collection[Replica] = ()) -> Replica | None:
        """The readiest with the least to do, in turn among equals.

        With `busy` ones that have the call already, only a ready one is worth asking as well.
        """
        with self._lock:
            replicas = self.by_shard[shard]
            for replica in replicas if len(replicas) > 1 else ():
                if not replica.is_ready:
                    replica.poll(ask_again=False)
            if not replicas or any(replica.is_lost for replica in replicas):
                self._repair(shard)
            replica = min(
                (r for r in replicas if not busy or (r.is_ready and r not in busy)),
                key=lambda r: (not r.is_ready, r.is_suspect, r.calls, r.last_call),
                default=None,
            )
            if replica:
                self._calls += 1
                replica.calls, replica.last_call = replica.calls + 1, self._calls
            return replica

    def done(self, replica: Replica, lost: bool = False) -> None:
        with self._lock:
            replica.calls -= 1
            if lost:
                replica.mark_lost()

    def poll(self, replica: Replica) -> None:
        with self._lock:
            replica.poll()

    def repair(self, shard: int) -> None:
        with self._lock:
            self._repair(shard)

    def tend(self) -> None:
        """Find and rebuild lost copies, whether or not calls come, and part those on one node."""
        nodes = working_nodes()
        for shard, replicas in enumerate(self.by_shard):
            with self._lock:
                for replica in replicas:
                    replica.poll()
                # An actor that can never start is not tried again at full speed.
                if (
                    time.monotonic() - self._rebuilt.get(shard, 0)
                    > _SECONDS_BEFORE_REBUILDING_AGAIN
                ):
                    self._repair(shard, nodes)
                    self._spread(shard, nodes)
        with self._lock:
            for replica in [replica for replica in self._retired if not replica.calls]:
                self._retired.remove(replica)
                replica.end()
            for node_id, probe in list(self._distrusted.items()):
                try:
                    ray.get(probe, timeout=0)
                    del self._distrusted[node_id]
                except GetTimeoutError:
                    pass
                except RayError:  # Ray may not know yet that the node is dead.
                    del self._distrusted[node_id]
                    for node in (node for node in nodes if node.id == node_id):
                        self._distrust(node)

    def end_all(self) -> None:
        with self._lock:
            self._ended = True
            for replica in (r for group in (*self.by_shard, self._retired) for r in group):
                replica.end()

    def _repair(self, shard: int, nodes: Sequence[Node] | None = None) -> None:
        replicas = self.by_shard[shard]
        for lost in [replica for replica in replicas if replica.is_lost]:
            replicas.remove(lost)
            lost.end()
            self._distrust(lost.node)
            self._rebuilt[shard] = time.monotonic()
        try:
            if len(replicas) < self._copies:
                self._fill(shard, nodes or working_nodes())
        except ShardrankError as error:
            if not replicas:
                raise ShardLostError(shard, str(error)) from None

    def _spread(self, shard: int, nodes: Sequence[Node]) -> None:
        """The new copy is ready before the old one goes."""
        replicas = self.by_shard[shard]
        if not all(replica.is_ready for replica in replicas):
            return
        siblings = [replica.node.id for replica in replicas]
        if len(replicas) > self._copies:
            extra = max(reversed(replicas), key=lambda replica: siblings.count(replica.node.id))
            replicas.remove(extra)
            self._retired.append(extra)
        elif can_spread(sound := self._checks.sound(nodes), siblings, self._distrusted):
            self._start(shard, sound)

    def _distrust(self, node: Node) -> None:
        if node.id not in self._distrusted:
            self._distrusted[node.id] = run_on(node, int)

    def _fill(self, shard: int, nodes: Sequence[Node]) -> None:
        while len(self.by_shard[shard]) < self._copies:
            self._start(shard, self._checks.sound(nodes) or nodes)

    def _start(self, shard: int, nodes: Sequence[Node]) -> None:
        if self._ended:
            raise ShardrankError("this Index is closed")
        load = Counter(replica.node.id for replicas in self.by_shard for replica in replicas)
        siblings = [replica.node.id for replica in self.by_shard[shard]]
        node = choose_node(nodes, load, siblings, self._distrusted)
        share = -(-sum(node.cores for node in nodes) // (len(self.by_shard) * self._copies))
        warm_up = list(self.recent[shard].values())
        self.by_shard[shard].append(
            Replica.start(self._storage, node, min(share, node.cores), warm_up)
        )
