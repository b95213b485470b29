"""Which reader suits this file? Compressed and re-encoded files get a plain copy first."""

import codecs
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from ...shard.errors import InputError
from ..storage.locations import open_binary
from .delimited import Delimited
from .jsonl import JsonLines, json_as_lines
from .options import FORMATS
from .parquet import Parquet
from .rows import Reader
from .text_file import TextFile
from .trec import TrecDocuments, TrecTopics
from .whole_files import WholeFiles

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
DATA_EXTENSIONS = {
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".csv": "csv", ".tsv": "tsv",
    ".parquet": "parquet", ".pq": "parquet", ".trec": "trec",
}  # fmt: skip
DOCUMENT_EXTENSIONS = (".txt", ".md")
_HEAD_BYTES = 1 << 20


class Scratch(Protocol):
    def __call__(self, chunks: Iterable[bytes]) -> str:
        """Write a temporary file that every task can read, and return its path."""
        ...


@dataclass(frozen=True)
class InputFile:
    label: str
    path: str
    format: str | None = None
    encoding: str = "utf-8"
    unit: str = "line"

    def open(self, scratch: Scratch, known_fields: Collection[str], prose: str) -> Reader:
        """`prose` is the format for text that has no structure: document, or lines."""
        path, encoding = self.path, codecs.lookup(self.encoding).name
        compression = COMPRESSIONS.get(Path(self.label).suffix.lower())
        format = self.format or DATA_EXTENSIONS.get(extension_of(self.label))
        recode = None if encoding == "utf-8" or format == "parquet" else encoding
        if compression or recode:
            path = scratch(self._plain_chunks(compression, recode))
        with open_binary(path) as file:
            head = file.read(_HEAD_BYTES)
        if (
            b"\r" in head and b"\n" not in head and not head.startswith(b"PAR1")
        ):  # Excel for Mac saves so.
            with open_binary(path) as file:
                path = scratch(iter(lambda: file.read(1 << 22).replace(b"\r", b"\n"), b""))
            head = head.replace(b"\r", b"\n")
        text = TextFile(self.label, path, self.unit)

        match self.format or sniff(head, extension_of(self.label)) or prose:
            case "jsonl":
                return JsonLines(self.label, path, self.unit)
            case "json":
                with io.TextIOWrapper(open_binary(path), "utf-8-sig", "surrogateescape") as source:
                    return JsonLines(
                        self.label, scratch(json_as_lines(source, self.label)), "record"
                    )
            case "csv" | "tsv" as format:
                return Delimited.open(text, head, format == "csv", known_fields)
            case "parquet":
                return Parquet(self.label, path)
            case "trec":
                return TrecDocuments(self.label, path)
            case "topics":
                return TrecTopics(self.label, path)
            case "lines":
                return text
            case "document" if self.format or extension_of(self.label) in DOCUMENT_EXTENSIONS:
                return WholeFiles((self.label,), (path,), "utf-8")
        raise InputError(
            f"{self.label}: its format is unclear; give --format ({', '.join(FORMATS)})"
        )

    def _plain_chunks(self, compression: str | None, encoding: str | None) -> Iterator[bytes]:
        try:
            with (
                open_binary(self.path) as file,
                pa.input_stream(file, compression, 1 << 22) as stream,
            ):
                if encoding:
                    text = io.TextIOWrapper(stream, encoding, newline="")
                    yield from (chunk.encode() for chunk in iter(lambda: text.read(1 << 22), ""))
                else:
                    yield from iter(lambda: stream.read(1 << 22), b"")
        except UnicodeError as error:
            raise InputError(f"{self.label} is not in the encoding {encoding}: {error}") from None
        except OSError as error:
            raise InputError(f"{self.label} cannot be read: {error}") from None


def extension_of(name: str) -> str:
    """In lower case, and before that of a compression."""
    path = Path(name.lower())
    return (path.with_suffix("") if path.suffix in COMPRESSIONS else path).suffix


def sniff(head: bytes, extension: str) -> str | None:
    """Extensions mislead, so the first line decides where it can."""
    by_name = DATA_EXTENSIONS.get(extension)
    start = head.removeprefix(codecs.BOM_UTF8).lstrip(b" \r\n")
    first = start.split(b"\n", 1)[0].rstrip()
    if by_name in ("csv", "parquet") or extension == ".md":
        return by_name
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if re.match(rb"\[\s*[{\]]|\{\s*\n", start):
        return "json"
    if re.match(rb'\{\s*["}]', start):
        is_whole = first.endswith(b"}") or len(first) == len(start) >= _HEAD_BYTES - 3
        return "jsonl" if is_whole or by_name == "jsonl" else "json"
    if tag := re.match(rb"<(doc|top)[\s>]", start, re.I):
        return "trec" if tag[1].lower() == b"doc" else "topics"
    if by_name:
        return by_name
    return "tsv" if re.match(rb"[^\t]+\t", first) else None
