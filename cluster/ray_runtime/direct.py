"""How does a call reach an actor of a private Ray? By a Unix socket, in a fraction of Ray's time.

The sockets lie in a folder that only this user can enter. They are a shortcut and no more: a call
that fails here, for whatever reason, is made again through Ray, which can tell the reason.
"""

import os
import pickle
import select
import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from typing import Any

FAILURES = (OSError, EOFError, pickle.UnpicklingError)
_STALL_SECONDS = 1.0  # An actor may freeze in the middle of a message.
_IDLE_LINES = 8  # Each holds a thread of the actor, and that thread's scratch arrays.


def listen(path: Path, answer: Callable[[bytes], Any]) -> None:
    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            # Waking would otherwise take the caller's core before it has called the other shards.
            with suppress(AttributeError, OSError):  # Linux only.
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            with suppress(Exception):
                while True:
                    pickle.dump(answer(pickle.load(self.rfile)), self.wfile, protocol=5)

    class Server(ThreadingUnixStreamServer):
        daemon_threads, request_queue_size = True, socket.SOMAXCONN

    server = Server(str(path), Handler)
    threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()


class Line:
    """A connection, which carries one call at a time."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as opened:
            self._socket = opened.enter_context(socket.socket(socket.AF_UNIX))
            self._socket.settimeout(_STALL_SECONDS)
            self._socket.connect(str(path))
            self._replies = opened.enter_context(self._socket.makefile("rb"))
            self.close = opened.pop_all().close
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)

    def send(self, message: bytes) -> None:
        self._socket.sendall(pickle.dumps(message))

    def wait(self, seconds: float) -> bool:
        """Whether the actor has begun to reply, or has hung up."""
        return bool(self._readable.poll(1000 * seconds))

    def reply(self) -> Any:
        return pickle.load(self._replies)


class Lines:
    """Those to one actor. Safe across threads."""

    def __init__(self, path: Path) -> None:
        self._path, self._idle = path, deque[Line]()

    def take(self) -> Line:
        """To be put back once its reply is read, or else closed."""
        try:
            return self._idle.pop()
        except IndexError:
            return Line(self._path)

    def put_back(self, line: Line) -> None:
        if len(self._idle) < _IDLE_LINES:
            self._idle.append(line)
        else:
            line.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
        self._path.unlink(missing_ok=True)
