"""Which files does a path, a glob or a folder stand for?"""

import glob
import io
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from ...shard.errors import InputError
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
    name = os.path.expanduser(name)
    matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not matches:
        advice = " (to index texts, pass a list of strings)" if " " in name else ""
        raise InputError(f"there is no file {name[:200]}{advice}")
    for match in matches:
        if os.path.isfile(match):
            yield InputFile(match, os.path.abspath(match), format, encoding)
        elif not os.path.isdir(match):  # A pipe can be read only once, and only here.
            with open(match, "rb") as pipe:
                path = scratch(iter(lambda pipe=pipe: pipe.read(1 << 22), b""))
            yield InputFile(match, path, format, encoding)
        elif "**" not in name:
            yield from _in_folder(Path(match), role, format, encoding, say)


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of a text file, which may be compressed, without their line breaks."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    try:
        with path.open("rb") as file:
            stream = pa.CompressedInputStream(file, compression) if compression else file
            for line in io.TextIOWrapper(stream, encoding):
                yield line.rstrip("\n").removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"{path} is not in the encoding {encoding}: {error}") from None


def read_ids(path: Path, encoding: str) -> list[str]:
    return [line for line in read_lines(path, encoding) if line.strip()]


def _in_folder(
    folder: Path, role: str, format: str | None, encoding: str, say: Callable[[str], None]
) -> Iterator[InputFile | WholeFiles]:
    files = sorted(folder.glob(f"{role}.jsonl*"))[:1] or [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    data, documents = [], []
    for path in files:
        is_prose = path.suffix.lower() in DOCUMENT_EXTENSIONS
        if format == "document" or (is_prose and not format and not _is_trec(path)):
            documents.append(path)
        elif path.name.lower().startswith(_NOT_DATA):
            continue
        elif format or extension_of(path.name) in DATA_EXTENSIONS or _is_trec(path):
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
        yield from (InputFile(str(path), os.path.abspath(path), format, encoding) for path in data)
        return
    for start in range(0, len(documents), 1000):
        paths = documents[start : start + 1000]
        ids = tuple(path.relative_to(folder).as_posix() for path in paths)
        yield WholeFiles(ids, tuple(map(os.path.abspath, paths)), encoding)


def _is_trec(path: Path) -> bool:
    with path.open("rb") as file:
        return sniff(file.read(64), "") == "trec"
