"""How much memory may one task use, and how many tasks run at once?"""

from collections.abc import Generator, Iterable
from typing import NamedTuple

from ..runtime import Result, Runtime, Task, run_in_order

_DEFAULT_FOR_A_CORE = 1 << 30
_WORTH_A_TASK = 64 << 20


class Budget(NamedTuple):
    runtime: Runtime
    task_memory: int
    task_cores: int  # Above 1 to run fewer tasks on a node, when its memory is tight.
    tasks_at_once: int

    @staticmethod
    def of(runtime: Runtime, node_memory: int | None) -> "Budget":
        capacity = runtime.capacity()
        if node_memory is None:
            node_memory = capacity.node_cores * min(_DEFAULT_FOR_A_CORE, capacity.core_memory // 2)
        wanted = max(1, min(capacity.node_cores, node_memory // _WORTH_A_TASK))
        task_cores = -(-capacity.node_cores // wanted)
        task_memory = node_memory // (capacity.node_cores // task_cores)
        return Budget(runtime, task_memory, task_cores, capacity.cores // task_cores)

    def run(self, tasks: Iterable[Task[Result]]) -> Generator[Result, None, None]:
        return run_in_order(self.runtime, tasks, self.tasks_at_once, self.task_cores)
