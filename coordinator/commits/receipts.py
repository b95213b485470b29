"""How does a writer take over what a failed one had finished? By a receipt beside each file.

The file gets a second name, under the new writer. So nothing is taken away from a writer that
turns out to be alive, and the rules of clean-up need no exception.
"""

import contextlib
import hashlib
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import msgspec
import numpy as np

from ...shard.storage import Storage
from .cleanup import OUR_FILE
from .manifest import FORMAT_VERSION, SCRATCH
from .session import Files, serial_of


class Made(Protocol):
    @property
    def file(self) -> str: ...


Product = TypeVar("Product", bound=Made)
Note = TypeVar("Note")


class _Receipt(msgspec.Struct):
    source: str  # A digest of all that the file was made from.
    file_sum: int
    product: dict[str, Any]


def digest(*values: Any) -> str:
    return hashlib.sha256(_encode((FORMAT_VERSION, values))).hexdigest()


def leave_note(files: Files, key: str, note: Any) -> None:
    if files.resumable:
        files.storage.write(_name(files.holder, key), [_encode(note)])


def find_notes(files: Files, key: str, kind: type[Note]) -> list[Note]:
    notes = []
    for holder in files.resumes:
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):  # Or half written.
            notes.append(msgspec.msgpack.decode(files.storage.read(_name(holder, key)), type=kind))
    return notes


def give_receipt(files: Files, key: str, source: str, product: Made) -> None:
    if files.resumable:
        fields = msgspec.msgpack.decode(_encode(product))
        leave_note(files, key, _Receipt(source, _sum_of(files.storage, product.file), fields))


def take_over(
    files: Files, key: str, source: Callable[[], str], kind: type[Product]
) -> Product | None:
    """What an earlier writer made from the same source, if it is still whole."""
    storage, receipts = files.storage, find_notes(files, key, _Receipt)
    wanted = source() if receipts else None
    for receipt in (receipt for receipt in receipts if receipt.source == wanted):
        old = receipt.product["file"]
        new = f"{old.partition('/')[0]}/{files.holder}-{serial_of(old)}"
        with contextlib.suppress(FileNotFoundError, ValueError):
            if OUR_FILE.fullmatch(old) and _sum_of(storage, old) == receipt.file_sum:
                with contextlib.suppress(FileExistsError):  # This task has run before.
                    storage.copy(old, new)
                receipt.product["file"] = new
                product = msgspec.convert(receipt.product, kind, dec_hook=_decode_array)
                leave_note(files, key, receipt)
                return product
    return None


def _name(holder: str, key: str) -> str:
    return f"{SCRATCH}/{holder}-{digest(key)[:12]}.receipt"


def _sum_of(storage: Storage, name: str) -> int:
    """Scratch files are not synced, so a power cut can leave holes. This finds them cheaply."""
    if storage.is_remote or not name.startswith(SCRATCH):
        return storage.stat(name).size
    content = storage.map(name)
    return int(np.frombuffer(content, np.uint64, len(content) // 8).sum())


def _decode_array(_: type, values: Any) -> Any:
    return np.array(values, np.int64)


_encode = msgspec.msgpack.Encoder(enc_hook=lambda array: array.tolist()).encode
