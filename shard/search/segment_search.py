"""What does one segment add to a pre-pass, and to a search?"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..kernels.arrays import offsets_of, sizes_of
from ..kernels.jit import Array
from ..kernels.strings import Strings
from ..query.parser import parse_filter
from ..scoring.models import Weights
from ..scoring.options import Scoring
from ..scoring.queries import Queries
from ..scoring.statistics import Statistics
from .filters import passing
from .hits import Hits
from .layout import Layout
from .restrict import restricted
from .restrictions import Filters, IdSets, Restriction
from .segment_cache import SegmentCache
from .topk import Allowed, Batch, best_keys, hits_of, key_table
from .workspace import workspace


class Job(NamedTuple):
    queries: Queries
    weights: Weights
    scoring: Scoring
    k: int
    allowed: Restriction | None


def segment_statistics(
    cache: SegmentCache, terms: Strings, fields: tuple[str, ...], by_field: bool
) -> Statistics:
    live = cache.live
    numbers, own = live.segment.dictionary.find(terms), live.segment.field_names
    statistics = live.statistics(numbers)
    if not fields:
        return statistics
    table = live.field_totals
    if by_field:  # From the occurrences, which scoring is about to need anyway.
        table = np.hstack([table, cache.occurrences(False).field_doc_freqs(numbers)])
    absent = np.zeros(table.shape[1], np.int64)
    rows = [table[own.index(name)] if name in own else absent for name in fields]
    return statistics._replace(fields=np.array(rows))


def search_segment(cache: SegmentCache, job: Job, floors: Array, effort: Array) -> Hits:
    """Raises the floors, and adds to the effort."""
    queries, weights, scoring, k, _ = job
    layout, ids = cache.layout(scoring.model), cache.live.segment.ids
    if len(layout.window_starts) == 1:
        return Hits.none(queries.size)
    structure, space = queries.structure, workspace(ids.size)
    space.effort[:] = 0
    keys, counts = key_table(queries.size, min(k, ids.size))

    def batch(slots: Array, run: slice, allowed: Allowed) -> Batch:
        ends = slice(run.start, run.stop + 1)
        return Batch(
            queries.offsets[ends], slots[queries.terms], weights.clauses, structure.required,
            structure.step_offsets[ends], structure.steps, weights.saturation, floors[run], k,
            scoring.algorithm != "exhaustive", allowed,
        )  # fmt: skip

    if scoring.algorithm == "bmw":
        from .bmw import bmw_keys, check_plain

        check_plain(queries, weights, bool(scoring.filter) or job.allowed is not None)
        terms = layout.segment.dictionary.find(queries.vocabulary)
        slots = np.where(terms >= 0, np.cumsum(terms >= 0) - 1, -1).astype(np.int32)
        whole = batch(slots, slice(0, queries.size), Allowed())
        bmw_keys(layout, terms[terms >= 0], whole, space, keys, counts)
    else:
        unfiltered = cache.lists(queries, weights, layout)
        for run, mask, allowed in _runs(cache, job, layout):
            lists, slots = unfiltered
            if mask is not None:
                lists, slots = restricted(layout, lists, _of_run(slots, queries, run), mask, space)
            best_keys(lists, batch(slots, run, allowed), space, keys[run], counts[run])
    effort += space.effort
    return hits_of(keys, counts, weights.units, ids)


def _runs(
    cache: SegmentCache, job: Job, layout: Layout
) -> Iterator[tuple[slice, Array | None, Allowed]]:
    """Runs of queries, with a mask of the docs that they may return, or else each one's own docs."""

    def mask_of(text: str | None) -> Array | None:
        return passing(parse_filter(text), cache.column, len(layout.rows)) if text else None

    whole = slice(0, job.queries.size)
    if job.allowed is None:
        yield whole, mask_of(job.scoring.filter), Allowed()
    elif isinstance(job.allowed, Filters):
        stop = 0
        for text, alike in groupby(job.allowed.texts):
            yield slice(stop, stop := stop + len(list(alike))), mask_of(text), Allowed()
    else:
        yield whole, *_among(job.allowed, job.queries, mask_of(job.scoring.filter), cache, layout)


def _among(
    allowed: IdSets, queries: Queries, mask: Array | None, cache: SegmentCache, layout: Layout
) -> tuple[Array | None, Allowed]:
    sets, rows = sizes_of(allowed.offsets), cache.live.find_rows(allowed.ids)
    owners, docs = np.arange(len(sets)).repeat(sets)[rows >= 0], layout.docs[rows[rows >= 0]]
    kept = (layout.lengths[docs] > 0) & (True if mask is None else mask[docs])
    if len(sets) < queries.size:
        return np.bincount(docs[kept], minlength=len(layout.rows)) > 0, Allowed()
    pairs = np.unique((owners << 32 | docs)[kept])
    offsets = offsets_of(np.bincount(pairs >> 32, minlength=len(sets)))
    return None, Allowed(offsets, pairs.astype(np.uint32))


def _of_run(slots: Array, queries: Queries, run: slice) -> Array:
    """With -1 for what only other queries use."""
    used = queries.terms[queries.offsets[run.start] : queries.offsets[run.stop]]
    own = np.full_like(slots, -1)
    own[used] = slots[used]
    return own
