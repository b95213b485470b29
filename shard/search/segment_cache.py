"""Which lists does a batch need from a segment, and what is kept for the next? Never a score."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from ..kernels.jit import Array
from ..scoring.models import MODELS, FieldNorms, Weights
from ..scoring.queries import Compounds, Queries
from ..segment.live import LiveSegment
from .derived import Deriver
from .filters import Column
from .layout import Layout
from .lists import Counted, ListCache, Lists, ListStore
from .occurrences import OccurrenceCache

Kept = TypeVar("Kept")
_WEIGHTINGS_KEPT = 2


class SegmentCache:
    def __init__(self, live: LiveSegment, earlier: "SegmentCache | None" = None) -> None:
        """`earlier` is that of the same segment with other deletes."""
        self.live = live
        self._columns: dict[str, Column] = earlier._columns if earlier else {}
        self._kept: dict[tuple[Hashable, ...], Any] = {}

    @property
    def memory(self) -> int:
        return sum(getattr(kept, "memory", 0) for kept in list(self._kept.values()))

    def forget(self) -> None:
        self._kept = {}

    def layout(self, model: str) -> Layout:
        key = Layout, MODELS[model].one_byte_lengths
        return self._keep(key, lambda: Layout(self.live, MODELS[model]))

    def column(self, name: str) -> Column:
        if name not in self._columns:
            segment = self.live.segment
            self._columns[name] = Column(segment.columns[name], segment.rows)
        return self._columns[name]

    def occurrences(self, with_positions: bool) -> OccurrenceCache:
        key = OccurrenceCache, with_positions
        return self._keep(key, lambda: OccurrenceCache(self.layout("bm25"), with_positions))

    def lists(self, queries: Queries, weights: Weights, layout: Layout) -> tuple[Lists, Array]:
        """The lists, and the slot in them of each compound, or else of each term."""
        norms, compounds = weights.norms, queries.structure.compounds
        terms = layout.segment.dictionary.find(queries.vocabulary)
        if not compounds and not norms.weights:
            return self._keep((ListCache, layout), lambda: ListCache(layout)).load(terms)
        if not compounds:
            return self._by_field(layout, queries.fields, norms).load(terms)
        if compounds.are_words:
            words = terms[compounds.terms]
            keys = np.where(words < 0, -1, words + (compounds.fields + 1) * layout.term_count)
            return self._by_field(layout, queries.fields, norms).load(keys)
        store = ListStore(layout, with_values=True)  # Too various to keep beyond this batch.
        slots = store.append(self.derive(compounds, terms, queries.fields, norms, layout))
        return store.lists, slots

    def derive(
        self, compounds: Compounds, terms: Array, fields: tuple[str, ...], norms: FieldNorms,
        layout: Layout,
    ) -> Counted:  # fmt: skip
        """`terms` are the segment's numbers for the queries' vocabulary."""
        found = self.occurrences(compounds.has_phrases).load(terms)
        return Deriver(layout, fields, norms).compounds(*found, compounds)

    def _by_field(self, layout: Layout, fields: tuple[str, ...], norms: FieldNorms) -> ListCache:
        """Its keys count through the terms in any field, and then through those in each field."""
        # `count` must not hold self: in a cycle, old commits' lists would pile up.
        occurrences = self.occurrences(False)

        def count(keys: Array) -> Counted:
            variants, terms = np.divmod(keys, layout.term_count)
            found = occurrences.load(terms)
            return Deriver(layout, fields, norms).terms(*found, variants - 1)

        def make() -> ListCache:
            kept = self._kept
            for old in [key for key in list(kept) if Deriver in key][: 1 - _WEIGHTINGS_KEPT]:
                kept.pop(old, None)
            return ListCache(layout, count, variants=len(fields) + 1)

        return self._keep((Deriver, layout, fields, norms), make)

    def _keep(self, key: tuple[Hashable, ...], make: Callable[[], Kept]) -> Kept:
        kept = self._kept
        return kept[key] if key in kept else kept.setdefault(key, make())
