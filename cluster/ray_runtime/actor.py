"""What runs in an actor? A ShardHost behind messages, with no search logic of its own."""

import os
from typing import Any

import ray

from ...shard.requests import ShardHost, decode_request, decode_segments
from ...shard.storage import Storage
from ...shard.warmup import ensure_compiled


class ShardActor:
    def __init__(self, storage: Storage) -> None:
        self._host = ShardHost(storage)

    def answer(self, segments: bytes, request: bytes) -> Any:
        ensure_compiled()
        return decode_request(request).answer(self._host.shard(decode_segments(segments)))

    # In a group of its own, so that a long batch is not taken for a dead shard.
    @ray.method(concurrency_group="ping")
    def ping(self) -> int:
        return os.getpid()
