"""Where does the wire differ from uvicorn's? A reply is one packet, and every error is JSON."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .replies import Refusal, error_reply

_UNREADABLE = "this is not valid HTTP; percent-encode the URL's text, and keep it under 64 KB"


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        super().connection_made(cast(asyncio.Transport, _PairingTransport(transport)))

    def send_400_response(self, msg: str) -> None:
        reply = error_reply(Refusal(400, _UNREADABLE, None, {"Connection": "close"}))
        head = b"".join(b"%s: %s\r\n" % header for header in reply.raw_headers)
        self.transport.write(b"HTTP/1.1 400 Bad Request\r\n%s\r\n%s" % (head, reply.body))
        self.transport.close()


class _PairingTransport:
    """uvicorn writes a head and a body. A write waits for the next, or for the loop's next turn."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._held = transport, b""
        self._soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._flush(data)
        else:
            self._held = data
            self._soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self, more: bytes = b"") -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.writelines((held, more))
