"""Can every node do the work? It needs this version of shardrank, and to see the same files."""

import pickle
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...coordinator.commits.manifest import commit_name, latest_number
from ...coordinator.runtime import Task
from ...shard.errors import ShardrankError
from ...shard.storage import Storage
from ..storage.visibility import problem_with_index
from .session import Node, is_private, working_nodes

_ANSWER_SECONDS = 20.0


@cache
def _guarded() -> Any:
    # A nested function travels as code, so it also runs where shardrank cannot be imported.
    def run(wanted: str, task: bytes) -> Any:
        from importlib import metadata

        try:
            found = f"shardrank {metadata.version('shardrank')}"
        except metadata.PackageNotFoundError:
            found = "no shardrank"
        if found != wanted:
            return f"has {found}, and this process has {wanted}; install the same on every node"
        return pickle.loads(task)()

    return partial(ray.remote(run).options, num_cpus=0, max_retries=0, enable_task_events=False)


def run_on(node: Node, task: Task[Any]) -> Any:
    placement = NodeAffinitySchedulingStrategy(node.id, soft=False)
    call = _guarded()(scheduling_strategy=placement)
    return call.remote(f"shardrank {version('shardrank')}", pickle.dumps(task))


class NodeChecks:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._passed: set[str] = set()
        self._asked: dict[str, Any] = {}
        self._lock = threading.Lock()

    def require(self, check: Task[str | None]) -> list[Node]:
        """Raise the first problem that a node has. Returns those that do not answer."""
        if is_private():
            check()  # What this machine lacks, the work itself reports better.
            return []
        nodes = working_nodes()
        replies = [run_on(node, check) for node in nodes]
        ray.wait(replies, num_returns=len(replies), timeout=_ANSWER_SECONDS)
        silent = []
        for node, reply in zip(nodes, replies, strict=True):
            answered, problem = _outcome(reply)
            if problem:
                raise ShardrankError(f"node {node.label} {problem}")
            if not answered:
                silent.append(node)
        return silent

    def require_index(self) -> list[Node]:
        silent = self.require(self._index_check()) if not is_private() else []
        self._passed |= {node.id for node in working_nodes() if node not in silent}
        return silent

    def sound(self, nodes: Sequence[Node]) -> list[Node]:
        """Those that have passed. One that joined later is asked, and counts once it has."""
        with self._lock:
            for node in (node for node in nodes if node.id not in self._passed):
                if node.id not in self._asked:
                    self._asked[node.id] = run_on(node, self._index_check())
                if ray.wait([self._asked[node.id]], timeout=0)[0]:
                    answered, problem = _outcome(self._asked[node.id])
                    if not answered:  # Ray may not have known the node yet.
                        del self._asked[node.id]
                    elif not problem:
                        self._passed.add(node.id)
        return [node for node in nodes if node.id in self._passed]

    def _index_check(self) -> Callable[[], str | None]:
        return partial(problem_with_index, self._storage, commit_name(latest_number(self._storage)))


def _outcome(reply: Any) -> tuple[bool, str | None]:
    """Whether the node answered, and the problem that it has."""
    try:
        return True, ray.get(reply, timeout=0)
    except RayTaskError as error:
        return True, f"cannot run shardrank: {str(error.cause).splitlines()[0]}"
    except RayError:
        return False, None
