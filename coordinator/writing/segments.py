"""How do staged batches become each shard's new segments, within the memory budget?"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...shard.kernels.arrays import cut_by_weight
from ...shard.kernels.jit import Array
from ...shard.requests import Segments
from ...shard.segment.documents import TERM_COST
from ...shard.segment.live import SegmentRef
from ...shard.segment.writer import Selection, write_segment
from ...shard.storage import Storage
from ..commits.manifest import SEGMENTS
from ..commits.receipts import digest, give_receipt, take_over
from ..commits.session import Files, serial_of
from ..routing import Routing
from .budget import Budget
from .staging import Staged

# These keep a segment well below the 2^31 tokens and 2^24 documents that its format allows.
MAX_SEGMENT_COST = 4 << 30
MAX_SEGMENT_DOCUMENTS = 8_000_000
_SAMPLES_A_BATCH = 1 << 14


class _Tally(NamedTuple):
    documents: Array  # for each shard
    costs: Array


def fit_routing(
    routing: Routing, storage: Storage, batches: Sequence[Staged], budget: Budget
) -> Routing:
    """Settle what depends on the documents: where ranges end, and which values own a shard."""
    if routing.kind == "field":
        firsts = ((b.arrival_base + at, value) for b in batches for at, value in b.first_routes)
        return routing.with_values(value for _, value in sorted(firsts))
    if routing.kind == "range" and len(routing.range_starts) < routing.shards - 1:
        found = list(budget.run(partial(_sample_arrivals, storage, batch) for batch in batches))
        samples, weights = np.concatenate([np.empty((2, 0), np.int64), *found], axis=1)
        order = np.argsort(samples)
        return routing.with_equal_ranges(samples[order], weights[order])
    return routing


def write_shards(
    files: Files, batches: Sequence[Staged], routing: Routing, budget: Budget
) -> list[Segments]:
    tallies = list(budget.run(partial(_tally, files.storage, batch, routing) for batch in batches))
    plans = [
        (shard, [batches[number] for number in group])
        for shard in range(routing.shards)
        for group in _groups(tallies, shard, budget)
    ]
    tasks = (partial(write_selection, files, group, routing, shard) for shard, group in plans)
    shards: list[Segments] = [() for _ in range(routing.shards)]
    for ref, (shard, _) in zip(budget.run(tasks), plans, strict=True):
        shards[shard] += (ref,)
    return shards


def write_selection(
    files: Files, batches: Sequence[Staged], routing: Routing | None = None, shard: int = 0
) -> SegmentRef:
    """One segment, of the batches' documents that belong to the shard, or of all of them."""
    key = ""
    if files.resumable:
        inputs = [(serial_of(batch.file), batch.arrival_base, batch.dropped) for batch in batches]
        key = digest(inputs, routing, shard)
        if finished := take_over(files, key, lambda: key, SegmentRef):
            return finished
    selections: list[Selection] = []
    cost = 0
    for batch in batches:
        documents, rows = batch.load(files.storage), batch.kept
        if routing is not None:
            owners = routing.assign(documents.ids, documents.arrivals, documents.routes)
            rows = rows[owners[rows] == shard]
        selections.append((documents, rows))
        cost += int(documents.costs()[rows].sum())
    name = files.new_name(SEGMENTS, "segment")
    terms = write_segment(files.storage, name, selections)
    ref = SegmentRef(name, sum(len(rows) for _, rows in selections), cost + TERM_COST * terms)
    give_receipt(files, key, key, ref)
    return ref


def _sample_arrivals(storage: Storage, batch: Staged) -> Array:
    """Evenly spaced arrival numbers, and how many documents each stands for."""
    arrivals = np.sort(batch.load(storage).arrivals[batch.kept])
    picks = np.arange(0, len(arrivals), 1 + len(arrivals) // _SAMPLES_A_BATCH)
    return np.stack([arrivals[picks], np.diff(picks, append=len(arrivals))])


def _tally(storage: Storage, batch: Staged, routing: Routing) -> _Tally:
    documents, rows = batch.load(storage), batch.kept
    owners = routing.assign(documents.ids, documents.arrivals, documents.routes)[rows]
    counts = np.bincount(owners, minlength=routing.shards)
    costs = np.bincount(owners, documents.costs()[rows], minlength=routing.shards)
    # Charged as if no two batches shared a term. A shard's part of them falls slower than its size.
    terms = documents.terms.size * np.sqrt(counts / max(len(rows), 1))
    return _Tally(counts, costs + TERM_COST * terms)


def _groups(tallies: Sequence[_Tally], shard: int, budget: Budget) -> Iterator[Array]:
    """The batches that have documents for a shard, grouped into segments of about equal size."""
    documents = np.array([tally.documents[shard] for tally in tallies])
    costs = np.array([tally.costs[shard] for tally in tallies])
    memory = min(budget.task_memory, MAX_SEGMENT_COST)
    shares = np.maximum(costs / memory, documents / MAX_SEGMENT_DOCUMENTS)
    present = np.flatnonzero(documents)
    return (present[run] for run in cut_by_weight(shares[present], 1.0))
