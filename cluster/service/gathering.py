"""How do concurrent requests share one piece of work, without sharing their faults?"""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...shard.errors import InputError, ShardrankError

# Given what the items have in common and the items, returns a result for each.
Work = Callable[[Any, Sequence[Any]], Sequence[Any]]
# A second batch beside a running one makes both smaller, and so dearer for each request. It pays
# only if it is full, or if the running one is slow.
_PATIENCE_SECONDS = 0.02
# Callers that have just been answered often ask again at once. In these turns of the event loop,
# which take microseconds if nobody does, their replies are written and their next requests read.
_TURNS_TO_ASK_AGAIN = 5


def isolated(work: Work, key: Any, items: Sequence[Any]) -> list[Any]:
    """Each item's result or exception. An item that may be at fault is cornered by halving."""
    try:
        return list(work(key, items))
    except Exception as error:
        is_shared = isinstance(error, ShardrankError | OSError) and not isinstance(
            error, InputError
        )
        if is_shared or len(items) == 1:
            return [error] * len(items)
    half = len(items) // 2
    return isolated(work, key, items[:half]) + isolated(work, key, items[half:])


@dataclass
class _Batch:
    key: Hashable
    due: float
    weight: int = 0
    items: list[Any] = field(default_factory=list)
    waiters: list[asyncio.Future[Any]] = field(default_factory=list)


class Gatherer:
    """Starts at once when idle. What arrives meanwhile, under one key, forms the next batch.

    Used from the event loop only; the work runs on up to `lanes` threads.
    """

    def __init__(self, work: Work, lanes: int, capacity: int) -> None:
        self._work, self._lanes, self._capacity = work, lanes, capacity
        self._threads = ThreadPoolExecutor(lanes, thread_name_prefix="shardrank-service")
        self._queue: deque[_Batch] = deque()
        self._filling: dict[Hashable, _Batch] = {}
        self._running = 0
        self._timer: asyncio.TimerHandle | None = None

    def submit(self, item: Any, key: Hashable = None, weight: int = 1) -> asyncio.Future[Any]:
        loop, batch = asyncio.get_running_loop(), self._filling.get(key)
        if batch is None or batch.weight + weight > self._capacity:
            batch = self._filling[key] = _Batch(key, loop.time() + _PATIENCE_SECONDS)
            self._queue.append(batch)
            loop.call_soon(self._dispatch)  # After the requests that were read with this one.
        batch.weight += weight
        batch.items.append(item)
        batch.waiters.append(waiter := loop.create_future())
        return waiter

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _dispatch(self) -> None:
        loop = asyncio.get_running_loop()
        if self._timer:
            self._timer.cancel()
        while self._queue and self._running < self._lanes:
            batch = self._queue[0]
            if self._running and len(self._queue) == 1 and loop.time() < batch.due:
                self._timer = loop.call_at(batch.due + 0.001, self._dispatch)
                return
            if self._filling.get(self._queue.popleft().key) is batch:
                del self._filling[batch.key]
            self._running += 1
            done = loop.run_in_executor(self._threads, isolated, self._work, batch.key, batch.items)
            done.add_done_callback(partial(self._finish, batch))

    def _finish(self, batch: _Batch, done: asyncio.Future[list[Any]]) -> None:
        for waiter, outcome in zip(batch.waiters, done.result(), strict=True):
            if waiter.cancelled():
                continue
            if isinstance(outcome, Exception):
                waiter.set_exception(outcome)
            else:
                waiter.set_result(outcome)
        self._free_lane(_TURNS_TO_ASK_AGAIN)

    def _free_lane(self, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._free_lane, turns - 1)
        else:
            self._running -= 1
            self._dispatch()
