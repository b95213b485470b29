"""Where did a search's time go, and how much did pruning save?"""

import threading
import time
from typing import Any

_LOCK = threading.Lock()


class Profile:
    """Chunks of a batch overlap, so its seconds can add up to more than the time it took."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._phases: dict[str, float] = {}
        self._shards: dict[int, dict[str, float]] = {}

    def end_phase(self, name: str, started: float) -> float:
        """Returns the time, at which the next one starts."""
        now = time.perf_counter()
        if self._enabled:
            _add(self._phases, {name: now - started})
        return now

    def add_shard(self, shard: int, postings: int, scored: int, seconds: float) -> None:
        if self._enabled:
            amounts = {"postings": postings, "postings_scored": scored, "seconds": seconds}
            _add(self._shards.setdefault(shard, {}), amounts)

    def summary(self) -> dict[str, Any]:
        with _LOCK:
            shards = [{"shard": number, **self._shards[number]} for number in sorted(self._shards)]
            return {"seconds": dict(self._phases), "shards": shards}


def _add(totals: dict[str, float], amounts: dict[str, float]) -> None:
    with _LOCK:
        for name, amount in amounts.items():
            totals[name] = totals.get(name, 0) + amount
