"""How does a request reach a shard, when the actor that it was sent to may die or freeze?"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from ...shard.errors import ShardLostError
from .direct import FAILURES, Line, Lines
from .replica import Replica
from .replicas import Replicas
from .session import first_line

POLL_SECONDS = 0.2
_REPLACEMENTS = 3


def call_directly(
    replicas: Replicas, messages: Mapping[int, bytes], check_open: Callable[[], None]
) -> dict[int, Any]:
    """The answers that come by socket. A shard that gives none needs a Call."""
    picked: dict[int, Replica] = {}
    taken: dict[int, tuple[Lines, Line]] = {}
    sent: list[int] = []
    answers: dict[int, Any] = {}
    try:
        for shard, message in messages.items():
            if replica := replicas.pick(shard):
                picked[shard] = replica
            if replica and replica.lines and not replica.is_suspect:
                with suppress(*FAILURES):  # As when it is still starting.
                    taken[shard] = replica.lines, (line := replica.lines.take())
                    line.send(message)
                    sent.append(shard)
        for shard in sent:
            replica, (_, line) = picked[shard], taken[shard]
            while not (has_reply := line.wait(POLL_SECONDS)) and not replica.is_suspect:
                check_open()
                replicas.poll(replica)
            with suppress(*FAILURES):
                if has_reply:
                    answers[shard] = line.reply()
        return answers
    finally:
        for shard, (lines, line) in taken.items():
            if shard in answers:
                lines.put_back(line)
            else:
                line.close()
        for replica in picked.values():
            replicas.done(replica)


class Call:
    """The message names the commit, so any copy gives the same answer. The first to come counts."""

    def __init__(self, replicas: Replicas, shard: int, message: bytes, quick: bool) -> None:
        self._replicas, self.shard, self.message, self._quick = replicas, shard, message, quick
        self.replies: dict[Replica, Any] = {}
        self._losses_left = len(replicas.by_shard[shard]) + _REPLACEMENTS
        self._send()

    def attend(self, answers: dict[int, Any]) -> None:
        """Take the answer if it is there, and ask another copy if it may never be."""
        for replica, reply in list(self.replies.items()):
            try:
                answers[self.shard] = ray.get(reply, timeout=0)
                return
            except RayTaskError:  # A fault of ours: the actor returns the errors it expects.
                raise
            except GetTimeoutError:
                self._replicas.poll(replica)
                if replica.is_lost:
                    self._lose(replica, "it does not answer")
            except RayError as error:
                self._lose(replica, first_line(error))
        if not any(replica.is_ready for replica in self.replies):
            self._send()

    def finish(self) -> None:
        for replica in self.replies:
            self._replicas.done(replica)

    def _send(self) -> None:
        if replica := self._replicas.pick(self.shard, busy=self.replies):
            method = replica.actor.answer_quickly if self._quick else replica.actor.answer
            self.replies[replica] = method.remote(self.message)

    def _lose(self, replica: Replica, cause: str) -> None:
        del self.replies[replica]
        self._replicas.done(replica, lost=True)
        self._losses_left -= 1
        if self._losses_left <= 0:
            raise ShardLostError(
                self.shard, f"every try failed, the last on node {replica.node.label}: {cause}"
            )
