"""What does a segment get built from? Analysed documents, from text or from older segments."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..kernels.jit import Array
from ..kernels.strings import Strings
from ..storage import Storage
from .container import Container, write_container

# What the segment writer holds at its peak, in bytes.
_DOCUMENT_COST, _TOKEN_COST, TERM_COST = 100, 10, 200


@dataclass(frozen=True)
class Documents:
    field_names: list[str]
    ids: Strings
    arrivals: Array  # int64: each document's place in the order of input
    routes: Strings | None  # the value that each was routed by
    records: Strings | None  # each one's stored fields, as JSON
    terms: Strings
    # Field f of document d is tokens[starts[d, f]:][:counts[d, f]]. Different terms may come
    # in any order there, and the occurrences of one term by position.
    starts: Array  # int64
    counts: Array  # uint32
    lengths: Array  # uint32: what they count for in scoring
    tokens: Array  # uint32, indexing terms
    positions: Array | None  # uint32, one for each token
    columns: dict[str, Strings] = field(default_factory=dict)  # the fields to filter by
    learned: bool = False  # Each token's "position" is then its tf, and no term comes twice.

    def costs(self) -> Array:
        """The memory that each document takes while its segment is written."""
        tokens = self.counts.sum(axis=1, dtype=np.int64)
        texts = [self.records, self.routes, *self.columns.values()]
        stored: Any = np.sum(
            [text.lengths for text in texts if text is not None], axis=0, dtype=np.int64
        )
        return memory_costs(self.ids, tokens, self.positions is not None, stored)

    def save(self, storage: Storage, name: str) -> None:
        columns = [(key, getattr(self, key)) for key in _ARRAYS]
        present = [(key, column) for key, column in columns if column is not None]
        present += [(f"column {key}", column) for key, column in self.columns.items()]
        meta = {"fields": self.field_names, "columns": list(self.columns), "learned": self.learned}
        write_container(storage, name, meta, present, scratch=True)

    @staticmethod
    def load(storage: Storage, name: str) -> "Documents":
        file = Container(storage, name)
        return Documents(
            field_names=file.meta["fields"],
            ids=file.strings("ids"),
            arrivals=file.array("arrivals"),
            routes=file.strings("routes") if "routes" in file else None,
            records=file.strings("records") if "records" in file else None,
            terms=file.strings("terms"),
            starts=file.array("starts"),
            counts=file.array("counts"),
            lengths=file.array("lengths"),
            tokens=file.array("tokens"),
            positions=file.array("positions") if "positions" in file else None,
            columns={key: file.strings(f"column {key}") for key in file.meta["columns"]},
            learned=file.meta["learned"],
        )


_ARRAYS = [f.name for f in fields(Documents) if f.name not in ("field_names", "columns", "learned")]


def memory_costs(ids: Strings, tokens: Array, positions: bool, records: Array | None) -> Array:
    costs = _DOCUMENT_COST + 3 * ids.lengths + _TOKEN_COST * (1 + positions) * tokens
    return costs if records is None else costs + records
