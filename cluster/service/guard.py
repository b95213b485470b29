"""Who may ask? Programs on this machine or holders of the token, and never a foreign web page."""

import hmac
import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache

from .page import PAGE_FILES
from .replies import Refusal

PROBES = ("/health", "/ready")
_PUBLIC = frozenset({*PAGE_FILES, *PROBES})  # These tell nothing about the documents.


def check_caller(path: str, headers: Mapping[bytes, bytes], token: bytes | None) -> None:
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    # A page can point a name of its own at 127.0.0.1. It cannot guess a token.
    if token is None and not _names_loopback(host):
        raise Refusal(403, "without an API token, Host must be localhost or 127.0.0.1", "Host")
    if origin is not None and origin not in (b"http://" + host, b"https://" + host):
        raise Refusal(403, "pages of other origins may not call this service", "Origin")
    if path in _PUBLIC:
        return
    # An image or a link sends no Origin, and could still time a search.
    if headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin"):
        raise Refusal(403, "pages of other sites may not call this service", "Sec-Fetch-Site")
    if token is not None:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given, token):
            message = "send the API token as Authorization: Bearer TOKEN"
            raise Refusal(401, message, "Authorization", {"WWW-Authenticate": "Bearer"})


@lru_cache(maxsize=64)
def _names_loopback(host: bytes) -> bool:
    name = re.sub(r":\d+\Z", "", host.decode("latin-1")).strip("[]").lower()
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
