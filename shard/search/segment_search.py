"""How is one segment searched? This picks the lists that a batch needs, and keeps what is decoded."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..kernels.arrays import offsets_of, sizes_of
from ..kernels.jit import Array
from ..kernels.strings import Strings
from ..query.parser import parse_filter
from ..scoring.models import MODELS, FieldNorms, Weights
from ..scoring.options import Scoring
from ..scoring.queries import Compound, Queries
from ..scoring.statistics import Statistics
from ..segment.live import LiveSegment
from .derived import Deriver
from .filters import Column, passing
from .hits import Hits
from .id_sets import IdSets
from .layout import Layout
from .lists import Counted, ListCache, Lists, ListStore
from .occurrences import OccurrenceCache
from .restrict import restricted
from .topk import Allowed, Batch, best_keys, hits_of, key_table
from .workspace import workspace

Kept = TypeVar("Kept")
_WEIGHTINGS_KEPT = 2


class Job(NamedTuple):
    queries: Queries
    weights: Weights
    scoring: Scoring
    k: int
    allowed: IdSets | None


class Counts(NamedTuple):
    length: int
    values: Array  # for each clause
    field_lengths: list[int]
    field_counts: list[Array]  # for each field, each clause's tf


class SegmentSearch:
    def __init__(self, live: LiveSegment) -> None:
        self.live = live
        self._kept: dict[tuple[Hashable, ...], Any] = {}

    @property
    def memory(self) -> int:
        return sum(getattr(kept, "memory", 0) for kept in list(self._kept.values()))

    def forget(self) -> None:
        self._kept = {}

    def statistics(self, terms: Strings, fields: tuple[str, ...], by_field: bool) -> Statistics:
        numbers, own = self.live.segment.dictionary.find(terms), self.live.segment.field_names
        statistics = self.live.statistics(numbers)
        if not fields:
            return statistics
        table = self.live.field_totals
        if by_field:  # From the occurrences, which scoring is about to need anyway.
            table = np.hstack(
                [
                    table,
                    self._occurrences(False).field_doc_freqs(numbers).reshape(len(own), terms.size),
                ]
            )
        absent = np.zeros(table.shape[1], np.int64)
        rows = [table[own.index(name)] if name in own else absent for name in fields]
        return statistics._replace(fields=np.array(rows))

    def search(self, job: Job, floors: Array, effort: Array) -> Hits:
        """Raises the floors, and adds to the effort."""
        queries, weights, scoring, k, _ = job
        layout, ids = self.layout(scoring.model), self.live.segment.ids
        if len(layout.window_starts) == 1:
            return Hits.none(queries.size)
        structure, space = queries.structure, workspace(ids.size)
        space.effort[:] = 0
        keys, counts = key_table(queries.size, min(k, ids.size))
        mask, allowed = self._allowed(job, layout)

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
            lists, slots = self._lists(queries, weights, scoring.model)
            if mask is not None:
                lists, slots = restricted(layout, lists, slots, mask, space)
            best_keys(lists, batch(slots), space, keys, counts)
        effort += space.effort
        return hits_of(keys, counts, weights.units, ids)

    def count_in_row(self, row: int, queries: Queries, weights: Weights, model: str) -> Counts:
        """For each clause of a single query, in one document."""
        layout = self.layout(model)
        doc, own = int(np.argmax(layout.rows == row)), layout.segment.field_names

        def values(compounds: list[Compound], norms: FieldNorms) -> Array:
            counted = self._derive(compounds, queries, norms, layout)
            found = np.flatnonzero(counted.docs[: counted.offsets[-1]] == doc)
            values = np.zeros(len(compounds))
            values[counted.offsets.searchsorted(found, side="right") - 1] = counted.values[found]
            return values

        compounds = as_compounds(queries, queries.terms)
        flat = FieldNorms(
            (), (1.0,) * (len(queries.fields) + 1), (0.0,) * (len(queries.fields) + 1)
        )
        by_field = [
            values([compound._replace(field=field) for compound in compounds], flat)
            for field in range(len(queries.fields))
        ]
        lengths = [
            layout.field_lengths[doc, own.index(n)] if n in own else 0 for n in queries.fields
        ]
        return Counts(
            int(layout.lengths[doc]),
            values(compounds, weights.norms),
            list(map(int, lengths)),
            by_field,
        )

    def layout(self, model: str) -> Layout:
        key = Layout, MODELS[model].one_byte_lengths
        return self._keep(key, lambda: Layout(self.live, MODELS[model]))

    def _keep(self, key: tuple[Hashable, ...], make: Callable[[], Kept]) -> Kept:
        kept = self._kept
        return kept[key] if key in kept else kept.setdefault(key, make())

    def _occurrences(self, with_positions: bool) -> OccurrenceCache:
        key = OccurrenceCache, with_positions
        return self._keep(key, lambda: OccurrenceCache(self.layout("bm25"), with_positions))

    def _lists(self, queries: Queries, weights: Weights, model: str) -> tuple[Lists, Array]:
        """The lists, and the slot in them of each term and compound."""
        layout, norms, compounds = self.layout(model), weights.norms, queries.structure.compounds
        terms = layout.segment.dictionary.find(queries.vocabulary)
        if not compounds and not norms.weights:
            return self._keep((ListCache, layout), lambda: ListCache(layout)).load(terms)
        if not compounds:
            return self._by_field(layout, queries.fields, norms).load(terms)
        used, slots = np.unique(queries.terms), np.full(len(terms) + len(compounds), -1, np.int32)
        wanted = as_compounds(queries, used)
        if all(len(c.phrases) == len(c.phrases[0]) == 1 for c in wanted):
            words, fields = np.array([(c.phrases[0][0][0], c.field) for c in wanted]).T
            keys = np.where(terms[words] < 0, -1, terms[words] + (fields + 1) * layout.term_count)
            lists, slots[used] = self._by_field(layout, queries.fields, norms).load(keys)
            return lists, slots
        store = ListStore(layout, with_values=True)  # Too various to keep beyond this batch.
        slots[used] = store.append(self._derive(wanted, queries, norms, layout))
        return store.lists, slots

    def _by_field(self, layout: Layout, fields: tuple[str, ...], norms: FieldNorms) -> ListCache:
        """Its keys count through the terms in any field, and then through those in each field."""

        def count(keys: Array) -> Counted:
            variants, terms = np.divmod(keys, layout.term_count)
            found = self._occurrences(False).load(terms)
            return Deriver(layout, fields, norms).terms(*found, variants - 1)

        def make() -> ListCache:
            kept = self._kept
            for old in [key for key in list(kept) if Deriver in key][: 1 - _WEIGHTINGS_KEPT]:
                kept.pop(old, None)
            return ListCache(layout, count, variants=len(fields) + 1)

        return self._keep((Deriver, layout, fields, norms), make)

    def _derive(
        self, compounds: list[Compound], queries: Queries, norms: FieldNorms, layout: Layout
    ) -> Counted:
        has_phrases = any(len(phrase) > 1 for compound in compounds for phrase in compound.phrases)
        found = self._occurrences(has_phrases).load(
            layout.segment.dictionary.find(queries.vocabulary)
        )
        return Deriver(layout, queries.fields, norms).compounds(*found, compounds)

    def _allowed(self, job: Job, layout: Layout) -> tuple[Array | None, Allowed]:
        """A mask of the docs that all queries may return, or else each query's own docs."""
        mask, size = None, len(layout.rows)
        if job.scoring.filter:
            mask = passing(parse_filter(job.scoring.filter), self._column, size)
        if job.allowed is None:
            return mask, Allowed()
        sets, rows = sizes_of(job.allowed.offsets), self.live.find_rows(job.allowed.ids)
        owners, docs = np.arange(len(sets)).repeat(sets)[rows >= 0], layout.docs[rows[rows >= 0]]
        kept = (layout.lengths[docs] > 0) & (True if mask is None else mask[docs])
        if len(sets) < job.queries.size:
            return np.bincount(docs[kept], minlength=size) > 0, Allowed()
        pairs = np.unique((owners << 32 | docs)[kept])
        offsets = offsets_of(np.bincount(pairs >> 32, minlength=len(sets)))
        return None, Allowed(offsets, pairs.astype(np.uint32))

    def _column(self, name: str) -> Column:
        segment = self.live.segment
        return self._keep((Column, name), lambda: Column(segment.columns[name], segment.rows))


def as_compounds(queries: Queries, terms: Array) -> list[Compound]:
    first, compounds = queries.vocabulary.size, queries.structure.compounds
    return [compounds[t - first] if t >= first else Compound((((t, 0),),)) for t in terms.tolist()]
