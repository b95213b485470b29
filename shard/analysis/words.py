"""Where do words begin and end, and which spellings count as the same?"""

import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

import regex

OVERLAPPING = "\n"  # Starts a word that shares its position, and adds nothing to the length.

# The word rules of Unicode's UAX #29, written to match words rather than the breaks between them.
_MARKS = r"[\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}]*+"
_HEBREW = r"\p{WB=Hebrew_Letter}"
_QUOTE = r"\p{WB=MidNumLet}\p{WB=Single_Quote}"
_JOINER = rf"(?:\p{{WB=ExtendNumLet}}{_MARKS})"

# Scripts that are written without spaces between words (Korean has them, but joins suffixes on).
_UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{WB=Katakana}\p{Hangul}\p{Line_Break=Complex_Context}]&&[\p{L}\p{Nl}]]"
)
_PLAIN_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "ł": "l", "þ": "th"}
)
_PLAIN_MARKS = str.maketrans({"’": "'", "‘": "'", "ʼ": "'", "\u200b": " "})


def _word(letter: str, katakana: str) -> str:
    letters = (
        rf"{letter}++{_MARKS}(?:[\p{{WB=MidLetter}}{_QUOTE}]{_MARKS}(?={letter})"
        rf"|(?=[\"'])(?<={_HEBREW}{_MARKS})(?:\"{_MARKS}(?={_HEBREW})|'{_MARKS}(?!\w)))?"
    )
    digit = r"\p{WB=Numeric}"
    digits = rf"{digit}++{_MARKS}(?:[\p{{WB=MidNum}}{_QUOTE}]{_MARKS}(?={digit}))?"
    run = rf"(?:(?:{letters}|{digits})++|(?:{katakana}{_MARKS})++)"
    # Only the first of a row of underscores may start a word, or a long row takes quadratic time.
    return rf"(?:(?={_JOINER})(?<!{_JOINER}){_JOINER}++)?{run}(?:{_JOINER}++{run}?)*+"


@cache
def _pattern(source: str) -> regex.Pattern[str]:
    return regex.compile(source, regex.VERSION1)


# By default regex lets go of the GIL for each word, which slows threads that take turns with it.
def _find_all(source: str, text: str) -> list[Any]:
    return _pattern(source).findall(text, concurrent=False)


def _without(source: str, text: str) -> str:
    return _pattern(source).sub("", text, concurrent=False)


_LUCENE_WORD = "|".join(
    [
        _word(rf"[\p{{WB=ALetter}}{_HEBREW}]", r"\p{WB=Katakana}"),
        rf"[\p{{Han}}\p{{Hiragana}}]{_MARKS}",
        rf"(?:\p{{Line_Break=Complex_Context}}{_MARKS})++",
        r"\p{Extended_Pictographic}",
    ]
)
_SPACED_WORD = _word(rf"[[\p{{WB=ALetter}}{_HEBREW}]--{_UNSPACED}]", "(?!)")
_WORD_OR_UNSPACED_RUN = rf"({_SPACED_WORD})|((?:{_UNSPACED}{_MARKS})++)"
_ACCENT = r"(?<=[\p{Latin}\p{Greek}])[\u0300-\u036f]++"
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\u200b]|(?<=i)\u0307"  # İ folds to i and a dot.
_IDENTIFIER = r"[\p{L}\p{N}\p{M}]++(?:(?:_++|[.-])[\p{L}\p{N}\p{M}]++)*+"
_PART = r"\p{Lu}+(?!\p{Ll})\p{M}*+|\p{Lu}?[[\p{L}\p{M}]--\p{Lu}]++|\p{N}++"


def _characters(run: str) -> list[str]:
    return _find_all(rf".{_MARKS}", run)


def lucene_words(text: str) -> list[str]:
    """Lower-case words as Lucene's StandardTokenizer finds them."""
    return _find_all(_LUCENE_WORD, text.lower().replace("’", "'").replace("＇", "'"))


def folded_words(text: str, keep_accents: bool = False) -> list[str]:
    """Words without case or accents. Unspaced scripts give overlapping pairs of characters."""
    words = []
    for word, run in _find_all(_WORD_OR_UNSPACED_RUN, fold(text, keep_accents)):
        if word:
            words.append(word)
        else:
            characters = _characters(run)
            words += list(map(str.__add__, characters, characters[1:])) or characters
    return words


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the words of `folded_words` lie in the text as it is written."""
    for found in _pattern(_WORD_OR_UNSPACED_RUN).finditer(text, concurrent=False):
        characters = _characters(found[2]) if found[2] else ()
        edges = list(accumulate(map(len, characters), initial=found.start()))
        yield from list(zip(edges, edges[2:], strict=False)) or [found.span()]


def code_words(text: str) -> list[str]:
    """Each identifier's parts, after the whole if there are several."""
    words = []
    for whole in _find_all(_IDENTIFIER, text):
        parts = [word for part in _find_all(_PART, whole) for word in folded_words(part)]
        words += [OVERLAPPING + fold(whole), *parts] if len(parts) > 1 else parts
    return words


def fold(text: str, keep_accents: bool = False) -> str:
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    visible = _without(_INVISIBLE, decomposed).translate(_PLAIN_MARKS)
    bare = visible if keep_accents else _without(_ACCENT, visible).translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", bare)
