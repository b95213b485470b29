"""What is in a stored record?"""

import json
from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from .field_names import field_key

_checked_json = msgspec.json.Decoder(msgspec.Raw).decode
_NO_FIELDS = msgspec.Raw(b"{}")


class Fields(dict[str, Any]):
    """A document's stored fields under their own names, which may be asked for in any case."""

    def __missing__(self, name: str) -> Any:
        for key, value in self.items():
            if field_key(key) == field_key(name):
                return value
        raise KeyError(name)

    def get(self, name: str, default: Any = None) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        try:
            return self[name]
        except KeyError:
            return default


def parse_record(record: bytes | None, shown: Collection[str] | None = None) -> Fields:
    if not record:
        return Fields()
    try:
        fields = msgspec.json.decode(record)
    except msgspec.DecodeError:  # NaN is not JSON, but Python writes it and we take it.
        fields = json.loads(record, parse_constant=lambda _: None)
    return only_shown(fields, shown)


def only_shown(fields: dict[str, Any], shown: Collection[str] | None) -> Fields:
    if shown is None:
        return Fields(fields)
    return Fields(item for item in fields.items() if field_key(item[0]) in shown)


def record_as_json(record: bytes | None, shown: Collection[str] | None = None) -> Any:
    """As parse_record, for a caller that only writes JSON: a whole record stays as it is stored."""
    if not record:
        return _NO_FIELDS
    try:
        return _checked_json(record) if shown is None else parse_record(record, shown)
    except msgspec.DecodeError:
        return parse_record(record)


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(as_text(item) for item in value if item is not None)
    return "" if value is None else str(value)


def searchable_text(fields: Fields, names: Iterable[str]) -> str:
    return " ".join(text for name in names if (text := as_text(fields.get(name))))
