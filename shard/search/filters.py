"""Which documents of a segment pass a filter?

Values are kept as they were written. Each distinct one is compared as what it is: a number with
numbers, an ISO date with dates, and anything else as text.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.arrays import offsets_of
from ..kernels.interner import Interner
from ..kernels.jit import Array
from ..kernels.strings import Strings
from ..query.nodes import Bool, Node, Phrase, Range, Term

# 007 is a code, and more digits than float64 holds are an id.
_NUMBER = re.compile(r"[+-]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?", re.A)
_DATE = re.compile(r"\d{4}(-\d\d(-\d\d([T ].+)?)?)?", re.A)
_MOMENT = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def as_number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) else None


def as_period(text: str) -> tuple[int, int] | None:
    """The first and last microsecond of a year, month, day or moment. UTC unless it says."""
    if not _DATE.fullmatch(text):
        return None
    try:
        start = datetime.fromisoformat(text + "-01-01"[len(text) - 4 :])
        start = start if start.tzinfo else start.replace(tzinfo=UTC)
        first = (start - _EPOCH) // _MOMENT
    except (ValueError, OverflowError):
        return None
    if len(text) > 10:
        return first, first
    return first, int((np.datetime64(text) + 1).astype("datetime64[us]").astype(np.int64)) - 1


class Column:
    """One field's values by doc. A list was stored with a line for each of its values."""

    def __init__(self, by_row: Strings, rows: Array) -> None:
        texts, distinct = by_row.take(rows), Interner()
        self._codes = distinct.number(texts).astype(np.intp)
        lists = [text.split("\n") if text else [] for text in distinct.strings.to_list()]
        self._values = [value.strip() for values in lists for value in values]
        self._offsets = offsets_of(np.array([len(values) for values in lists], np.int64))

    def passing(self, node: Term | Phrase | Range) -> Array:
        bounds = node if isinstance(node, Range) else Range("", node.text, node.text)
        passed = offsets_of(self._values_in(bounds))
        return (passed[self._offsets[1:]] > passed[self._offsets[:-1]]).take(self._codes)

    @cached_property
    def _numbers(self) -> Array:
        return np.array([as_number(value) for value in self._values], np.float64)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        periods = [as_period(value) for value in self._values]
        is_date = np.array([period is not None for period in periods], bool)
        return is_date, np.array([period[0] if period else 0 for period in periods], np.int64)

    @cached_property
    def _texts(self) -> tuple[Strings, Array]:
        """The values in order, and each one's place among the distinct ones."""
        ordered = Strings.of(sorted(set(self._values)))
        return ordered, ordered.find(Strings.of(self._values))

    def _values_in(self, bounds: Range) -> Array:
        given = [bound for bound in (bounds.low, bounds.high) if bound is not None]
        numbers, periods = list(map(as_number, given)), list(map(as_period, given))
        if not given or (None in numbers and None in periods):
            ordered, places = self._texts
            spans = [_span_among(ordered, bound) for bound in given]
            return _between(places, spans, bounds)
        passed = np.zeros(len(self._values), bool)
        if None not in periods:  # A bare year is both, and is compared as a number if it can be.
            is_date, moments = self._moments
            is_date = is_date & (np.isnan(self._numbers) | (None in numbers))
            passed |= is_date & _between(moments, periods, bounds)
        if None not in numbers:
            passed |= _between(self._numbers, [(number, number) for number in numbers], bounds)
        return passed


def _span_among(ordered: Strings, text: str) -> tuple[int, int]:
    places, wanted = range(ordered.size), text.encode()
    first = bisect_left(places, wanted, key=ordered.bytes_at)
    return first, bisect_right(places, wanted, key=ordered.bytes_at) - 1


def _between(values: Array, spans: list[Any], bounds: Range) -> Array:
    """Each given bound is a span from its first to its last value."""
    passed = np.ones(len(values), bool)
    if bounds.low is not None:
        passed &= values >= spans[0][0] if bounds.include_low else values > spans[0][1]
    if bounds.high is not None:
        passed &= values <= spans[-1][1] if bounds.include_high else values < spans[-1][0]
    return passed


def passing(node: Node, column: Callable[[str], Column], size: int) -> Array:
    if not isinstance(node, Bool):
        assert node.field
        return column(node.field).passing(node)
    passed = np.ones(size, bool)
    for member in node.must:
        passed &= passing(member, column, size)
    for member in node.must_not:
        passed &= ~passing(member, column, size)
    if len(node.should) == 1:
        passed &= passing(node.should[0], column, size)
    elif node.should:
        matched = sum(
            (passing(member, column, size) for member in node.should), np.zeros(size, np.uint16)
        )
        passed &= matched >= max(node.min_should_match, 1)
    return passed
