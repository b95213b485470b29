"""What can be chosen when an index is opened or written? Declared once, for Python and the shell."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...shard.errors import InputError
from ...shard.scoring.options import check_whole, option
from ..formats.options import ReadOptions
from .content_options import ContentOptions

MAX_K = 10_000_000
SMALLEST_MEMORY = 16 << 20


@dataclass(frozen=True)
class RuntimeOptions:
    runtime: str | None = option(None, "ray (actors and tasks) or threads (this process alone).")
    address: str | None = option(None, "Join the Ray cluster at this address, or 'auto'.")
    replicas: int = option(1, "Actors for each shard.")
    cache_dir: str | Path | None = option(
        None, "Where each node keeps its copies of an s3:// index."
    )
    quiet: bool = option(False, "Print no progress or notices.")

    def __post_init__(self) -> None:
        if self.runtime not in (None, "ray", "threads"):
            raise InputError(f"runtime is {self.runtime!r}; use ray or threads")
        check_whole("replicas", self.replicas, 1, 64)
        check_address(self.address)
        if self.runtime == "threads" and (self.address or self.replicas > 1):
            raise InputError("the threads runtime has no address or replicas; use the ray runtime")


def check_address(address: str | None) -> None:
    if not address or address in ("auto", "local"):
        return
    if "://" in str(address):
        raise InputError(
            f"{address} is a Ray Client or job address; run on a node of the cluster with "
            "--address HOST:PORT or auto, or through `ray job submit`"
        )
    if not (match := re.fullmatch(r"\S+:(\d{1,5})", str(address))) or int(match[1]) > 65535:
        raise InputError(f"address is {address!r}; use HOST:PORT, such as 10.0.0.1:6379, or auto")


@dataclass(frozen=True)
class MemoryOptions:
    memory: str | int | None = option(None, "Working memory for each node, such as 4GB.")

    @property
    def memory_bytes(self) -> int | None:
        if self.memory is None:
            return None
        match = re.fullmatch(
            r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(self.memory).strip().lower()
        )
        size = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ") if match else 0
        if size < SMALLEST_MEMORY:
            raise InputError(f"memory is {self.memory!r}; use a size of 16MB or more, such as 4GB")
        return int(size)


@dataclass(frozen=True)
class AddOptions(ReadOptions, MemoryOptions):
    id_field: str | None = option(None, "The field that holds the id.")
    auto_id: bool = option(False, "Number the documents from 0 instead.")
    skip_bad: bool = option(False, "Set bad records aside in a file, and go on.")
    resume: bool = option(False, "Reuse the work that a failed run had finished.")

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.memory_bytes
        if self.id_field and self.auto_id:
            raise InputError("give either --id-field or --auto-id, not both")


@dataclass(frozen=True)
class BuildOptions(ContentOptions, AddOptions):
    shards: int | None = option(None, "How many shards. By default, chosen by size and cores.")
    route: str = option("hash", "How documents go to shards: hash, range or field:NAME.")
    overwrite: bool = option(False, "Replace an existing index, atomically.")


def checked_k(k: Any) -> int:
    return check_whole("k", k, 1, MAX_K)
