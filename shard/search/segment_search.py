"""What does one segment add to a pre-pass, and to a search?"""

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
from .id_sets import IdSets
from .layout import Layout
from .restrict import restricted
from .segment_cache import SegmentCache
from .topk import Allowed, Batch, best_keys, hits_of, key_table
from .workspace import workspace


class Job(NamedTuple):
    queries: Queries
    weights: Weights
    scoring: Scoring
    k: int
    allowed: IdSets | None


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
    mask, allowed = _allowed(cache, job, layout)

    def batch(slots: Array) -> Batch:
        return Batch(
            queries.offsets, slots[queries.terms], weights.clauses, structure.required,
            structure.step_offsets, structure.steps, weights.saturation, floors, k,
            scoring.algorithm != "exhaustive", allowed,
        )  # fmt: skip

    if scoring.algorithm == "bmw":
        from .bmw import bmw_keys, check_plain

        check_plain(queries, weights, mask is not None or job.allowed is not None)
        terms = layout.segment.dictionary.find(queries.vocabulary)
        slots = np.where(terms >= 0, np.cumsum(terms >= 0) - 1, -1).astype(np.int32)
        bmw_keys(layout, terms[terms >= 0], batch(slots), space, keys, counts)
    else:
        lists, slots = cache.lists(queries, weights, layout)
        if mask is not None:
            lists, slots = restricted(layout, lists, slots, mask, space)
        best_keys(lists, batch(slots), space, keys, counts)
    effort += space.effort
    return hits_of(keys, counts, weights.units, ids)


def _allowed(cache: SegmentCache, job: Job, layout: Layout) -> tuple[Array | None, Allowed]:
    """A mask of the docs that all queries may return, or else each query's own docs."""
    mask, size = None, len(layout.rows)
    if job.scoring.filter:
        mask = passing(parse_filter(job.scoring.filter), cache.column, size)
    if job.allowed is None:
        return mask, Allowed()
    sets, rows = sizes_of(job.allowed.offsets), cache.live.find_rows(job.allowed.ids)
    owners, docs = np.arange(len(sets)).repeat(sets)[rows >= 0], layout.docs[rows[rows >= 0]]
    kept = (layout.lengths[docs] > 0) & (True if mask is None else mask[docs])
    if len(sets) < job.queries.size:
        return np.bincount(docs[kept], minlength=size) > 0, Allowed()
    pairs = np.unique((owners << 32 | docs)[kept])
    offsets = offsets_of(np.bincount(pairs >> 32, minlength=len(sets)))
    return None, Allowed(offsets, pairs.astype(np.uint32))
