"""Is every file of a commit whole, and do its parts agree with each other?"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..shard.errors import DamagedIndexError
from ..shard.kernels.jit import Array
from ..shard.kernels.strings import Strings
from ..shard.segment.live import LiveSegment, SegmentRef
from ..shard.segment.unpack import live_slices, unpack
from ..shard.storage import Storage
from .commits.manifest import Commit
from .routing import Routing
from .writing.budget import Budget

_BYTES_AN_ID = 100


def check(storage: Storage, commit: Commit, budget: Budget) -> list[str]:
    """One line for each problem, naming the file."""
    tasks = (
        partial(_problem_in, storage, ref, commit.routing, shard, budget.task_memory)
        for shard, segments in enumerate(commit.shards)
        for ref in segments
    )
    if problems := [problem for problem in budget.run(tasks) if problem]:
        return problems
    passes = -(-sum(commit.shard_sizes) * _BYTES_AN_ID // budget.task_memory)
    tasks = (partial(_shared_id, storage, commit.segments, turn, passes) for turn in range(passes))
    return [problem for problem in budget.run(tasks) if problem]


def _problem_in(
    storage: Storage, ref: SegmentRef, routing: Routing, shard: int, memory: int
) -> str | None:
    try:
        live = LiveSegment(storage, ref)
        live.segment.file.verify()
        if live.deletes:
            live.deletes.verify()
        _check_structure(live, memory)
        segment = live.segment
        if (routing.assign(segment.ids, segment.arrivals(), segment.routes()) != shard).any():
            raise segment.file.damaged(f"it has documents that do not belong to shard {shard}")
    except DamagedIndexError as error:
        return str(error)
    return None


def _check_structure(live: LiveSegment, memory: int) -> None:
    segment, file = live.segment, live.segment.file
    if segment.ids.size != live.ref.documents or len(segment.lengths) != live.ref.documents:
        raise file.damaged("it does not have the number of documents that the commit states")
    for name, strings in ("ids", segment.ids), ("terms", segment.terms):
        if not np.array_equal(strings.find(strings), np.arange(strings.size)):
            raise file.damaged(f"its {name} are not distinct and in order")
    if live.alive.sum() != live.ref.live:
        raise (live.deletes or file).damaged("it does not leave the stated number of documents")
    if not np.array_equal(live.count_doc_freqs(live.alive), live.doc_freqs):
        raise (live.deletes or file).damaged("its document frequencies disagree with the postings")
    for rows in live_slices(live, memory):
        unpack(segment, rows)  # Raises unless every document has as many tokens as its length.


def _shared_id(storage: Storage, refs: Sequence[SegmentRef], turn: int, passes: int) -> str | None:
    def ids_of(ref: SegmentRef) -> Strings:
        live = LiveSegment(storage, ref)
        chosen: Array = live.alive & (live.segment.ids.hashes() % np.uint64(passes) == turn)
        return live.segment.ids.take(np.flatnonzero(chosen))

    parts = [ids_of(ref) for ref in refs]
    ids = Strings.concat(parts)
    ids = ids.take(ids.sort_order())
    for place in np.flatnonzero(ids.find(ids) != np.arange(ids.size))[:1]:
        doubled = ids.between(place, place + 1)
        files = [r.file for r, part in zip(refs, parts, strict=True) if part.find(doubled)[0] >= 0]
        return f"the id {doubled.to_list()[0]!r} is live in both {' and '.join(files)}"
    return None
