"""What does a segment file hold? Each part is read when it is first needed."""

from functools import cached_property

import numpy as np

from ..kernels.arrays import offsets_of
from ..kernels.finder import Finder
from ..kernels.jit import Array
from ..kernels.strings import Strings
from ..storage import Storage
from .codes import PADDING
from .container import Container
from .numbering import rows_by_doc
from .postings import Positions, Postings
from .records import RecordStore


class Segment:
    """Knows nothing of deletes: see LiveSegment."""

    def __init__(self, storage: Storage, name: str) -> None:
        self.file = Container(storage, name)
        self.field_names: list[str] = self.file.meta["fields"]
        self._ids_sought = 0

    @cached_property
    def ids(self) -> Strings:
        return self.file.strings("ids")

    @cached_property
    def _id_finder(self) -> Finder:
        return Finder(self.ids)

    def find_rows(self, ids: Strings) -> Array:
        """By binary search, until a hash table would have paid for itself. -1 for an absent id."""
        self._ids_sought += ids.size
        return (self._id_finder if 128 * self._ids_sought > self.ids.size else self.ids).find(ids)

    @cached_property
    def terms(self) -> Strings:
        return self.file.strings("terms")

    @cached_property
    def dictionary(self) -> Finder:
        return Finder(self.terms)

    @cached_property
    def doc_freqs(self) -> Array:
        return self.file.array("doc_freqs")

    @cached_property
    def lengths(self) -> Array:
        """Tokens in each row, all fields together."""
        return self.file.array("lengths").sum(axis=0, dtype=np.uint32)

    @cached_property
    def rows(self) -> Array:
        """The row of each doc."""
        return rows_by_doc(self.lengths)

    @cached_property
    def record_numbers(self) -> Array:
        return np.cumsum(self.file.array("record_steps"), dtype=np.int32)

    @cached_property
    def records(self) -> RecordStore | None:
        return RecordStore(self.file) if "records" in self.file else None

    def field_lengths(self) -> Array:
        return np.ascontiguousarray(self.file.array("lengths").T)

    def token_counts(self) -> Array:
        """As the field lengths, unless tokens overlap or have learned counts."""
        key = "token_counts" if "token_counts" in self.file else "lengths"
        return np.ascontiguousarray(self.file.array(key).T)

    @cached_property
    def columns(self) -> dict[str, Strings]:
        return {key: self.file.strings(f"column {key}") for key in self.file.meta["columns"]}

    def arrivals(self) -> Array:
        return np.cumsum(self.file.array("arrival_steps"))

    def routes(self) -> Strings | None:
        return self.file.strings("routes") if "routes" in self.file else None

    def read_records(self, rows: Array) -> list[bytes] | None:
        return None if self.records is None else self.records.read(self.record_numbers[rows])

    def postings(self, terms: Array | None = None) -> Postings:
        """The postings, verified for the given terms, or else for all."""
        offsets = self._posting_offsets
        stream = self._stream("postings", offsets, terms)
        return Postings(len(self.lengths), len(self.field_names), self.doc_freqs, offsets, stream)

    def positions(self, terms: Array | None = None) -> Positions | None:
        if "positions" not in self.file:
            return None
        offsets = self._position_offsets
        return Positions(offsets, self._stream("positions", offsets, terms))

    def _stream(self, key: str, offsets: Array, terms: Array | None) -> Array:
        if terms is None:
            return self.file.array(key)
        return self.file.ranges(key, offsets[terms], offsets[terms + 1] + PADDING)

    @cached_property
    def _position_offsets(self) -> Array:
        return offsets_of(self.file.array("position_sizes"))

    @cached_property
    def _posting_offsets(self) -> Array:
        return offsets_of(self.file.array("posting_sizes"))
