"""Which documents of a segment pass a filter?

Values are kept as they were written. Each distinct one is compared as what it is: a number with
numbers, an ISO date with dates, and anything else as text.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.arrays import offsets_of, runs_at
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


class _Ordered:
    """Docs in the order of their values, so that any range of values is one slice."""

    def __init__(self, keys: Sequence[Any], entries: Array) -> None:
        """`keys` has what each value is compared as, or None. An entry is value << 32 | doc."""
        values = sorted((n for n, key in enumerate(keys) if key is not None), key=keys.__getitem__)
        self._keys, places = [keys[value] for value in values], np.full(len(keys), -1)
        places[values] = np.arange(len(values))
        own = places[entries >> 32]
        ordered = np.sort((own << 32 | entries & 0xFFFFFFFF)[own >= 0])
        self._offsets = ordered.searchsorted(np.arange(len(values) + 1) << 32)
        self._docs = ordered.astype(np.uint32)

    def between(self, spans: Sequence[Any], bounds: Range) -> Array:
        """Each given bound is a span from its first to its last key."""
        keys, first, stop = self._keys, 0, len(self._keys)
        if bounds.low is not None:
            low, high = spans[0]
            first = bisect_left(keys, low) if bounds.include_low else bisect_right(keys, high)
        if bounds.high is not None:
            low, high = spans[-1]
            stop = bisect_right(keys, high) if bounds.include_high else bisect_left(keys, low)
        return self._docs[self._offsets[first] : self._offsets[stop]]


class Column:
    """One field's docs by value. A list was stored with a line for each of its values."""

    def __init__(self, by_row: Strings, rows: Array) -> None:
        distinct = Interner()
        cells = distinct.number(by_row.take(rows))
        lists = [text.split("\n") if text else [] for text in distinct.strings.to_list()]
        self._values = [value.strip() for values in lists for value in values]
        sizes = np.array([len(values) for values in lists], np.int64)
        _, values = runs_at(offsets_of(sizes)[cells], sizes[cells])
        self._entries = values << 32 | np.arange(len(cells)).repeat(sizes[cells])

    def docs_in(self, node: Term | Phrase | Range) -> Iterator[Array]:
        bounds = node if isinstance(node, Range) else Range("", node.text, node.text)
        given = [bound for bound in (bounds.low, bounds.high) if bound is not None]
        numbers, periods = list(map(as_number, given)), list(map(as_period, given))
        if not given or (None in numbers and None in periods):
            yield self._texts.between([(text, text) for text in given], bounds)
            return
        if None not in periods:
            yield self._dates.between(periods, bounds)
        if None in numbers:  # A bare year is both, and is compared as a number if it can be.
            yield self._years.between(periods, bounds)
        else:
            yield self._numbers.between([(number, number) for number in numbers], bounds)

    @cached_property
    def _texts(self) -> _Ordered:
        return _Ordered(self._values, self._entries)

    @cached_property
    def _numbers(self) -> _Ordered:
        return _Ordered(list(map(as_number, self._values)), self._entries)

    @cached_property
    def _dates(self) -> _Ordered:
        return self._by_first_moment(are_numbers=False)

    @cached_property
    def _years(self) -> _Ordered:
        return self._by_first_moment(are_numbers=True)

    def _by_first_moment(self, are_numbers: bool) -> _Ordered:
        periods = (
            as_period(value) if bool(_NUMBER.fullmatch(value)) == are_numbers else None
            for value in self._values
        )
        return _Ordered([period and period[0] for period in periods], self._entries)


def passing(node: Node, column: Callable[[str], Column], size: int) -> Array:
    group = node if isinstance(node, Bool) else Bool(should=(node,))
    passed = np.full(size, not group.should)
    for member in group.should:
        if isinstance(member, Bool):
            passed |= passing(member, column, size)
        else:
            assert member.field
            for docs in column(member.field).docs_in(member):
                passed[docs.astype(np.intp)] = True
    for member in group.must:
        passed &= passing(member, column, size)
    for member in group.must_not:
        passed &= ~passing(member, column, size)
    return passed
