"""Which terms does a text have?"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import Stemmer

from ..errors import InputError
from .words import folded_words, lucene_words

STOPPED = ""  # Stands for a stop word, which keeps its position but is no term.

LUCENE_STOP_WORDS = frozenset(
    """a an and are as at be but by for if in into is it no not of on or such that the their then
    there these they this to was will with""".split()
)
_PROBE = """Generously organized universities' evening skies; dying, added, pasted, biologist's
    emergency relational agreed ponies hopefulness Café ÅNGSTRÖM ﬁnal 3.14 can't 北京市"""

# Most words are of this form, which needs none of the Unicode rules.
_is_plain_word = re.compile(r"_*+[A-Za-z0-9]\w*+(?:(?<=[A-Za-z])\.[A-Za-z]\w*+)*+", re.A).fullmatch


@dataclass(frozen=True)
class Analyzer:
    name: str
    find_words: Callable[[str], list[str]] | None  # None splits at white space and keeps case.
    stop_words: frozenset[str] = frozenset()
    stemmer: str | None = None
    shortest_stemmed: int = 1

    def analyze(self, texts: Iterable[str]) -> tuple[list[str], list[int]]:
        """The terms of all the texts in one list, and where each text's terms end."""
        words: list[str] = []
        ends = []
        for text in texts:
            if self.find_words is None:
                words += text.split()
            elif _is_plain_word(text):
                words.append(text.lower())
            else:
                found = self.find_words(text)
                words += [word.removesuffix("'s") for word in found] if self.stemmer else found
            ends.append(len(words))
        return self._stop_and_stem(words), ends

    def terms(self, text: str) -> list[str]:
        return [term for term in self.analyze([text])[0] if term != STOPPED]

    def probe(self) -> list[str]:
        """Stored with an index, to notice when a library upgrade changes the analysis."""
        return self.terms(_PROBE)

    def _stop_and_stem(self, words: list[str]) -> list[str]:
        if self.stemmer is None:
            return words
        # A stemmer is not thread-safe, and its cache is of no use on distinct words.
        stems = Stemmer.Stemmer(self.stemmer, 0).stemWords(words)
        stop_words, shortest = self.stop_words, self.shortest_stemmed
        return [
            STOPPED if word in stop_words else stem if len(word) >= shortest else word
            for word, stem in zip(words, stems, strict=True)
        ]


_ANALYZERS = {
    analyzer.name: analyzer
    for analyzer in [
        Analyzer("english", folded_words, LUCENE_STOP_WORDS, "english"),
        Analyzer("standard", folded_words),
        Analyzer("anserini", lucene_words, LUCENE_STOP_WORDS, "porter", shortest_stemmed=3),
        Analyzer("whitespace", None),
    ]
}


def analyzer_named(name: str) -> Analyzer:
    if name not in _ANALYZERS:
        raise InputError(f"there is no analyzer {name!r}; use one of {', '.join(_ANALYZERS)}")
    return _ANALYZERS[name]
