"""How do named arrays share one file, with a checksum for every block?

sections, each starting at a multiple of 8 | footer (msgpack) | footer size | its CRC-32 | magic
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from ..errors import DamagedIndexError, MissingFileError
from ..kernels.arrays import offsets_of
from ..kernels.jit import Array, kernel
from ..kernels.strings import Strings
from ..storage import Storage

BLOCK_BYTES = 1 << 16
_MAGIC = b"shrdrank"
_TRAILER = struct.Struct("<II8s")


class _Section(msgspec.Struct, array_like=True):
    start: int
    size: int
    dtype: str
    shape: list[int]
    packed: bool
    checksums: bytes


class _Footer(msgspec.Struct):
    name: str
    meta: dict[str, Any]
    sections: dict[str, _Section]


def compress(data: Array) -> Array:
    return np.frombuffer(pa.Codec("zstd", 1).compress(data), np.uint8)


def decompress(data: Array, size: int) -> Array:
    return np.frombuffer(pa.Codec("zstd").decompress(data, size), np.uint8)


def _checksums(data: Array) -> bytes:
    blocks = range(0, len(data), BLOCK_BYTES)
    return np.array(
        [zlib.crc32(data[at : at + BLOCK_BYTES].data) for at in blocks], "<u4"
    ).tobytes()


def write_container(
    storage: Storage,
    name: str,
    meta: dict[str, Any],
    arrays: Iterable[tuple[str, Array | Strings]],
    mapped: tuple[str, ...] = (),
    scratch: bool = False,
) -> dict[str, int]:
    """Write arrays as they are produced, and return the length of each.

    Those named in `mapped` are stored as they are, and the others packed with zstd. A scratch
    file lives only as long as its writer, and is neither packed, checksummed nor synced.
    """

    def flattened() -> Iterator[tuple[str, Array]]:
        for key, value in arrays:
            if isinstance(value, Strings):
                yield f"{key}.sizes", value.lengths.astype(np.uint32)
                yield f"{key}.data", value.data
            else:
                yield key, value

    sections: dict[str, _Section] = {}

    def chunks() -> Iterator[Any]:
        position = 0
        for key, array in flattened():
            packed = not scratch and key not in mapped
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            if packed:  # Like bytes side by side: the high ones are mostly zero.
                data = compress(np.ascontiguousarray(data.reshape(-1, array.itemsize).T).ravel())
            checksums = b"" if scratch else _checksums(data)
            shape = list(array.shape)
            sections[key] = _Section(position, len(data), array.dtype.str, shape, packed, checksums)
            padding = bytes(-len(data) % 8)
            yield from (data, padding)
            position += len(data) + len(padding)
        footer = msgspec.msgpack.encode(_Footer(name, meta, sections))
        yield footer + _TRAILER.pack(len(footer), zlib.crc32(footer), _MAGIC)

    storage.write(name, chunks())
    if not scratch:
        storage.sync(name)
    return {key: section.shape[0] for key, section in sections.items()}


@kernel
def _mark_blocks(starts: Array, stops: Array, unverified: Array, wanted: Array) -> None:
    for index in range(len(starts)):
        end = min(-(-stops[index] // BLOCK_BYTES), len(wanted))
        for block in range(starts[index] // BLOCK_BYTES, end):
            wanted[block] = unverified[block]


class Container:
    """A mapped file. Kernels do not check bounds, so no block is handed out unverified."""

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage, self._name, self._path = storage, name, storage.locate(name)
        try:
            self._open()
        except DamagedIndexError:
            if not storage.drop_copy(name):
                raise
            self._open()

    def _open(self) -> None:
        storage, name = self._storage, self._name
        try:
            self._bytes = np.frombuffer(storage.map(name), np.uint8)
            size, checksum, magic = _TRAILER.unpack(self._bytes[-_TRAILER.size :].tobytes())
        except FileNotFoundError:
            raise MissingFileError(f"{self._path} is missing") from None
        except (ValueError, struct.error):
            raise self.damaged("it is cut short") from None
        encoded = self._bytes[-_TRAILER.size - size : -_TRAILER.size].tobytes()
        if magic != _MAGIC or not encoded or zlib.crc32(encoded) != checksum:
            raise self.damaged("it is cut short, or its footer fails its checksum")
        footer = msgspec.msgpack.decode(encoded, type=_Footer)
        # What comes before the dash names the writer, and changes when another resumes its work.
        if footer.name.split("-")[-1] != name.split("-")[-1]:
            raise self.damaged(f"it holds the content of {footer.name}")
        self.meta, self._sections = footer.meta, footer.sections
        if sum(s.size + -s.size % 8 for s in self._sections.values()) != (
            len(self._bytes) - size - _TRAILER.size
        ):
            raise self.damaged("it has the wrong size")
        self._unverified = {
            key: np.ones(len(section.checksums) // 4, bool)
            for key, section in self._sections.items()
        }

    def __contains__(self, key: str) -> bool:
        return key in self._sections or f"{key}.data" in self._sections

    def damaged(self, cause: str) -> DamagedIndexError:
        return DamagedIndexError(f"{self._path} is damaged: {cause}")

    def array(self, key: str) -> Array:
        section = self._sections[key]
        data = self._verified(key, np.flatnonzero(self._unverified[key]))
        dtype = np.dtype(section.dtype)
        if section.packed:
            planes = decompress(data, dtype.itemsize * int(np.prod(section.shape)))
            data = np.empty(len(planes), np.uint8) if dtype.itemsize > 1 else planes
            for byte, plane in enumerate(planes.reshape(dtype.itemsize, -1)):
                data[byte :: dtype.itemsize] = plane
        return data.view(dtype).reshape(section.shape)

    def strings(self, key: str) -> Strings:
        return Strings(offsets_of(self.array(f"{key}.sizes")), self.array(f"{key}.data"))

    def ranges(self, key: str, starts: Array, stops: Array) -> Array:
        """A mapped section's bytes, of which only the given ranges may be read."""
        unverified = self._unverified[key]
        wanted = np.zeros(len(unverified), bool)
        _mark_blocks(starts, stops, unverified, wanted)
        return self._verified(key, wanted.nonzero()[0])

    def verify(self) -> None:
        for key, unverified in self._unverified.items():
            self._verified(key, np.flatnonzero(unverified))

    def _verified(self, key: str, blocks: Array) -> Array:
        section = self._sections[key]
        data = self._bytes[section.start : section.start + section.size]
        for block in blocks.tolist():
            content = data[block * BLOCK_BYTES : (block + 1) * BLOCK_BYTES]
            expected = section.checksums[4 * block : 4 * block + 4]
            if _checksums(content) != expected and not self._repair(content, key, block, expected):
                raise self.damaged(f"block {block} of its {key} fails its checksum")
            self._unverified[key][block] = False
        return data

    def _repair(self, content: Array, key: str, block: int, expected: bytes) -> bool:
        """If only the cached copy is bad, patch our private mapping from a new one."""
        start = self._sections[key].start + block * BLOCK_BYTES
        for fetch_again in False, True:  # An earlier repair may have replaced the copy already.
            if fetch_again and not self._storage.drop_copy(self._name):
                break
            fresh = Container(self._storage, self._name)._bytes[start : start + len(content)]
            if _checksums(fresh) == expected:
                content[:] = fresh
                return True
        return False
