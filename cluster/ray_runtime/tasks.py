"""How do indexing tasks run on Ray? It runs a lost one again, and we see that none waits for ever."""

import contextlib
import time
from collections.abc import Collection
from concurrent import futures
from concurrent.futures import Future, InvalidStateError
from typing import Any, cast

import ray
from ray.exceptions import RayTaskError

from ...coordinator.runtime import Result, Task
from ...shard.errors import ShardrankError
from ...shard.warmup import ensure_compiled
from .session import first_line, live_nodes

NO_NODE_SECONDS = 60.0  # Time for a lost node to be replaced.


def _run(task: Task[Result]) -> Result:
    ensure_compiled()
    return task()


# A task writes only files with new random names, so running it twice does no harm.
# With task events, the head would grow with every commit.
_run_task = cast(Any, ray.remote)(max_retries=5, enable_task_events=False)(_run)


def _own_error(error: BaseException) -> BaseException:
    """What a task raised, without Ray's traceback in its message."""
    if isinstance(error, RayTaskError):
        return error.cause if isinstance(error.cause, ShardrankError | OSError) else error
    return ShardrankError(f"a task was lost, also when tried again: {first_line(error)}")


class Tasks:
    def __init__(self) -> None:
        self._running: dict[Future[Any], tuple[Any, int]] = {}
        self._last_runnable = time.monotonic()

    def submit(self, task: Task[Result], cores: int, spread: bool) -> Future[Result]:
        strategy = "SPREAD" if spread else "DEFAULT"
        reference = _run_task.options(num_cpus=cores, scheduling_strategy=strategy).remote(task)
        future: Future[Result] = Future()
        self._running[future] = reference, cores

        def finish(done: Future[Result]) -> None:
            self._running.pop(future, None)
            with contextlib.suppress(InvalidStateError):  # It was given up.
                if error := done.exception():
                    future.set_exception(_own_error(error))
                else:
                    future.set_result(done.result())

        reference.future().add_done_callback(finish)
        return future

    def cancel(self, running: Collection[Future[Any]]) -> None:
        for future in running:
            if entry := self._running.get(future):
                ray.cancel(entry[0], force=True)
        futures.wait(running, timeout=10)

    def give_up_on_stuck(self) -> None:
        """Ray would keep a task waiting for ever when no node is large enough for it."""
        running = self._running.copy()
        largest = max((node.cores for node in live_nodes()), default=0) if running else 0
        stuck = {future: entry for future, entry in running.items() if entry[1] > largest}
        if not stuck:
            self._last_runnable = time.monotonic()
        elif time.monotonic() - self._last_runnable > NO_NODE_SECONDS:
            for future, (reference, cores) in stuck.items():
                message = f"the Ray cluster has no node with {cores} CPU(s) left; start a worker"
                with contextlib.suppress(InvalidStateError):
                    future.set_exception(ShardrankError(message))
                ray.cancel(reference)
