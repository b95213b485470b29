"""How does a value, or an error, become a response?"""

import json
import logging
import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope

from ...shard.errors import InputError, NoSuchDocumentError, NotStoredError, ShardrankError
from .messages import Problem

JSON, MSGPACK = "application/json", "application/msgpack"
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
_RETRY = {"Retry-After": "1"}
_encode_json = msgspec.json.Encoder().encode
_encode_msgpack = msgspec.msgpack.Encoder().encode
_log = logging.getLogger("uvicorn.error")


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.field = status, field
        self.headers = _RETRY if status in (429, 503) else headers


def refusal_of(error: InputError, given: Collection[str], otherwise: str) -> Refusal:
    """The fault lies with the first option that the message names, outside the user's own words."""
    message = str(error)
    if isinstance(error, NoSuchDocumentError):
        return Refusal(404, message, "id")
    if isinstance(error, NotStoredError):
        return Refusal(400, message, "show")
    opening = re.split("[:;]", re.sub(r"'[^']*'|\"[^\"]*\"", "", message))[0]
    # `field_b` may be written "field b", and `synonyms` "synonym". Bad syntax is the query's fault.
    places = {
        found.start(): name
        for name in set(given) - {"syntax"}
        if (found := re.search(rf"\b{name.removesuffix('s').replace('_', '.')}s?\b", opening))
    }
    return Refusal(400, message, places[min(places)] if places else otherwise)


def wants_json(scope: Scope) -> bool:
    return not any(name == b"accept" and b"msgpack" in text for name, text in scope["headers"])


def reply(scope: Scope, value: Any) -> Response:
    return encoded_reply(value, wants_json(scope))


def encoded_reply(value: Any, as_json: bool) -> Response:
    if as_json:
        return _response(_json(value), JSON)
    try:
        return _response(_encode_msgpack(value), MSGPACK)
    except (OverflowError, UnicodeEncodeError) as error:
        raise Refusal(406, f"msgpack cannot hold a stored value: {error}", "Accept") from None


def error_reply(error: Exception) -> Response:
    refusal = _as_refusal(error)
    body = _json(Problem(str(refusal), refusal.field))
    return _response(body, JSON, refusal.status, refusal.headers)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestValidationError):
        return _invalid(error)
    if isinstance(error, HTTPException):
        field = "body" if error.status_code == 400 else None
        return Refusal(error.status_code, error.detail, field, error.headers)
    if isinstance(error, ShardrankError | OSError):  # A lost shard, a damaged file, a full disk.
        _log.error("%s", error)
        return Refusal(503, str(error))
    _log.error("A request failed", exc_info=error)
    return Refusal(500, "the server failed; its log has the details")


def _invalid(error: RequestValidationError) -> Refusal:
    # A union fails once for each member. The one that is not a mere mismatch of type says most.
    first = min(error.errors(), key=lambda found: found["type"].endswith("_type"))
    if first["type"] == "json_invalid":
        return Refusal(400, f"the body is not JSON: {first['ctx']['error']}", "body")
    source, *place = first["loc"]
    field = str(place[0] if place else source)[:100]
    item = "".join([f"[{step}]" for step in place if isinstance(step, int)][:1])
    reason = "there is no such option" if first["type"] == "extra_forbidden" else first["msg"]
    return Refusal(400, f"{field}{item}: {reason}", field)


def _json(value: Any) -> bytes:
    try:
        return _encode_json(value)
    except UnicodeEncodeError:  # A stored field may hold half of a surrogate pair, as an escape.
        return json.dumps(value, default=_plain).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, msgspec.Raw):
        return json.loads(bytes(value))
    return msgspec.structs.asdict(value) if isinstance(value, msgspec.Struct) else vars(value)


def _response(
    body: bytes, kind: str, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    response = Response(body, status, headers, kind)
    response.raw_headers += _HEADERS
    return response
