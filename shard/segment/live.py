"""Which of a segment's documents are live in a commit, and what are their statistics?"""

from functools import cached_property

import msgspec
import numpy as np

from ..kernels.jit import Array, kernel
from ..kernels.strings import Strings
from ..scoring.statistics import Statistics
from ..storage import Storage
from .container import Container, write_container
from .postings import Postings, TermBuffer, read_docs
from .reader import Segment


class SegmentRef(msgspec.Struct, frozen=True):
    """A segment as a commit names it. File names are random and never reused."""

    file: str
    documents: int  # deleted ones included
    cost: int  # the memory it took to write, which a merge will take again
    deletes_file: str | None = None
    deleted: int = 0

    @property
    def live(self) -> int:
        return self.documents - self.deleted

    @property
    def files(self) -> list[str]:
        return [self.file, self.deletes_file] if self.deletes_file else [self.file]


class LiveSegment:
    def __init__(self, storage: Storage, ref: SegmentRef, segment: Segment | None = None) -> None:
        self.ref = ref
        self.segment = segment or Segment(storage, ref.file)
        self.deletes = Container(storage, ref.deletes_file) if ref.deletes_file else None

    @cached_property
    def alive(self) -> Array:
        """For each row."""
        if self.deletes is None:
            return np.ones(self.ref.documents, bool)
        return np.unpackbits(self.deletes.array("deleted"), count=self.ref.documents) == 0

    @cached_property
    def doc_freqs(self) -> Array:
        if self.deletes is None:
            return self.segment.doc_freqs
        return self.segment.doc_freqs - self.deletes.array("deleted_doc_freqs")

    @cached_property
    def _doc_freqs_or_zero(self) -> Array:
        """Term -1, which is absent, finds the zero."""
        return np.concatenate([self.doc_freqs, [0]], dtype=np.int64)

    @cached_property
    def _totals(self) -> tuple[int, int, int]:
        lengths = self.segment.lengths[self.alive]
        return len(lengths), int(np.count_nonzero(lengths)), int(lengths.sum())

    @cached_property
    def field_totals(self) -> Array:
        """For each field, the documents where it is not empty, and its total length."""
        lengths = self.segment.field_lengths()[self.alive]
        return np.stack(
            [np.count_nonzero(lengths, axis=0), lengths.sum(axis=0, dtype=np.int64)], axis=1
        )

    def find_rows(self, ids: Strings) -> Array:
        """The row of each id, or -1 if it is absent or deleted."""
        rows = self.segment.find_rows(ids)
        return rows if self.deletes is None else np.where(self.alive[rows], rows, -1)

    def statistics(self, terms: Array) -> Statistics:
        """For terms as `segment.dictionary` numbers them."""
        return Statistics(*self._totals, self._doc_freqs_or_zero[terms])

    def count_doc_freqs(self, rows: Array) -> Array:
        """In how many of the rows marked true each term occurs. Reads all postings."""
        counts = np.empty(len(self.segment.doc_freqs), np.uint32)
        buffer = TermBuffer.with_room(self.ref.documents)
        _count_marked(self.segment.postings(), rows[self.segment.rows], buffer, counts)
        return counts

    def without(self, rows: Array, storage: Storage, name: str) -> SegmentRef:
        """Write a deletes file that also covers these rows."""
        deleted = ~self.alive
        deleted[rows] = True
        sections = [
            ("deleted", np.packbits(deleted)),
            ("deleted_doc_freqs", self.count_doc_freqs(deleted)),
        ]
        write_container(storage, name, {}, sections)
        return msgspec.structs.replace(self.ref, deletes_file=name, deleted=int(deleted.sum()))


@kernel
def _count_marked(postings: Postings, marked: Array, buffer: TermBuffer, counts: Array) -> None:
    for term in range(len(counts)):
        read_docs(postings, term, buffer)
        count = 0
        for doc in buffer.docs[: postings.doc_freqs[term]]:
            count += marked[doc]
        counts[term] = count
