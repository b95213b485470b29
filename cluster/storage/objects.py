"""How is S3 spoken to? Through obstore, by URL, with the errors that files would give."""

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from ...shard.errors import InputError
from ...shard.storage import FileInfo

PART_BYTES = 8 << 20  # Each request has 30 seconds.
_MOST_PARTS = 10_000
_ERROR_CODES = {
    FileNotFoundError: errno.ENOENT,
    exceptions.AlreadyExistsError: errno.EEXIST,
    exceptions.PreconditionError: errno.ESTALE,
    exceptions.PermissionDeniedError: errno.EACCES,
    exceptions.UnauthenticatedError: errno.EACCES,
}
_CREDENTIALS = re.compile("AWS_(ACCESS_KEY_ID|SKIP_SIGNATURE|WEB_IDENTITY|CONTAINER_|METADATA_)")


@lru_cache(16)
def _client(bucket: str, settings: frozenset[tuple[str, str]]) -> S3Store:
    """obstore reads the settings from the environment. Here they also tell clients apart."""
    endpoint = next((value for name, value in settings if name.startswith("AWS_ENDPOINT")), "")
    if endpoint and not any(_CREDENTIALS.match(name) for name, _ in settings):
        # obstore would go on to ask a cloud's metadata address, which nobody has named.
        raise InputError(
            f"there are no credentials for {endpoint}; set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket"
        )
    return S3Store(
        bucket,
        client_options={"allow_http": endpoint.startswith("http://")},
        retry_config={"max_retries": 6, "retry_timeout": timedelta(seconds=60)},
    )


@contextmanager
def _at(url: str) -> Iterator[tuple[S3Store, str]]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    settings = frozenset((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
    client = _client(bucket, settings)
    try:
        yield client, key
    except (exceptions.BaseError, FileNotFoundError) as error:
        said = re.search(r"<Message>([^<]+)", str(error))
        message = said[1] if said else str(error).splitlines()[0]
        raise OSError(_ERROR_CODES.get(type(error), errno.EIO), message, url) from None


class Objects:
    def stat(self, url: str) -> FileInfo:
        with _at(url) as (client, key):
            meta = client.head(key)
        return FileInfo(meta["size"], meta["last_modified"].timestamp())

    def exists(self, url: str) -> bool:
        try:
            return url.count("/") > 2 and bool(self.stat(url))
        except FileNotFoundError:
            return False

    def names_below(self, url: str) -> list[str]:
        """At any depth, relative to the URL, and sorted."""
        with _at(url) as (client, key):
            paths = [meta["path"] for page in client.list(key or None) for meta in page]
        return sorted(path[len(key) :].lstrip("/") for path in paths if path != key)

    def read(self, url: str) -> bytes:
        with _at(url) as (client, key):
            return bytes(client.get(key).bytes())

    def read_range(self, url: str, start: int, stop: int) -> memoryview:
        with _at(url) as (client, key):
            return memoryview(client.get_range(key, start=start, end=stop))  # pyright: ignore[reportArgumentType]

    def open(self, url: str) -> io.RawIOBase:
        return _ObjectFile(url, self.stat(url).size)

    def upload(self, url: str, file: Path) -> None:
        part = max(PART_BYTES, file.stat().st_size // _MOST_PARTS + 1)
        with _at(url) as (client, key):
            client.put(key, file, chunk_size=part, max_concurrency=4)

    def create(self, url: str, content: bytes) -> None:
        """Raises FileExistsError if the name is taken."""
        with _at(url) as (client, key):
            client.put(key, content, mode="create")

    def renew_empty(self, url: str) -> None:
        """Write an empty object again, only if it is still there."""
        with _at(url) as (client, key):
            try:
                client.put(key, b"", mode={"e_tag": client.head(key)["e_tag"]})
            except exceptions.PreconditionError:
                raise FileNotFoundError("it was deleted") from None

    def copy(self, source: str, target: str) -> None:
        with _at(source) as (client, key), _at(target) as (_, target_key):
            client.copy(key, target_key)

    def delete(self, url: str) -> None:
        with _at(url) as (client, key):
            client.delete(key)


class _ObjectFile(io.RawIOBase):
    """obstore's own reader is not a file that `io` can wrap, and raises errors without a name."""

    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._position = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = max(0, min(len(buffer), PART_BYTES, self._size - self._position))
        if size:
            content = Objects().read_range(self._url, self._position, self._position + size)
            size = len(content)
            buffer[:size] = content
        self._position += size
        return size

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(PART_BYTES), b""))
