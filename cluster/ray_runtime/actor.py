"""What runs in an actor? A ShardHost behind messages, with no search logic of its own."""

import gc
import os
from typing import Any

import ray

from ...shard.requests import ShardHost
from ...shard.storage import Storage
from ...shard.warmup import ensure_compiled
from .messages import pack_answer, unpack_request


class ShardActor:
    def __init__(self, storage: Storage) -> None:
        self._host, self._is_warm = ShardHost(storage), False

    def answer(self, message: bytes) -> Any:
        if not self._is_warm:
            ensure_compiled()
            gc.freeze()  # A full collection of all that was imported would stall a search.
            self._is_warm = True
        segments, request = unpack_request(message)
        return pack_answer(request.answer(self._host.shard(segments)))

    # In a group of its own, so that a long batch is not taken for a dead shard.
    @ray.method(concurrency_group="ping")
    def ping(self) -> int:
        return os.getpid()

    # Likewise, so that one chunk's pre-pass does not wait while another is scored.
    @ray.method(concurrency_group="quick")
    def answer_quickly(self, message: bytes) -> Any:
        return self.answer(message)
