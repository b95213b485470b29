"""What happens to every request? It is checked, admitted or refused, read, passed on and timed."""

import asyncio
import time
from collections.abc import Awaitable, Mapping

from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .guard import PROBES, check_caller
from .messages import SearchBody, SearchParameters
from .metrics import Metrics
from .options import BODY_SECONDS, MAX_BODY_BYTES, MAX_HELD_BYTES
from .parameters import check_distinct_keys, url_parameters
from .replies import JSON, Refusal, error_reply, wants_json
from .searches import Searches

_NEVER_REFUSED = frozenset({*PROBES, "/metrics"})  # An overloaded service must not look dead.


class Front:
    def __init__(
        self, app: ASGIApp, searches: Searches, metrics: Metrics, token: bytes | None, most: int
    ) -> None:
        self._app, self._searches, self._metrics = app, searches, metrics
        self._token, self._most = token, most
        self._in_flight = self._held_bytes = 0
        metrics.in_flight.set_function(lambda: self._in_flight)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, path, status = time.perf_counter(), scope["path"], 0
        headers, body = dict(scope["headers"]), bytearray()
        counted = scope["method"] != "GET" or path not in _NEVER_REFUSED

        def noting_status(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        self._in_flight += counted
        try:
            check_caller(path, headers, self._token)
            if counted and self._in_flight > self._most:
                raise Refusal(429, f"{self._most:,} requests are in flight; try again shortly")
            given = url_parameters(scope, headers)
            if scope["method"] == "POST":
                await self._read(headers, receive, body)
                check_distinct_keys(body)
            if path == "/search" and (search := _search_request(scope["method"], given, body)):
                response = await self._searches.one(search, wants_json(scope))
                await response(scope, receive, noting_status)
            else:
                await self._app(scope, _replay(body), noting_status)
        except Exception as error:
            if not status:  # Or else the app has answered, and logged it.
                await error_reply(error)(scope, receive, noting_status)
        finally:
            self._in_flight -= counted
            self._held_bytes -= len(body)
            route = path if path == "/search" else getattr(scope.get("route"), "path", "other")
            self._metrics.request_seconds(route, status).observe(time.perf_counter() - started)

    async def _read(
        self, headers: Mapping[bytes, bytes], receive: Receive, body: bytearray
    ) -> None:
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != JSON.encode():
            raise Refusal(415, f"send JSON, with Content-Type: {JSON}", "Content-Type")
        declared, more = int(headers.get(b"content-length", 0)), True
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while more and max(declared, len(body)) <= MAX_BODY_BYTES:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise Refusal(400, "the body was cut short", "body")
                    body += message["body"]
                    self._held_bytes += len(message["body"])
                    more = message.get("more_body", False)
                    if more and self._held_bytes > MAX_HELD_BYTES:
                        raise Refusal(429, "too many large bodies are in flight; try again shortly")
        except TimeoutError:
            raise Refusal(408, f"the body took over {BODY_SECONDS:g} s to arrive", "body") from None
        if max(declared, len(body)) > MAX_BODY_BYTES:
            raise Refusal(413, f"the body exceeds the limit of {MAX_BODY_BYTES >> 20} MB", "body")


def _search_request(method: str, given: dict[str, str], body: bytearray) -> SearchParameters | None:
    """A valid search skips FastAPI's dispatch, which costs more than scoring the query does."""
    try:
        if method == "GET":
            return SearchParameters.model_validate(given)
        return SearchBody.model_validate_json(body) if method == "POST" else None
    except ValidationError:
        return None


def _replay(body: bytearray) -> Receive:
    async def receive() -> Message:
        return {"type": "http.request", "body": bytes(body)}

    return receive
