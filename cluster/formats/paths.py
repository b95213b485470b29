"""Which files does a path, a glob or a folder stand for?"""

import glob
import io
import os
import sys
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa

from ...shard.errors import InputError
from ..storage.locations import absolute, as_url, objects, open_binary
from .files import (
    COMPRESSIONS,
    DATA_EXTENSIONS,
    DOCUMENT_EXTENSIONS,
    InputFile,
    Scratch,
    extension_of,
    sniff,
)
from .whole_files import WholeFiles

_NOT_DATA = ("readme", "license", "licence", "_success")


def find_files(
    name: str, role: str, format: str | None, encoding: str,
    scratch: Scratch, say: Callable[[str], None],
) -> Iterator[InputFile | WholeFiles]:  # fmt: skip
    """In sorted order. `role` is the file that a BEIR folder stands for: corpus or queries."""
    if name == "-":
        path = scratch(iter(lambda: sys.stdin.buffer.read(1 << 22), b""))
        yield InputFile("standard input", path, format, encoding)
        return
    if url := as_url(name):
        yield from _in_bucket(url, role, format, encoding, say)
        return
    name = os.path.expanduser(name)
    matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not matches:
        advice = " (to index texts, pass a list of strings)" if " " in name else ""
        raise InputError(f"there is no file {name[:200]}{advice}")
    for match in matches:
        if os.path.isfile(match):
            yield InputFile(match, absolute(match), format, encoding)
        elif not os.path.isdir(match):  # A pipe can be read only once, and only here.
            with open(match, "rb") as pipe:
                path = scratch(iter(lambda pipe=pipe: pipe.read(1 << 22), b""))
            yield InputFile(match, path, format, encoding)
        elif "**" not in name:
            folder = Path(match)
            paths = [*folder.glob(f"{role}.jsonl*")] or folder.rglob("*")
            names = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
            yield from _in_folder(str(folder), names, role, format, encoding, say)


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a text file, which may be compressed, without their line breaks."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    try:
        with open_binary(as_url(path) or os.path.expanduser(path)) as file:
            stream = pa.CompressedInputStream(file, compression) if compression else file
            for line in io.TextIOWrapper(stream, encoding):
                yield line.rstrip("\n").removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"{path} is not in the encoding {encoding}: {error}") from None


def read_ids(path: Path, encoding: str) -> list[str]:
    return [line for line in read_lines(path, encoding) if line.strip()]


def _in_bucket(
    url: str, role: str, format: str | None, encoding: str, say: Callable[[str], None]
) -> Iterator[InputFile | WholeFiles]:
    parts = url.split("/")
    fixed = next((at for at, part in enumerate(parts) if glob.has_magic(part)), len(parts))
    prefix, pattern = "/".join(parts[:fixed]), parts[fixed:]
    if objects().exists(url):
        yield InputFile(url, url, format, encoding)
        return
    names = objects().names_below(prefix)
    if not (names := [name for name in names if not pattern or _matches(name.split("/"), pattern)]):
        raise InputError(f"there is no file {url[:200]}")
    if pattern:
        yield from (InputFile(f"{prefix}/{n}", f"{prefix}/{n}", format, encoding) for n in names)
    else:
        yield from _in_folder(url, names, role, format, encoding, say)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As `glob` would: a star stays within one part of the name, and two span any number."""
    if not parts or not pattern:
        return parts == pattern
    if parts[0].startswith(".") and not pattern[0].startswith("."):
        return False
    if pattern[0] == "**":
        return _matches(parts, pattern[1:] or ["*"]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _in_folder(
    folder: str, names: list[str], role: str, format: str | None, encoding: str,
    say: Callable[[str], None],
) -> Iterator[InputFile | WholeFiles]:  # fmt: skip
    """`names` are those of its files, at any depth."""

    def label(path: Path) -> str:
        return os.path.join(folder, path).removeprefix("./")

    def is_trec(path: Path) -> bool:
        with open_binary(label(path)) as file:
            return sniff(file.read(64), "") == "trec"

    paths = sorted(map(Path, names))
    files = [path for path in paths if path.parts[0].startswith(f"{role}.jsonl")][:1] or [
        path for path in paths if not any(part[0] == "." for part in path.parts)
    ]
    data, documents = [], []
    for path in files:
        is_prose = path.suffix.lower() in DOCUMENT_EXTENSIONS
        if format == "document" or (is_prose and not format and not is_trec(path)):
            documents.append(path)
        elif path.name.lower().startswith(_NOT_DATA):
            continue
        elif format or extension_of(path.name) in DATA_EXTENSIONS or is_trec(path):
            data.append(path)
    if data and (prose := [p for p in documents if not p.name.lower().startswith(_NOT_DATA)]):
        raise InputError(
            f"{folder} holds both data files ({data[0].name}) and documents ({prose[0].name}); "
            f"name the ones you mean, as in '{folder}/**/*{prose[0].suffix}'"
        )
    if not data and not documents:
        raise InputError(f"{folder} holds no file of a known format; give --format")
    if left_out := sorted(set(files) - set(data or documents)):
        say(f"Leaving out {len(left_out):,} other file(s) of {folder}, such as {left_out[0].name}.")
    if data:
        yield from (
            InputFile(label(path), absolute(label(path)), format, encoding) for path in data
        )
        return
    for start in range(0, len(documents), 1000):
        paths = documents[start : start + 1000]
        ids = tuple(path.as_posix() for path in paths)
        yield WholeFiles(ids, tuple(absolute(label(path)) for path in paths), encoding)
