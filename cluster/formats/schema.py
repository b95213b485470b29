"""Which of a record's fields are its id, its text, its routing value and its stored part?"""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...coordinator.commits.manifest import Settings
from ...coordinator.writing.staging import Texts
from ...shard.analysis.vectors import quantise
from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.kernels.strings import Strings
from .jsonl import AS_WRITTEN
from .names import ID_NAMES, TEXT_NAMES
from .rows import RecordGatherer, Rows

MAX_ID_BYTES = 4096


@dataclass(frozen=True)
class Schema:
    settings: Settings

    @property
    def id_names(self) -> tuple[str, ...]:
        if self.settings.auto_id:
            return ()
        return (self.settings.id_field,) if self.settings.id_field else ID_NAMES

    @property
    def text_names(self) -> tuple[str, ...]:
        usual = (name for name in TEXT_NAMES if name != self.settings.id_field)
        return tuple(self.settings.fields or usual)

    @property
    def wanted(self) -> frozenset[str]:
        named = (
            *self.id_names,
            *self.text_names,
            *self.settings.filter_fields,
            self.settings.route_field,
        )
        return frozenset(filter(None, named))

    def id_name(self, rows: Rows) -> str | None:
        return next((name for name in self.id_names if name in rows.columns), None)

    def with_ids(self, rows: Rows) -> Rows:
        """Rejects the rows that have no usable id, or no usable vector where one is wanted."""
        rows = self._with_vectors(rows) if self.settings.vectors else rows
        if self.settings.auto_id:
            return rows
        if (name := self.id_name(rows)) is None:
            reason = (
                f"the record has no {self.settings.id_field or 'id field'} (the fields are "
                f"{', '.join(rows.text_sizes) or 'none'}); give --id-field NAME or --auto-id"
            )
            return rows.without(np.ones(len(rows.lines), bool), reason)
        rows = rows.without(rows.columns[name].lengths == 0, f"the record has no {name}")
        too_long = f"the id is longer than the limit of {MAX_ID_BYTES:,} bytes"
        return rows.without(rows.columns[name].lengths > MAX_ID_BYTES, too_long)

    def texts(self, rows: Rows) -> Texts:
        size, settings, id_name = len(rows.lines), self.settings, self.id_name(rows)
        blank = Strings(np.zeros(size + 1, np.int64), np.empty(0, np.uint8))
        return Texts(
            size,
            ids=rows.columns[id_name] if id_name else None,
            fields={name: rows.columns[name] for name in self.text_names if name in rows.columns},
            routes=rows.columns.get(settings.route_field, blank) if settings.route_field else None,
            records=self._stored(rows),
            columns={name: rows.columns.get(name, blank) for name in settings.filter_fields},
        )

    def check_text(self, sizes: Counter[str], id_names: set[str]) -> None:
        """`sizes` has the bytes of text in every field seen. Stops a build that would miss most."""
        listing = f"the fields are {', '.join(list(sizes)[:50])}"
        chosen = [name for name in self.text_names if name in sizes]
        if not chosen:
            looked_for = ", ".join(self.settings.fields or ["of the usual text fields"])
            raise InputError(f"no record has any {looked_for}; {listing}; choose with --fields")
        others = sizes.keys() - {
            *chosen,
            *id_names,
            *self.settings.filter_fields,
            *ID_NAMES,
            self.settings.route_field,
        }
        largest = max(sorted(others), key=sizes.__getitem__, default=None)
        if largest and not self.settings.fields and sizes[largest] > sum(sizes[n] for n in chosen):
            raise InputError(
                f"{largest} holds more text than {' and '.join(chosen)}, but would not be searched; "
                f"{listing}; choose with --fields, as in --fields {','.join([*chosen, largest])}"
            )

    def check_named(self, sizes: Counter[str]) -> None:
        settings = self.settings
        for name in (
            *(settings.fields or ()),
            *(settings.store or ()),
            *settings.filter_fields,
            settings.route_field,
        ):
            if name and name not in sizes:
                raise InputError(f"no record has a field {name}; the fields are {', '.join(sizes)}")

    def _with_vectors(self, rows: Rows) -> Rows:
        vectors, faults = rows.columns.get(self.text_names[0]), {}
        for row, text in enumerate(vectors.to_list() if vectors else ()):
            try:
                quantise(text, self.settings.max_weight)
            except ValueError as error:
                faults[row] = str(error)
        return rows.without(np.isin(np.arange(len(rows.lines)), list(faults)), faults)

    def _stored(self, rows: Rows) -> Strings | None:
        if (names := self.settings.store) is None:
            return rows.records()
        if not names:
            return None
        records = map(json.loads, rows.records().to_list())
        chosen = ({k: v for k, v in record.items() if field_key(k) in names} for record in records)
        return Strings.of(list(map(json.dumps, chosen)))


def field_of_records(name: str, records: Strings) -> Strings:
    """One field of stored records, as a reader would have given it."""
    gatherer = RecordGatherer({name})
    for record in records.to_list():
        try:
            gatherer.add(0, AS_WRITTEN.decode(record))
        except ValueError as error:
            raise InputError(f"cannot route by {name}: in {record[:80]}, {error}") from None
    return gatherer.rows(0).columns.get(name) or Strings.of([""] * records.size)
