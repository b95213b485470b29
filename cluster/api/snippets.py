"""Which part of a text best shows why it matched?"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from ...coordinator.preparation import Preparer
from ...shard.analysis.analyzers import Analyzer
from ...shard.analysis.words import OVERLAPPING, word_spans
from ...shard.kernels.strings import Strings
from ...shard.query.nodes import pack_query
from ...shard.query.plan import Group
from ...shard.scoring.queries import MUST_NOT
from ...shard.stored import as_text
from .connection import Connection
from .results import Hit
from .search_options import ResultOptions, SingleOptions, split_scoring

_CHARACTERS_SEARCHED = 200_000
_CHARACTERS_SHOWN = 200
_CHARACTERS_BEFORE = 30
_MATCHES_COMPARED = 500

Snippet = list[tuple[str, bool]]  # Pieces of text, and whether each matches.


class _Match(NamedTuple):
    start: int
    stop: int
    terms: set[str]


def snippets(
    connection: Connection, query: str, options: Mapping[str, Any], hits: Sequence[Hit],
    names: Sequence[str] | None = None,
) -> list[dict[str, Snippet]]:  # fmt: skip
    """For each hit and each named field: by default, the text fields."""
    scoring, *_ = split_scoring(options, ResultOptions, SingleOptions)
    with connection.snapshots.newest() as commit:
        preparer, names = Preparer(commit, scoring), names or commit.text_fields
    (plan,) = preparer.plans(Strings.of([pack_query(query)]))
    wanted = {name: set(_wanted_terms(plan, name)) for name in names}
    texts = [
        {name: as_text(hit.fields.get(name))[:_CHARACTERS_SEARCHED] for name in names}
        for hit in hits
    ]
    finder = _Finder(preparer.analyzer, [text for own in texts for text in own.values()])
    return [{name: finder.snippet(own[name], wanted[name]) for name in names} for own in texts]


def _wanted_terms(group: Group, field: str) -> Iterator[str]:
    for role, leaf in group.leaves:
        if role != MUST_NOT and leaf.field in (None, field):
            for term, _ in chain.from_iterable(leaf.phrases):
                yield from (term, OVERLAPPING + term)
    for role, inner in group.groups:
        if role != MUST_NOT:
            yield from _wanted_terms(inner, field)


class _Finder:
    """Analyses each distinct chunk of some texts once."""

    def __init__(self, analyzer: Analyzer, texts: Sequence[str]) -> None:
        self._analyzer, self._terms = analyzer, analyzer.by_chunk(texts)

    def snippet(self, text: str, wanted: set[str]) -> Snippet:
        chunks = text.split()
        matches = list(islice(self._matches(chunks, wanted), _MATCHES_COMPARED))
        text = " ".join(chunks)
        return _pieces(text, *_best_stretch(text, matches), matches)

    def _matches(self, chunks: Sequence[str], wanted: set[str]) -> Iterator[_Match]:
        at = 0
        for chunk in chunks:
            if not wanted.isdisjoint(terms := self._terms[chunk]):
                is_word = chunk.isascii() and chunk.isalnum()
                words = [] if is_word else self._words_within(chunk, at, wanted)
                yield from words or [_Match(at, at + len(chunk), wanted.intersection(terms))]
            at += len(chunk) + 1

    def _words_within(self, chunk: str, at: int, wanted: set[str]) -> list[_Match]:
        """A chunk may be a path, or a whole paragraph of Chinese."""
        words = {(start, stop): chunk[start:stop] for start, stop in word_spans(chunk)}
        if new := [word for word in words.values() if word not in self._terms]:
            self._terms |= self._analyzer.by_chunk(new)
        return [
            _Match(at + start, at + stop, terms)
            for (start, stop), word in words.items()
            if (terms := wanted.intersection(self._terms[word]))
        ]


def _best_stretch(text: str, matches: Sequence[_Match]) -> tuple[int, int]:
    """The first with the most distinct terms, cut at spaces if there are any near its ends."""
    if len(text) <= _CHARACTERS_SHOWN:
        return 0, len(text)
    starts = [match.start for match in matches]

    def distinct_terms(start: int) -> int:
        last = start + _CHARACTERS_SHOWN - _CHARACTERS_BEFORE
        inside = matches[bisect_left(starts, start) : bisect_left(starts, last)]
        return len(set().union(*(match.terms for match in inside)))

    start = max([0, *(max(0, at - _CHARACTERS_BEFORE) for at in starts)], key=distinct_terms)
    start = min(start, len(text) - _CHARACTERS_SHOWN)
    stop = start + _CHARACTERS_SHOWN
    if start:
        start = max(start, text.find(" ", start - 1, start + _CHARACTERS_BEFORE) + 1)
    if stop < len(text) and (space := text.rfind(" ", stop - _CHARACTERS_BEFORE, stop + 1)) > 0:
        stop = space
    return start, stop


def _pieces(text: str, start: int, stop: int, matches: Sequence[_Match]) -> Snippet:
    pieces, done = [("… " * (start > 0), False)], start
    for match in matches:
        first, last = max(match.start, done), min(match.stop, stop)
        if first < last:
            pieces += [(text[done:first], False), (text[first:last], True)]
            done = last
    pieces += [(text[done:stop], False), (" …" * (stop < len(text)), False)]
    return [piece for piece in pieces if piece[0]]
