"""How do new documents and deletions become a commit, when other writers may get there first?"""

import random
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from ...shard.errors import ConflictError, InputError
from ...shard.kernels.strings import Strings
from ...shard.requests import Segments
from ...shard.segment.live import LiveSegment
from ..commits.manifest import SEGMENTS, Commit, Settings, latest_number
from ..commits.session import Files, WriteSession
from ..commits.snapshots import Snapshots
from ..routing import Routing
from .budget import Budget
from .duplicates import find_duplicates, without_places
from .segments import fit_routing, write_shards
from .staging import Staged, in_arrival_order

_TRIES = 20


class Outcome(NamedTuple):
    commit: Commit
    added: int  # those that replaced a document included
    replaced: int
    deleted: int


class _Removal(NamedTuple):
    segments: Segments
    replaced: int
    deleted: int


def commit_first(
    session: WriteSession, budget: Budget, settings: Settings, routing: Routing,
    batches: Sequence[Staged], overwrite: bool,
) -> Commit:  # fmt: skip
    """A commit of these documents alone. An overwritten index's numbering of commits goes on."""
    empty = Commit(0, "", "", settings, routing, ((),) * routing.shards, [], next_arrival=0)
    content = _with_documents(session.files, budget, empty, in_arrival_order(batches, 0))
    while True:
        number = latest_number(session.storage) if overwrite else 0
        if commit := session.publish(msgspec.structs.replace(content, number=number)):
            return commit
        if not overwrite:
            raise ConflictError(f"another process built an index at {session.storage.root} first")


def commit_on_newest(
    session: WriteSession, snapshots: Snapshots, change: Callable[[Commit], Commit | None]
) -> Commit:
    """Publish what `change` makes of the newest commit, if anything, and again if it loses a race."""
    for attempt in range(_TRIES):
        started = time.monotonic()
        with snapshots.newest() as base:
            if (content := change(base)) is None:
                return base
            if commit := session.publish(content):
                return commit
        time.sleep(random.uniform(0, min(attempt * (time.monotonic() - started), 2)))
    raise ConflictError(f"other writers committed first {_TRIES} times; nothing was changed")


def commit_changes(
    session: WriteSession, snapshots: Snapshots, budget: Budget, staged_for: Settings,
    batches: Sequence[Staged], deletions: Mapping[str, int], distinct: bool,
) -> Outcome:  # fmt: skip
    """`deletions` gives each id the number of staged documents that came before its deletion.

    Unless the batches' ids are known to be `distinct`, the last document with an id wins.
    """
    files, counts = session.files, [0, 0, 0]
    deleted_ids = Strings.of(sorted(deletions))

    def change(base: Commit) -> Commit | None:
        if batches and base.settings != staged_for:
            raise ConflictError("the index was rebuilt with other settings; nothing was changed")
        new = in_arrival_order(batches, base.next_arrival)
        if not distinct:
            groups = find_duplicates(files.storage, new, budget)
            if any(new[group[-1].batch].generates_ids for group in groups):
                raise InputError("a generated id is also that of another new document")
            new = without_places(new, [place for group in groups for place in group[:-1]])
        new = [_without_deleted(files, b, base.next_arrival, deleted_ids, deletions) for b in new]
        tasks = (
            partial(_remove, files, segments, shard, base.routing, new, deleted_ids)
            for shard, segments in enumerate(base.shards)
        )
        removals = list(budget.run(tasks))
        counts[:] = (
            sum(len(batch.kept) for batch in new),
            sum(removal.replaced for removal in removals),
            sum(removal.deleted for removal in removals),
        )
        if not new and not any(counts):
            return None
        remaining = msgspec.structs.replace(base, shards=tuple(r.segments for r in removals))
        return _with_documents(files, budget, remaining, new)

    return Outcome(commit_on_newest(session, snapshots, change), *counts)


def _with_documents(
    files: Files, budget: Budget, base: Commit, batches: Sequence[Staged]
) -> Commit:
    routing = fit_routing(base.routing, files.storage, batches, budget)
    added = write_shards(files, batches, routing, budget)
    names = [name for batch in batches for name in batch.field_names]
    return msgspec.structs.replace(
        base,
        content_id=secrets.token_hex(16),
        routing=routing,
        shards=tuple(old + new for old, new in zip(base.shards, added, strict=True)),
        text_fields=list(dict.fromkeys(base.text_fields + names)),
        next_arrival=base.next_arrival + sum(batch.size for batch in batches),
    )


def _without_deleted(
    files: Files, batch: Staged, first_arrival: int, ids: Strings, deletions: Mapping[str, int]
) -> Staged:
    if not deletions:
        return batch
    documents = batch.load(files.storage)
    rows = np.flatnonzero(ids.find(documents.ids) >= 0)
    deleted_at = np.array([deletions[doc_id] for doc_id in documents.ids.take(rows).to_list()])
    return batch.without(rows[documents.arrivals[rows] - first_arrival < deleted_at])


def _remove(
    files: Files, segments: Segments, shard: int, routing: Routing,
    batches: Sequence[Staged], deleted_ids: Strings,
) -> _Removal:  # fmt: skip
    """Delete from a shard the given ids, and those that the batches bring anew."""

    def wanted() -> Iterator[tuple[Strings, Staged | None]]:
        for batch in batches:
            yield batch.load(files.storage).ids.take(batch.kept), batch
        yield deleted_ids, None

    opened = [LiveSegment(files.storage, ref) for ref in segments]
    doomed = [np.zeros(ref.documents, bool) for ref in segments]
    replaced = 0
    for ids, batch in wanted() if segments else ():
        # Under other routings an id may live anywhere: its value or arrival was different then.
        if routing.kind == "hash":
            ids = ids.take(np.flatnonzero(routing.by_hash(ids) == shard))
        for live, marks in zip(opened, doomed, strict=True) if ids.size else ():
            rows = live.find_rows(ids)
            held = np.flatnonzero(rows >= 0)
            if batch and batch.generates_ids and len(held):
                taken = ids.bytes_at(held[0]).decode()
                raise InputError(f"the generated id {taken!r} is taken; give these documents ids")
            marks[rows[held]] = True
            replaced += len(held) if batch else 0

    remaining = []
    for live, marks in zip(opened, doomed, strict=True):
        if not marks.any():
            remaining.append(live.ref)
        elif marks.sum() < live.ref.live:
            name = files.new_name(SEGMENTS, "deletes")
            remaining.append(live.without(np.flatnonzero(marks), files.storage, name))
    return _Removal(tuple(remaining), replaced, sum(int(m.sum()) for m in doomed) - replaced)
