"""Which texts are one word, whose spelling can be had without the Unicode rules? Most are."""

import re
from collections.abc import Callable
from functools import cache

FindWords = Callable[[str], list[str]]

_NOT_PLAIN = " "
_is_ascii_word = re.compile(r"_*+[A-Za-z0-9]\w*+(?:(?<=[A-Za-z])\.[A-Za-z]\w*+)*+", re.A).fullmatch


class _Spellings(dict[int, str]):
    """For `str.translate`. The rules themselves say, once for each letter, what becomes of it."""

    def __init__(self, find_words: FindWords) -> None:
        self._find_words = find_words

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        spelled = "".join(self._find_words(letter))
        # A plain letter joins its neighbours in one word, and is spelled the same wherever it is.
        joins = self._find_words(f"a{letter}{letter}a{letter}") == [
            f"a{spelled}{spelled}a{spelled}"
        ]
        self[code] = spelled if spelled and joins else _NOT_PLAIN
        return self[code]


@cache
def plain_word_finder(find_words: FindWords) -> Callable[[str], str | None]:
    """For rules that follow Unicode's word breaks. It gives None where they are needed."""
    spellings = _Spellings(find_words)

    def plain_word(text: str) -> str | None:
        if text.isascii():
            return text.lower() if text.isalnum() or _is_ascii_word(text) else None
        if not (letters := text.rstrip(".,:;")).isalnum():
            return None
        word = letters.translate(spellings)
        return None if _NOT_PLAIN in word else word

    return plain_word
