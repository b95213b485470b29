"""How does the user's input become staged documents, with every bad record accounted for?"""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ...coordinator.commits.manifest import SCRATCH, Settings
from ...coordinator.commits.receipts import find_notes, leave_note
from ...coordinator.commits.session import Files, WriteSession
from ...coordinator.writing.budget import Budget
from ...coordinator.writing.duplicates import find_duplicates, without_places
from ...coordinator.writing.staging import Staged
from ...shard.errors import InputError
from ..formats.files import InputFile
from ..formats.objects import as_paths, spool
from ..formats.paths import find_files
from ..formats.rows import Block, Reader, Reject, describe
from ..formats.schema import Schema
from ..formats.whole_files import WholeFiles
from ..storage.locations import as_url
from ..storage.visibility import problem_with_files
from .options import AddOptions
from .pieces import Findings, Piece, block_bytes, locate_rows, plan_pieces, stage_piece
from .progress import Reporter

_ENOUGH_TO_JUDGE_FIELDS = 256 << 20  # bytes of text
_FILES_A_TASK = 256


class Ingest:
    """One call's input. After `read`, the attributes say what was found."""

    def __init__(
        self, session: WriteSession, settings: Settings, options: AddOptions,
        reporter: Reporter, data: Any,
    ) -> None:  # fmt: skip
        """Finds the input, so that a wrong path fails before Ray starts."""
        self._session, self._reporter, self._resume = session, reporter, options.resume
        self._key = str(next(session.reads))
        self.schema = Schema(settings)
        self.text_sizes: Counter[str] = Counter()
        self.id_names: set[str] = set()
        self.skipped = 0
        self.skipped_file: Path | None = None
        self._first_skipped = ""
        self._origins: list[tuple[Piece, list[int]]] = []  # Each batch's, and its first lines.

        scratch = partial(_write_scratch, session.files)
        self._paths = as_paths(data)
        self._inputs: Sequence[InputFile | WholeFiles]
        if self._paths is None:
            id_field = settings.id_field or "_id"
            self._inputs, bare = spool(data, self.schema.wanted, id_field, scratch)
            if bare:
                self.schema = Schema(msgspec.structs.replace(settings, auto_id=True))
        else:
            find = partial(find_files, role="corpus", scratch=scratch, say=reporter.say)
            self._inputs = [
                file
                for path in self._paths
                for file in find(path, format=options.format, encoding=options.encoding)
            ]

    @property
    def _files(self) -> Files:
        return self._session.files

    def read(self, budget: Budget, skip_bad: bool, first_build: bool = False) -> list[Staged]:
        # One file of each folder: that is enough to show a missing mount.
        paths = (f.path if isinstance(f, InputFile) else f.paths[0] for f in self._inputs)
        samples = list({os.path.dirname(path): path for path in paths}.values())
        if self._paths:
            budget.runtime.on_every_node(partial(problem_with_files, samples[:_FILES_A_TASK]))
        if first_build and not self._resume and self._session.start_afresh():
            self._reporter.say("Discarded the work of an unfinished run, as --resume is not given.")

        groups = (
            self._inputs[at : at + _FILES_A_TASK]
            for at in range(0, len(self._inputs), _FILES_A_TASK)
        )
        if len(self._inputs) <= _FILES_A_TASK * budget.tasks_at_once:
            groups = ([file] for file in self._inputs)
        size = block_bytes(budget, remote=any(map(as_url, samples)))
        opening = (partial(_open, self._files, group, self.schema, size) for group in groups)
        sources = [source for opened in budget.run(opening) for source in opened]
        earlier = find_notes(self._files, self._key, list[int])
        pieces = plan_pieces(sources, budget, earlier[0] if earlier else ())
        if len(pieces) > 1:  # Less is soon done again.
            self._session.keep_work()
            leave_note(self._files, self._key, [sum(len(s.blocks) for s in p) for p in pieces])
        batches = self._stage(pieces, budget, skip_bad)

        if batches:
            self.schema.check_text(self.text_sizes, self.id_names)
            if first_build:
                self.schema.check_named(self.text_sizes)
        elif self.skipped:
            raise InputError(f"no record could be read; the first is {self._first_skipped}")
        elif first_build and self._paths:
            raise InputError(f"there are no documents in {', '.join(self._paths[:3])}")
        return batches

    def without_duplicates(
        self, batches: list[Staged], budget: Budget, skip_bad: bool
    ) -> list[Staged]:
        """The first record with an id stays. Later ones are bad records."""
        groups = (
            []
            if self.schema.settings.auto_id
            else find_duplicates(self._files.storage, batches, budget)
        )
        if not skip_bad:
            groups = [group[:2] for group in groups[:1]]
        rows = defaultdict(set)
        for batch, row in (place for group in groups for place in group):
            rows[batch].add(row)
        tasks = (partial(locate_rows, self._origins[b][0], self.schema, rows[b]) for b in rows)
        located = dict(zip(rows, budget.run(tasks), strict=True))

        def origin(batch: int, row: int) -> tuple[Reader, Reject]:
            (piece, first_lines), (stretch, found) = self._origins[batch], located[batch][row]
            return piece[stretch].reader, found._replace(line=first_lines[stretch] + found.line)

        rejects = []
        for first, *later in groups:
            reader, found = origin(*first)
            reason = f"{found.reason} is also that of {describe(reader, found.line)}"
            rejects += [(r, bad._replace(reason=reason)) for r, bad in (origin(*p) for p in later)]
        self._reject(rejects, skip_bad)
        return without_places(batches, [place for group in groups for place in group[1:]])

    def report_skipped(self) -> None:
        if self.skipped:
            self._reporter.say(f"Skipped {self.skipped:,} bad record(s); see {self.skipped_file}")

    def _stage(self, pieces: list[Piece], budget: Budget, skip_bad: bool) -> list[Staged]:
        batches: list[Staged] = []
        lines_read, id_names = Counter[int](), defaultdict[int, set[str]](set)
        sizes = [sum(block.size for s in piece for block in s.blocks) for piece in pieces]
        tasks = (
            partial(stage_piece, self._files, piece, self.schema, skip_bad, f"{self._key}.{number}")
            for number, piece in enumerate(pieces)
        )
        reused = 0
        with (
            self._reporter.progress("Analysing", sum(sizes)) as advance,
            closing(budget.run(tasks)) as done,
        ):
            for (batch, findings, was_done), piece, size in zip(done, pieces, sizes, strict=True):
                first_lines = [lines_read[stretch.source] for stretch in piece]
                for (source, reader, _), found in zip(piece, findings, strict=True):
                    self._note(reader, found, lines_read[source], id_names[source], skip_bad)
                    lines_read[source] += found.span
                if batch:
                    batches.append(batch)
                    self._origins.append((piece, first_lines))
                if self.text_sizes.total() > _ENOUGH_TO_JUDGE_FIELDS:
                    self.schema.check_text(self.text_sizes, self.id_names)
                advance(size)
                reused += was_done
        if self._resume:
            self._reporter.say(f"Reused {reused:,} of {len(pieces):,} part(s) of the input.")
        return batches

    def _note(
        self, reader: Reader, found: Findings, first_line: int, id_names: set[str], skip_bad: bool
    ) -> None:
        rejects = [(reader, bad._replace(line=first_line + bad.line)) for bad in found.rejects]
        self._reject(rejects, skip_bad)
        self.text_sizes.update(found.text_sizes)
        self.id_names |= found.id_names
        id_names |= found.id_names
        if len(id_names) > 1:
            raise InputError(
                f"{reader.where(first_line)[0]} has its ids now in {' and now in '.join(sorted(id_names))}; "
                "give --id-field"
            )

    def _reject(self, rejects: list[tuple[Reader, Reject]], skip_bad: bool) -> None:
        if not rejects:
            return
        reader, bad = rejects[0]
        message = f"{describe(reader, bad.line)}: {bad.reason}"
        if not skip_bad:
            raise InputError(message)
        self._first_skipped = self._first_skipped or message
        self.skipped += len(rejects)
        name = f"skipped-{time.strftime('%Y%m%d-%H%M%S')}-{self._files.holder[:4]}.jsonl"
        folder = Path.cwd() if self._files.storage.is_remote else Path(self._files.storage.root)
        self.skipped_file = self.skipped_file or folder / name
        with self.skipped_file.open("a", encoding="utf-8") as out:
            for reader, (line, reason, record) in rejects:
                file, _, number = reader.where(line)
                entry = {"file": file, "line": number, "reason": reason, "record": record}
                out.write(json.dumps(entry) + "\n")


def _write_scratch(files: Files, chunks: Iterable[bytes]) -> str:
    name = files.new_name(SCRATCH, "input")
    files.storage.write(name, chunks)
    return files.storage.locate(name)


def _open(
    files: Files, inputs: Sequence[InputFile | WholeFiles], schema: Schema, block_bytes: int
) -> list[tuple[Reader, list[Block]]]:
    scratch = partial(_write_scratch, files)
    readers = [
        file.open(scratch, schema.wanted, "document") if isinstance(file, InputFile) else file
        for file in inputs
    ]
    return [(reader, reader.cut(block_bytes)) for reader in readers]
