"""How do adds and deletes gather into one commit?"""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ...coordinator.commits.session import WriteSession
from ...coordinator.writing import rewrite
from ...coordinator.writing.budget import Budget
from ...coordinator.writing.changes import commit_changes
from ...coordinator.writing.merge_policy import tiered_merges
from ...coordinator.writing.staging import Staged
from ...shard.errors import ShardrankError
from ...shard.field_names import field_key
from ..formats.objects import as_batches, as_paths, as_records
from ..formats.paths import read_ids
from ..formats.schema import Schema
from .connection import Connection
from .ingest import Ingest
from .options import AddOptions
from .results import Change, id_list

_RECORDS_BUFFERED = 20_000


class Writer:
    """Changes that become one commit. A later change to an id overrides an earlier one."""

    def __init__(self, connection: Connection, session: WriteSession, options: AddOptions) -> None:
        self._connection, self._session, self._options = connection, session, options
        with connection.snapshots.newest() as commit:
            self._index_settings = self._settings = commit.settings
        self._settings.checked_analyzer()
        if options.id_field or options.auto_id:
            id_field = options.id_field and field_key(options.id_field)
            self._settings = msgspec.structs.replace(
                self._settings, id_field=id_field, auto_id=options.auto_id
            )
        self._schema = Schema(self._settings)
        self._buffered_kind: Any = None
        self._batches: list[Staged] = []
        self._buffer: list[Any] = []  # Records are read in bulk, not on every call.
        self._deletions: dict[str, int] = {}
        self._skipped, self._reads, self._open = 0, 0, True
        self.change: Change | None = None  # Set by the commit.

    def add(self, documents: Any) -> None:
        """Insert documents, or replace those that have their ids."""
        self._check_open()
        if as_paths(documents) or as_batches(documents) is not None:
            self._flush()
            self._read(documents, distinct=True)
            return
        wanted, id_field = self._schema.wanted, self._settings.id_field or "_id"
        for record in as_records(documents, wanted, id_field):
            kind = self._kind(record)
            if len(self._buffer) >= _RECORDS_BUFFERED or kind != self._buffered_kind:
                self._flush()
            self._buffered_kind = kind
            self._buffer.append(dict(record) if isinstance(record, Mapping) else record)

    def delete(self, ids: str | int | Iterable[str | int] | Path) -> None:
        """Delete by id, or by a file with an id on each line."""
        self._check_open()
        if isinstance(ids, Path):
            ids = read_ids(ids, self._options.encoding)
        if self._options.skip_bad:  # Which buffered records count is not known until they are read.
            self._flush()
        position = sum(batch.size for batch in self._batches) + len(self._buffer)
        self._deletions.update(dict.fromkeys(id_list(ids), position))

    def _kind(self, record: Any) -> Any:
        """Records can be read together if they get their ids the same way."""
        keys = set(map(field_key, map(str, record))) if isinstance(record, Mapping) else ()
        return next(
            (name for name in self._schema.id_names if name in keys),
            isinstance(record, str),
        )

    def _check_open(self) -> None:
        if not self._open:
            raise ShardrankError("this writer has ended; use it inside its `with` block")

    def _flush(self) -> None:
        if self._buffer:
            records, self._buffer = self._buffer, []
            self._open = False  # If these are lost to an error, the rest must not be committed.
            self._read(records, distinct=False)
            self._open = True

    def _read(self, documents: Any, distinct: bool) -> None:
        session, options = self._session, self._options
        ingest = Ingest(session, self._settings, options, self._connection.reporter, documents)
        batches = ingest.read(self._budget(), options.skip_bad)
        if distinct:
            batches = ingest.without_duplicates(batches, self._budget(), options.skip_bad)
        ingest.report_skipped()
        self._batches += batches
        self._skipped += ingest.skipped
        self._reads += 1 if distinct else 2

    def _budget(self) -> Budget:
        return self._connection.write_budget(self._session, self._options.memory_bytes)

    def _commit(self) -> None:
        self._check_open()
        self._flush()
        session, snapshots, budget = self._session, self._connection.snapshots, self._budget()
        outcome = commit_changes(
            session,
            snapshots,
            budget,
            self._index_settings,
            self._batches,
            self._deletions,
            distinct=self._reads < 2,
        )
        added = outcome.added - outcome.replaced
        self.change = Change(
            outcome.commit.number, added, outcome.replaced, outcome.deleted, self._skipped
        )
        try:
            rewrite.merge(session, snapshots, budget, tiered_merges)
        except (ShardrankError, OSError) as error:
            warnings.warn(
                f"the change is committed, but merging after it failed: {error}", stacklevel=4
            )


@contextmanager
def open_writer(connection: Connection, options: AddOptions) -> Iterator[Writer]:
    with connection.snapshots.newest():  # Fails before any folder is made, if there is no index.
        pass
    with connection.session(options.resume) as session:
        writer = Writer(connection, session, options)
        try:
            yield writer
            writer._commit()
        finally:
            writer._open = False


def add(connection: Connection, documents: Any, options: AddOptions) -> Change:
    with open_writer(connection, options) as writer:
        writer._read(documents, distinct=True)
    assert writer.change
    return writer.change
