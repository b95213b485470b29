"""Is this a path or an S3 URL, and how is either opened? obstore is imported only for a URL."""

import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ...shard.errors import InputError
from ...shard.storage import Storage
from ..extras import needs_extra

if TYPE_CHECKING:
    from .objects import Objects


def as_url(location: str | os.PathLike[str]) -> str | None:
    """None for a local path. A Path has made one slash of the two after `s3:`."""
    text = os.fspath(location)
    if match := re.fullmatch(r"s3:/+([\w.-]+(/.*?)?)/*", text, re.S):
        return f"s3://{match[1]}"
    if re.match(r"[a-z][a-z0-9]+:/", text):
        raise InputError(f"{text[:200]} is neither a path nor of the form s3://BUCKET/NAME")
    return None


def open_storage(location: str | os.PathLike[str], cache_dir: str | Path | None) -> Storage:
    if (url := as_url(location)) is None:
        return Storage(os.path.abspath(os.path.expanduser(location)))
    with needs_extra("s3"):
        from .s3 import S3Storage
    folder = os.fspath(cache_dir or "")
    if folder and not folder.startswith("~"):  # Each node has its own home.
        folder = os.path.abspath(folder)
    return S3Storage(url, folder or None)


def absolute(location: str) -> str:
    """A name that means the same file in another process, as /dev/stdin does not."""
    return as_url(location) or os.path.realpath(location)


def objects() -> "Objects":
    with needs_extra("s3"):
        from .objects import Objects
    return Objects()


def size_of(location: str) -> int:
    return objects().stat(location).size if as_url(location) else os.path.getsize(location)


def open_binary(location: str) -> io.BufferedReader:
    if as_url(location):
        return io.BufferedReader(objects().open(location), 1 << 16)
    return open(location, "rb")
