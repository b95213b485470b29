"""What runs in an actor? A ShardHost behind messages, with no search logic of its own."""

import gc
import os
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import ray

from ...shard.errors import ShardrankError
from ...shard.requests import Gather, ShardHost
from ...shard.storage import Storage
from ...shard.warmup import ensure_compiled
from .direct import listen
from .messages import pack_answer, unpack_request


class ShardActor:
    def __init__(self, storage: Storage, threads: int, socket_path: Path | None) -> None:
        self._host, self._is_warm = ShardHost(storage), False
        self._cores = threading.Semaphore(threads)  # Ray's limit does not cover the socket.
        if socket_path:
            listen(socket_path, self.answer)

    def answer(self, message: bytes) -> Any:
        if not self._is_warm:
            ensure_compiled()
            gc.freeze()  # A full collection of all that was imported would stall a search.
            self._is_warm = True
        segments, request = unpack_request(message)
        with nullcontext() if isinstance(request, Gather) else self._cores:
            try:
                return pack_answer(request.answer(self._host.shard(segments)))
            except (ShardrankError, OSError) as error:
                return error  # Ray would print the traceback of a raised one that nobody collects.

    # In a group of its own, so that a long batch is not taken for a dead shard.
    @ray.method(concurrency_group="ping")
    def ping(self) -> int:
        return os.getpid()

    # Likewise, so that one chunk's pre-pass does not wait while another is scored.
    @ray.method(concurrency_group="quick")
    def answer_quickly(self, message: bytes) -> Any:
        return self.answer(message)
