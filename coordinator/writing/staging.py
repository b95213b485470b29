"""How are documents kept between their analysis and their segments?

Analysis knows nothing of shards. It writes *staged* batches to scratch files, so that routing can
see the whole input, and a shard gets one large segment rather than a small one from every task.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...shard.analysis.tokenizer import Tokenizer
from ...shard.analysis.vectors import VectorTokenizer
from ...shard.kernels.arrays import offsets_of
from ...shard.kernels.interner import Interner
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.segment.documents import Documents
from ...shard.storage import Storage
from ..commits.manifest import SCRATCH, Settings
from ..commits.session import Files
from ..routing import MAX_SHARDS

_NO_ROWS = np.empty(0, np.int64)


class Texts(NamedTuple):
    """Documents as a reader delivers them."""

    size: int
    ids: Strings | None  # None to generate them.
    fields: dict[str, Strings]
    routes: Strings | None
    records: Strings | None
    columns: dict[str, Strings]


@dataclass(frozen=True)
class Staged:
    file: str
    size: int
    generates_ids: bool
    field_names: list[str]
    first_routes: list[tuple[int, str]]  # Distinct routing values, each with its first arrival.
    arrival_base: int = 0  # Added to the arrival numbers in the file.
    dropped: Array = dataclasses.field(default_factory=lambda: _NO_ROWS)

    @property
    def kept(self) -> Array:
        return np.delete(np.arange(self.size), self.dropped)

    def without(self, rows: Array) -> "Staged":
        return dataclasses.replace(self, dropped=np.union1d(self.dropped, rows))

    def load(self, storage: Storage) -> Documents:
        documents = Documents.load(storage, self.file)
        arrivals, ids = documents.arrivals + self.arrival_base, documents.ids
        if self.generates_ids:
            numbers = pa.Array.from_buffers(pa.int64(), self.size, [None, pa.py_buffer(arrivals)])
            ids = Strings.from_arrow(numbers)
        return dataclasses.replace(documents, arrivals=arrivals, ids=ids)


def in_arrival_order(batches: Sequence[Staged], first_arrival: int) -> list[Staged]:
    bases = first_arrival + offsets_of(np.array([batch.size for batch in batches], np.int64))
    return [
        dataclasses.replace(batch, arrival_base=base)
        for batch, base in zip(batches, bases.tolist(), strict=False)
    ]


def stage(files: Files, documents: Documents, generates_ids: bool = False) -> Staged:
    name = files.new_name(SCRATCH, "staged")
    documents.save(files.storage, name)
    size, routes = len(documents.arrivals), _first_routes(documents)
    return Staged(name, size, generates_ids, documents.field_names, routes)


def analyse(blocks: Iterable[Texts], settings: Settings) -> Documents | None:
    tokenizer = (
        VectorTokenizer(settings.max_weight)
        if settings.vectors
        else Tokenizer(settings.get_analyzer())
    )
    kept: list[Texts] = []
    runs = []  # For each field of each block: its name, first document and tokens.
    size = 0
    for block in blocks:
        for name, texts in block.fields.items():
            runs.append((name, size, tokenizer.tokenize(texts, settings.positions)))
        kept.append(block._replace(fields={}))
        size += block.size
    if not size:
        return None

    names, filled = list(dict.fromkeys(name for name, _, _ in runs)), 0
    starts = np.zeros((size, len(names)), np.int64)
    counts, lengths = np.zeros((2, size, len(names)), np.uint32)
    for name, first, tokens in runs:
        place = slice(first, first + len(tokens.counts)), names.index(name)
        starts[place] = filled + offsets_of(tokens.counts)[:-1]
        counts[place], lengths[place] = tokens.counts, tokens.lengths
        filled += len(tokens.terms)
    empty = np.empty(0, np.uint32)
    positions = np.concatenate([empty, *(tokens.positions for _, _, tokens in runs)])
    return Documents(
        field_names=names,
        ids=_joined([block.ids for block in kept]) or Strings.of([]),
        arrivals=np.arange(size),
        routes=_joined([block.routes for block in kept]),
        records=_joined([block.records for block in kept]),
        terms=tokenizer.terms,
        starts=starts,
        counts=counts,
        lengths=lengths,
        tokens=np.concatenate([empty, *(tokens.terms for _, _, tokens in runs)]),
        positions=positions if settings.positions or settings.vectors else None,
        columns={
            key: Strings.concat([b.columns[key] for b in kept]) for key in settings.filter_fields
        },
        learned=settings.vectors,
    )


def _joined(columns: list[Strings | None]) -> Strings | None:
    present = [column for column in columns if column is not None]
    return Strings.concat(present) if present else None


def _first_routes(documents: Documents) -> list[tuple[int, str]]:
    if documents.routes is None:
        return []
    order, values = np.argsort(documents.arrivals, kind="stable"), Interner()
    _, firsts = np.unique(values.number(documents.routes.take(order)), return_index=True)
    arrivals = documents.arrivals[order[firsts[:MAX_SHARDS]]].tolist()
    return list(zip(arrivals, values.strings.between(0, len(arrivals)).to_list(), strict=True))
