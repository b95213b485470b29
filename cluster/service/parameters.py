"""Would any part of a request go unheard? A filter that is dropped in silence leaks documents."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import NoReturn
from urllib.parse import parse_qsl, unquote

from starlette.types import Scope

from ...shard.scoring.options import given_twice
from .replies import Refusal

_LISTS = {"/search": "show", "/stats": "terms", "/documents": "id"}
_INDEX_PATHS = ("/search", "/explain", "/stats", "/documents")


def url_parameters(scope: Scope, headers: Mapping[bytes, bytes]) -> dict[str, str]:
    """With the values of a list joined by commas."""
    method, path, given = scope["method"], scope["path"], dict[str, list[str]]()
    if not path.startswith(_INDEX_PATHS):  # Probes and links may carry anything.
        return {}
    has_body = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0))
    if has_body and method in ("GET", "DELETE"):
        raise Refusal(400, f"a {method} request has no body; use POST to send one", "body")
    try:
        unquote(scope["raw_path"], errors="strict")
        pairs = parse_qsl(scope["query_string"].decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Refusal(400, "the URL's percent escapes are not UTF-8", "URL") from None
    for name, value in pairs:
        if method not in ("GET", "HEAD") or path.startswith("/documents/"):
            raise Refusal(400, "this request takes no parameters in its URL", name[:100])
        if name in given and name != _LISTS.get(path):
            _refuse_repeat(name)
        given.setdefault(name, []).append(value)
    return {name: ",".join(values) for name, values in given.items()}


def check_distinct_keys(body: bytearray) -> None:
    try:
        pairs = json.loads(body, object_pairs_hook=tuple)
    except (ValueError, RecursionError):  # The route says what is wrong with it.
        return
    for name, count in Counter(key for key, _ in pairs).items() if type(pairs) is tuple else ():
        if count > 1:
            _refuse_repeat(name)


def _refuse_repeat(name: str) -> NoReturn:
    raise Refusal(400, given_twice(name, name[:100]), name[:100])
