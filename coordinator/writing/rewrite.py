"""How are documents moved between segments, by a merge or to another number of shards?

Segments are unpacked from their postings into staged batches, and from there on it is a build.
"""

import dataclasses
from collections.abc import Callable
from functools import partial

import msgspec

from ...shard.errors import ConflictError, InputError
from ...shard.kernels.strings import Strings
from ...shard.requests import Segments
from ...shard.segment.live import LiveSegment, SegmentRef
from ...shard.segment.unpack import live_slices, unpack
from ..commits.manifest import Commit
from ..commits.session import Files, WriteSession
from ..commits.snapshots import Snapshots
from ..routing import Routing
from .budget import Budget
from .changes import commit_on_newest
from .segments import MAX_SEGMENT_COST, fit_routing, write_selection, write_shards
from .staging import Staged, stage

Policy = Callable[[Segments, int], list[Segments]]
# Gives stored records' values of a field, for routing by one that the index was not routed by.
ReadRoutes = Callable[[Strings], Strings]


def merge(session: WriteSession, snapshots: Snapshots, budget: Budget, policy: Policy) -> bool:
    """Merge until the policy asks for no more, or other writers have got in the way a few times.

    A merge whose inputs changed meanwhile is dropped. Returns whether the policy is satisfied.
    """
    setbacks = 0
    while setbacks < 3:
        with snapshots.newest() as base:
            groups = [g for shard in base.shards for g in policy(shard, budget.task_memory)]
            merged = dict(zip(groups, _merge_groups(session.files, budget, groups), strict=True))
        if not groups:
            return True
        commit = commit_on_newest(session, snapshots, partial(_swap_in, merged))
        setbacks += commit.content_id != base.content_id or not set(merged.values()) & set(
            commit.segments
        )
    return False


def reshard(
    session: WriteSession, snapshots: Snapshots, budget: Budget, base: Commit,
    routing: Routing, read_routes: ReadRoutes | None,
) -> Commit:  # fmt: skip
    files = session.files
    tasks = (
        partial(_stage_segment, files, ref, budget.task_memory, read_routes)
        for ref in base.segments
    )
    batches = [batch for staged in budget.run(tasks) for batch in staged]
    routing = fit_routing(routing, files.storage, batches, budget)
    if read_routes and batches and not any(v for batch in batches for _, v in batch.first_routes):
        raise InputError(f"no document has a field {routing.field}")
    shards = tuple(write_shards(files, batches, routing, budget))

    route_field = routing.field or base.settings.route_field
    settings = msgspec.structs.replace(base.settings, route_field=route_field)

    def change(newest: Commit) -> Commit:
        if (newest.content_id, newest.settings) != (base.content_id, base.settings):
            raise ConflictError("documents were changed during the reshard; it changed nothing")
        return msgspec.structs.replace(newest, settings=settings, routing=routing, shards=shards)

    return commit_on_newest(session, snapshots, change)


def _merge_groups(files: Files, budget: Budget, groups: list[Segments]) -> list[SegmentRef]:
    refs = [ref for group in groups for ref in group]
    tasks = (partial(_stage_segment, files, ref, budget.task_memory) for ref in refs)
    staged = dict(zip(refs, budget.run(tasks), strict=True))
    batches = ([batch for ref in group for batch in staged[ref]] for group in groups)
    return list(budget.run(partial(write_selection, files, inputs) for inputs in batches))


def _swap_in(merged: dict[Segments, SegmentRef], base: Commit) -> Commit | None:
    shards = list(base.shards)
    for inputs, output in merged.items():
        for number, segments in enumerate(shards):
            # A reference includes its deletes file, so a later delete makes this fail.
            if set(inputs) <= set(segments):
                shards[number] = (*(ref for ref in segments if ref not in inputs), output)
    changed = tuple(shards) != base.shards
    return msgspec.structs.replace(base, shards=tuple(shards)) if changed else None


def _stage_segment(
    files: Files, ref: SegmentRef, memory: int, read_routes: ReadRoutes | None = None
) -> list[Staged]:
    live, batches = LiveSegment(files.storage, ref), []
    for rows in live_slices(live, min(memory // 2, MAX_SEGMENT_COST // 8)):
        documents = unpack(live.segment, rows)
        if read_routes and documents.records:
            documents = dataclasses.replace(documents, routes=read_routes(documents.records))
        batches.append(stage(files, documents))
    return batches
