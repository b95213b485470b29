"""How does the service start, and how does it stop without dropping a request?"""

import gc
import ipaddress
import os
import signal
import socket
import threading
from contextlib import ExitStack
from typing import Any, Self

from ...shard.errors import InputError, ShardrankError
from ..api.index import Index, connection_of
from ..api.keywords import split_options
from ..api.options import RuntimeOptions
from ..extras import needs_extra
from .options import TOKEN_VARIABLE, ServeOptions

_SECONDS_TO_FINISH = 25  # Within the 30 s that Kubernetes allows.


def serve(index: Index | str | os.PathLike[str], *, wait: bool = True, **options: Any) -> "Service":
    """Serve an open Index, or the one at a path, until SIGTERM or Ctrl-C.

    Takes `host`, `port`, `writable`, `token_file` and `max_requests`, and with a path also the
    options of `Index.open`. With `wait=False`, returns the running Service instead.
    """
    service = Service(index, options)
    if wait:
        with service:
            service.wait()
    return service


class Service:
    """A server at `url`, on a thread of its own. An Index that it was given stays open after it."""

    def __init__(self, index: Index | str | os.PathLike[str], options: dict[str, Any]) -> None:
        with needs_extra("serve"):
            import uvicorn

            from .front import Front
            from .routes import Routes
            from .transport import Protocol

        kinds = [ServeOptions] if isinstance(index, Index) else [ServeOptions, RuntimeOptions]
        chosen, *runtime = split_options(options, *kinds)
        token = chosen.token()
        with ExitStack() as cleanup:
            listener = cleanup.enter_context(_listen(chosen, token))
            if not isinstance(index, Index):
                index = cleanup.enter_context(Index.open(index, **vars(runtime[0])))
            _warm_up(index)
            routes = Routes(index, chosen.writable)
            cleanup.callback(routes.close)
            config = uvicorn.Config(
                Front(routes.app(), routes.searches, routes.metrics, token, chosen.max_requests),
                http=Protocol,
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,  # Longer than a proxy keeps its side open.
                timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            )
            config.load()
            self._server = uvicorn.Server(config)
            host, port = listener.getsockname()[:2]
            self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            self._ended = threading.Event()
            threading.Thread(target=self._run, args=[listener], name="http", daemon=True).start()
            self._cleanup = cleanup.pop_all()
        access = "writable" if chosen.writable else "read-only"
        self._reporter = connection_of(index).reporter
        self._reporter.say(
            f"Serving {len(index):,} documents at {self.url} "
            f"({access}{', token required' if token else ''})."
        )

    def wait(self) -> None:
        """Return on SIGTERM or Ctrl-C, or once another thread has called `stop`."""
        with ExitStack() as restore:
            if threading.current_thread() is threading.main_thread():
                previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
                restore.callback(signal.signal, signal.SIGTERM, previous or signal.SIG_DFL)
            gc.freeze()  # A full collection of all that was imported would stall every request.
            restore.callback(gc.unfreeze)
            try:
                while not self._ended.wait(0.5):  # A signal may reach another thread.
                    pass
            except KeyboardInterrupt:
                self._reporter.say("Finishing the requests in flight.")
                return
        if not self._server.should_exit:
            raise ShardrankError("the HTTP server stopped by itself")

    def stop(self) -> None:
        """Take no more connections, and return once the requests in flight are answered."""
        self._server.should_exit = True
        with self._cleanup:
            self._ended.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _run(self, listener: socket.socket) -> None:
        try:
            self._server.run([listener])
        finally:
            self._ended.set()


def _listen(options: ServeOptions, token: bytes | None) -> socket.socket:
    """Before Ray starts, so that a taken port or a missing token is reported at once."""
    try:
        family, *_, address = socket.getaddrinfo(
            options.host, options.port, type=socket.SOCK_STREAM
        )[0]
        if token is None and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                f"listening on {options.host} needs an API token; "
                f"give --token-file or set {TOKEN_VARIABLE}"
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {options.host} port {options.port}: {error}; choose with --host and --port"
        ) from None


def _warm_up(index: Index) -> None:
    """Every replica starts, opens its shard and loads the kernels before a caller has to wait."""
    connection_of(index).announce()
    index.status()
    # Replicas take calls in turn. One call at a time reaches them all.
    for _ in range(connection_of(index).options.replicas):
        index.search("warm", 1, show=[], stats="local")
