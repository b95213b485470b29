"""What does a query or a filter in the query language mean?

From tightest to loosest: field: and ^ and ~; then + - NOT; then AND; then OR. Clauses that only
stand side by side are alternatives in a query, and must all hold in a filter.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NoReturn

import msgspec

from ..errors import InputError
from ..field_names import field_key
from .nodes import MAX_BOOST, MAX_SLOP, Bool, Node, Phrase, Range, Term

MAX_NESTING = 12
_SPACE = re.compile(r"\s*")
_OPERATOR = re.compile(r"(AND|OR|NOT)(?![^\s(\")])")
_FIELD = re.compile(r"([^\W\d][\w.-]*):(?![/:\s]|$)")
_WORD = re.compile(r"(?:[^\s()\"^~\\]|\\.)+", re.S)
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.S)
_BOUND = r'("(?:[^"\\]|\\.)*+"|[^\s"\]}]+)'
_RANGE = re.compile(rf"([\[{{])\s*{_BOUND}\s+TO\s+{_BOUND}\s*([\]}}])", re.S)
_COMPARISON = re.compile(rf"([<>])(=?){_BOUND.replace(']}', ']})')}", re.S)
# Most clauses are a word or a phrase and no more, which one match can take.
_SIMPLE_CLAUSE = re.compile(r'\s*([+-]?)(?:(?!AND|OR|NOT)(\w++)|"([^"\\]*+)")(?=\Z|\s++(?!AND))')
_NUMBER = re.compile(r"\d{1,12}(\.\d{1,20})?|\.\d{1,20}", re.A)

Signed = tuple[str, Node]  # "+", "-" or ""


def parse_query(text: str, fields: Collection[str]) -> Bool:
    return _Parser(text, fields, is_filter=False).whole()


@lru_cache(maxsize=256)
def parse_filter(text: str, fields: tuple[str, ...] | None = None) -> Bool:
    return _Parser(text, fields, is_filter=True).whole()


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.S) if "\\" in text else text


def _bound(text: str) -> str | None:
    return None if text == "*" else _unescape(text[1:-1] if text[0] == '"' else text)


def _group(members: list[Signed], plain_role: str) -> Bool:
    roles: dict[str, list[Node]] = {"+": [], "": [], "-": []}
    for sign, node in members:
        roles[sign or plain_role].append(node)
    return Bool(tuple(roles["+"]), tuple(roles[""]), tuple(roles["-"]))


class _Parser:
    def __init__(self, text: str, fields: Collection[str] | None, is_filter: bool) -> None:
        self._text, self._fields, self._is_filter = text, fields, is_filter
        self._place = self._depth = 0

    def whole(self) -> Bool:
        node = self._alternatives(None)
        if self._place < len(self._text):
            self._fail("this ) closes nothing")
        return node

    def _fail(self, problem: str, place: int | None = None) -> NoReturn:
        place = self._place if place is None else place
        before, after = self._text[max(0, place - 30) : place], self._text[place : place + 30]
        kind = "filter" if self._is_filter else "query"
        raise InputError(f"{kind} syntax, column {place + 1}: {problem}: {before}▶{after}")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._place):
            self._place = match.end()
        return match

    def _take_text(self, text: str) -> bool:
        found = self._text.startswith(text, self._place)
        self._place += len(text) * found
        return found

    def _peek(self) -> str:
        """The next operator or else character, after any white space; "" at the end."""
        self._take(_SPACE)
        operator = _OPERATOR.match(self._text, self._place)
        return operator[1] if operator else self._text[self._place : self._place + 1]

    def _alternatives(self, field: str | None) -> Bool:
        members: list[Signed] = []
        while self._place < len(self._text):
            if not self._is_filter and (simple := _SIMPLE_CLAUSE.match(self._text, self._place)):
                self._place, (sign, word, phrase) = simple.end(), simple.groups()
                members.append((sign, Term(word, field) if word else Phrase(phrase, 0, field)))
                continue
            if (next_up := self._peek()) in ("", ")"):
                break
            if members and next_up == "OR":
                self._take(_OPERATOR)
            members.append(self._conjunction(field))
        if self._is_filter:  # Here "a OR NOT b" means what it says.
            members = [("", Bool(must_not=(n,)) if sign == "-" else n) for sign, n in members]
        return _group(members, "")

    def _conjunction(self, field: str | None) -> Signed:
        members = [self._signed(field)]
        # In source:(a b) the values are alternatives, as they would be in a query.
        side_by_side = self._is_filter and field is None
        while (next_up := self._peek()) == "AND" or (
            side_by_side and next_up not in ("", ")", "OR")
        ):
            if next_up == "AND":
                self._take(_OPERATOR)
            members.append(self._signed(field))
        return members[0] if len(members) == 1 else ("", _group(members, "+"))

    def _signed(self, field: str | None) -> Signed:
        next_up, following = self._peek(), self._text[self._place + 1 : self._place + 2]
        is_number = self._is_filter and field is not None and following.isdigit()
        if next_up == "NOT" or (next_up in ("+", "-") and following.strip() and not is_number):
            self._place += len(next_up)
            return "+" if next_up == "+" else "-", self._clause(field)
        return "", self._clause(field)

    def _clause(self, field: str | None) -> Node:
        if self._peek() in ("", ")", "AND", "OR", "NOT"):
            self._fail("a term is missing here")
        start = self._place
        if not (self._is_filter and field) and (named := self._take(_FIELD)):
            field = field_key(named[1])
            if self._fields is not None and field not in self._fields:
                known = ", ".join(self._fields) or "none"
                advice = (
                    "--filter-fields declares them" if self._is_filter else r"\: is a plain colon"
                )
                self._fail(f"{field} is not one of the fields ({known}); {advice}", start)
        node = self._atom(field)
        for mark in "~^" if not self._is_filter else "":
            if self._take_text(mark):
                node = self._modified(node, mark)
        return node

    def _atom(self, field: str | None) -> Node:
        start = self._place
        if self._take_text("("):
            if self._depth == MAX_NESTING:
                self._fail(f"parentheses nest deeper than the limit of {MAX_NESTING}", start)
            self._depth += 1
            node = self._alternatives(field)
            self._depth -= 1
            if not self._take_text(")"):
                self._fail("this ( is not closed", start)
            return node
        if self._is_filter and field is None:
            self._fail("a filter names its field, as in year:2020")
        if self._is_filter and field and (found := self._range(field)):
            return found
        if quoted := self._take(_QUOTED):
            return Phrase(_unescape(quoted[1]), field=field)
        if not (word := self._take(_WORD)):
            is_quote = self._text.startswith('"', start)
            self._fail("this quote is not closed" if is_quote else "a term is missing here")
        if self._is_filter and field and word[0] == "*":
            return Range(field)
        is_listed = self._is_filter and self._depth > 0  # As in lang:(en, de).
        return Term(_unescape(word[0].removesuffix(",") if is_listed else word[0]), field)

    def _range(self, field: str) -> Range | None:
        if found := self._take(_RANGE):
            return Range(
                field, _bound(found[2]), _bound(found[3]), found[1] == "[", found[4] == "]"
            )
        if found := self._take(_COMPARISON):
            low, high = (_bound(found[3]), None) if found[1] == ">" else (None, _bound(found[3]))
            return Range(field, low, high, bool(found[2]), bool(found[2]))
        if self._text.startswith(("[", "{", "<", ">"), self._place):
            self._fail("a range is written [low TO high], {low TO high} or >=low")
        return None

    def _modified(self, node: Node, mark: str) -> Node:
        start, number = self._place, self._take(_NUMBER)
        if mark == "^":
            if not number or float(number[0]) > MAX_BOOST:
                self._fail(f"^ takes a number up to {MAX_BOOST:,.0f}", start)
            return msgspec.structs.replace(node, boost=float(number[0]))
        if isinstance(node, Term):
            self._fail('~ follows a "phrase" or a (group); there is no fuzzy search', start - 1)
        if not number or not number[0].isdigit() or int(number[0]) > MAX_SLOP:
            self._fail(f"~ takes a whole number up to {MAX_SLOP:,}", start)
        name = "slop" if isinstance(node, Phrase) else "min_should_match"
        return msgspec.structs.replace(node, **{name: int(number[0])})
