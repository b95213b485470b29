"""What does one indexing task do? It reads a piece of the input, analyses it and stages it."""

import zlib
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ...coordinator.commits.receipts import digest, give_receipt, take_over
from ...coordinator.commits.session import Files
from ...coordinator.writing.budget import Budget
from ...coordinator.writing.staging import Staged, Texts, analyse, stage
from ...shard.kernels.arrays import cut_by_weight
from ..formats.rows import Block, Reader, Reject, Rows
from ..formats.schema import Schema

_MEMORY_FOR_A_BYTE = 12  # while a piece is analysed, if no word in it comes twice
_MOST_PIECE_BYTES = 64 << 20
_LEAST_PIECE_BYTES = 2 << 20


class Stretch(NamedTuple):
    """Consecutive blocks of one file."""

    source: int
    reader: Reader
    blocks: list[Block]


Piece = list[Stretch]


@dataclass
class Findings:
    """What a stretch held besides its documents."""

    span: int = 0
    rejects: list[Reject] = field(default_factory=list)  # by line within the stretch
    id_names: set[str] = field(default_factory=set)
    text_sizes: Counter[str] = field(default_factory=Counter)


class Staging(NamedTuple):
    batch: Staged | None
    findings: list[Findings]
    reused: bool


def block_bytes(budget: Budget, remote: bool) -> int:
    """In an object store, each block costs two requests."""
    return min((8 if remote else 1) << 20, budget.task_memory // _MEMORY_FOR_A_BYTE // 4)


def plan_pieces(
    sources: Sequence[tuple[Reader, list[Block]]], budget: Budget, earlier: Sequence[int] = ()
) -> list[Piece]:
    """Large pieces, since each analyses its own vocabulary, and as many for every core.

    `earlier` has the number of blocks in each piece of a run that is resumed. Its cuts are kept,
    even if a line was corrected or the cluster has changed, for as long as the memory allows.
    """
    blocks = [(source, block) for source, (_, cut) in enumerate(sources) for block in cut]
    sizes = np.array([block.size for _, block in blocks], np.int64)
    most = min(_MOST_PIECE_BYTES, budget.task_memory // _MEMORY_FOR_A_BYTE)
    runs, done = [], 0
    for count in earlier:
        if done + count > len(blocks) or sizes[done : done + count].sum() > 2 * most:
            break
        runs.append(slice(done, done := done + count))
    rest = sizes[done:]
    rounds = max(1, np.ceil(rest.sum() / most / budget.tasks_at_once))
    limit = max(rest.sum() / (rounds * budget.tasks_at_once) + 1, min(most, _LEAST_PIECE_BYTES))
    runs += [slice(done + run.start, done + run.stop) for run in cut_by_weight(rest, limit)]
    return [
        [
            Stretch(source, sources[source][0], [block for _, block in group])
            for source, group in groupby(blocks[run], key=lambda entry: entry[0])
        ]
        for run in runs
    ]


def stage_piece(files: Files, piece: Piece, schema: Schema, skip_bad: bool, key: str) -> Staging:
    """`key` names the piece's place in the input, under which a resumed run looks for it."""
    trial = _Reading(piece, schema, skip_bad, summed=True)
    if batch := take_over(files, key, trial.read_through, Staged):
        return Staging(batch, trial.findings, reused=True)
    reading = _Reading(piece, schema, skip_bad, summed=files.resumable)
    documents = analyse(reading.texts(), schema.settings)
    if batch := documents and stage(files, documents, schema.settings.auto_id):
        give_receipt(files, key, reading.source(), batch)
    return Staging(batch, reading.findings, reused=False)


class _Reading:
    """One pass over a piece. Work is reused by what was read, whatever the files' times say."""

    def __init__(self, piece: Piece, schema: Schema, skip_bad: bool, summed: bool) -> None:
        self._piece, self._schema, self._skip_bad, self._summed = piece, schema, skip_bad, summed
        self.findings = [Findings() for _ in piece]
        self._sums: list[Any] = []

    def texts(self) -> Iterator[Texts]:
        for stretch, rows, first_line in _read(self._piece, self._schema):
            found = self.findings[stretch]
            found.span += rows.span
            found.rejects += [bad._replace(line=first_line + bad.line) for bad in rows.rejects]
            if found.rejects and not self._skip_bad:
                del found.rejects[1:]
                return
            if len(rows.lines):
                found.id_names |= {self._schema.id_name(rows) or ""} - {""}
                found.text_sizes.update(rows.text_sizes)
                texts = self._schema.texts(rows)
                if self._summed:
                    self._sums.append(_checksums(texts))
                yield texts

    def source(self) -> str:
        return digest(self._schema.settings, self._sums)

    def read_through(self) -> str:
        deque(self.texts(), maxlen=0)
        return self.source()


def _checksums(value: Any) -> Any:
    """The same shape, with a CRC-32 in place of each array."""
    if isinstance(value, np.ndarray):
        return zlib.crc32(np.ascontiguousarray(value).data)
    if isinstance(value, dict):
        return _checksums(tuple(value.items()))
    return [_checksums(part) for part in value] if isinstance(value, tuple) else value


def locate_rows(piece: Piece, schema: Schema, wanted: set[int]) -> dict[int, tuple[int, Reject]]:
    """The stretch that each of some staged rows came from, with its line there and its record."""
    located, first_row = {}, 0
    for stretch, rows, first_line in _read(piece, schema):
        if here := wanted.intersection(range(first_row, first_row + len(rows.lines))):
            records, ids = rows.records(), rows.columns[schema.id_name(rows) or ""]
            for row in here:
                doc_id, record = (s.bytes_at(row - first_row).decode() for s in (ids, records))
                line = first_line + int(rows.lines[row - first_row])
                located[row] = stretch, Reject(line, f"the id {doc_id!r}", record.strip())
        first_row += len(rows.lines)
    return located


def _read(piece: Piece, schema: Schema) -> Iterator[tuple[int, Rows, int]]:
    for number, stretch in enumerate(piece):
        first_line = 0
        for rows in stretch.reader.read(stretch.blocks, schema.wanted):
            yield number, schema.with_ids(rows), first_line
            first_line += rows.span
