"""What does one indexing task do? It reads a piece of the input, analyses it and stages it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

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


def block_bytes(budget: Budget) -> int:
    return min(1 << 20, budget.task_memory // _MEMORY_FOR_A_BYTE // 4)


def plan_pieces(sources: Sequence[tuple[Reader, list[Block]]], budget: Budget) -> list[Piece]:
    """Large pieces, since each analyses its own vocabulary, and as many for every core."""
    blocks = [(source, block) for source, (_, cut) in enumerate(sources) for block in cut]
    sizes = np.array([block.size for _, block in blocks], np.int64)
    most = min(_MOST_PIECE_BYTES, budget.task_memory // _MEMORY_FOR_A_BYTE)
    rounds = max(1, np.ceil(sizes.sum() / most / budget.tasks_at_once))
    limit = max(sizes.sum() / (rounds * budget.tasks_at_once) + 1, min(most, _LEAST_PIECE_BYTES))
    return [
        [
            Stretch(source, sources[source][0], [block for _, block in group])
            for source, group in groupby(blocks[run], key=lambda entry: entry[0])
        ]
        for run in cut_by_weight(sizes, limit)
    ]


def stage_piece(
    files: Files, piece: Piece, schema: Schema, skip_bad: bool
) -> tuple[Staged | None, list[Findings]]:
    findings = [Findings() for _ in piece]

    def texts() -> Iterator[Texts]:
        for stretch, rows, first_line in _read(piece, schema):
            found = findings[stretch]
            found.span += rows.span
            found.rejects += [bad._replace(line=first_line + bad.line) for bad in rows.rejects]
            if found.rejects and not skip_bad:
                del found.rejects[1:]
                return
            if len(rows.lines):
                found.id_names |= {schema.id_name(rows) or ""} - {""}
                found.text_sizes.update(rows.text_sizes)
                yield schema.texts(rows)

    documents = analyse(texts(), schema.settings)
    return documents and stage(files, documents, schema.settings.auto_id), findings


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
