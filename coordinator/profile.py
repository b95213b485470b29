"""Where did a search's time go, and how much did pruning save?"""

import threading
import time
from collections import defaultdict
from typing import Any

_LOCK = threading.Lock()


class Profile:
    """Chunks of a batch overlap, so its seconds can add up to more than the time it took."""

    def __init__(self) -> None:
        self._phases: dict[str, float] = defaultdict(float)
        self._shards: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(int))

    def end_phase(self, name: str, started: float) -> float:
        """Returns the time, at which the next one starts."""
        now = time.perf_counter()
        with _LOCK:
            self._phases[name] += now - started
        return now

    def add_shard(self, shard: int, **amounts: Any) -> None:
        with _LOCK:
            for name, amount in amounts.items():
                self._shards[shard][name] += amount

    def summary(self) -> dict[str, Any]:
        with _LOCK:
            shards = [{"shard": number, **self._shards[number]} for number in sorted(self._shards)]
            return {"seconds": dict(self._phases), "shards": shards}
