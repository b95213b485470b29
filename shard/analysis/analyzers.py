"""Which terms does a text have?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise

import Stemmer

from ..errors import InputError
from .plain_words import FindWords, plain_word_finder
from .words import OVERLAPPING, code_words, fold, folded_words, lucene_words

STOPPED = ""  # Stands for a stop word, which keeps its position but is no term.

LUCENE_STOP_WORDS = frozenset(
    """a an and are as at be but by for if in into is it no not of on or such that the their then
    there these they this to was will with""".split()
)
_PROBE = """Generously organized universities' evening skies; dying, added, pasted, biologist's
    emergency relational agreed ponies hopefulness Café ÅNGSTRÖM ﬁnal 3.14 can't 北京市
    Häuser maisons corriendo parlavano домами getUserById"""


@dataclass(frozen=True, eq=False)
class Analyzer:
    name: str
    find_words: FindWords
    stop_words: frozenset[str] = frozenset()
    stemmer: str | None = None
    shortest_stemmed: int = 1
    follows_word_breaks: bool = True  # Otherwise only white space is sure to end a word.
    overlaps: bool = False
    folds_after_stemming: bool = False  # Most languages' stemmers need their accents.

    def analyze(self, texts: Iterable[str]) -> tuple[list[str], list[int]]:
        """The terms of all the texts in one list, and where each text's terms end."""
        words: list[str] = []
        ends, is_english = [], self.stemmer in ("english", "porter")
        plain_word = plain_word_finder(self.find_words)
        for text in texts:
            if self.follows_word_breaks and (word := plain_word(text)):
                words.append(word)
            else:
                found = self.find_words(text)
                words += [word.removesuffix("'s") for word in found] if is_english else found
            ends.append(len(words))
        return self._stop_and_stem(words), ends

    def by_chunk(self, texts: Iterable[str]) -> dict[str, list[str]]:
        """The terms of every stretch between white space, analysed together."""
        chunks = list({chunk for text in texts for chunk in text.split()})
        terms, ends = self.analyze(chunks)
        return {
            chunk: terms[a:b] for chunk, (a, b) in zip(chunks, pairwise([0, *ends]), strict=True)
        }

    def words(
        self, text: str, overlapping: bool = False, by_chunk: dict[str, list[str]] | None = None
    ) -> list[tuple[str, int]]:
        """Each term with its position."""
        placed, position, by_chunk = [], 0, by_chunk or self.by_chunk([text])
        for term in by_chunk.get(text) or [t for chunk in text.split() for t in by_chunk[chunk]]:
            if term.startswith(OVERLAPPING):
                placed += [(term[1:], position)] * overlapping
                continue
            if term != STOPPED:
                placed.append((term, position))
            position += 1
        return placed

    def terms(self, text: str) -> list[str]:
        terms, _ = self.analyze(text.split())
        return [term.removeprefix(OVERLAPPING) for term in terms if term != STOPPED]

    def probe(self) -> list[str]:
        """Stored with an index, to notice when a library upgrade changes the analysis."""
        return self.terms(_PROBE)

    def _stop_and_stem(self, words: list[str]) -> list[str]:
        if self.stemmer is None and not self.stop_words:
            return words
        # A stemmer is not thread-safe, and its cache is of no use on distinct words.
        stems = Stemmer.Stemmer(self.stemmer, 0).stemWords(words) if self.stemmer else words
        stop_words, shortest = self.stop_words, self.shortest_stemmed
        terms = [
            STOPPED if word in stop_words else stem if len(word) >= shortest else word
            for word, stem in zip(words, stems, strict=True)
        ]
        if not self.folds_after_stemming:
            return terms
        plain_word = plain_word_finder(folded_words)
        return [(term.isalnum() and plain_word(term)) or fold(term) for term in terms]


_NAMED = [
    Analyzer("english", folded_words, LUCENE_STOP_WORDS, "english"),
    Analyzer("standard", folded_words),
    Analyzer("anserini", lucene_words, LUCENE_STOP_WORDS, "porter", shortest_stemmed=3),
    Analyzer("whitespace", str.split, follows_word_breaks=False),
    Analyzer("code", code_words, follows_word_breaks=False, overlaps=True),
]


@lru_cache(maxsize=64)
def analyzer_named(name: str, stop_words: tuple[str, ...] | None = None) -> Analyzer:
    """With these stop words in place of its own, if they are given."""
    analyzer = next((analyzer for analyzer in _NAMED if analyzer.name == name), None)
    languages = [name for name in Stemmer.algorithms() if not name.endswith(("porter", "english"))]
    if name in languages:
        with_accents = partial(folded_words, keep_accents=True)
        analyzer = Analyzer(name, with_accents, stemmer=name, folds_after_stemming=True)
    if analyzer is None:
        known = ", ".join([*(analyzer.name for analyzer in _NAMED), *languages])
        raise InputError(f"there is no analyzer {name!r}; use one of {known}")
    if stop_words is None:
        return analyzer
    spelled = (word for text in stop_words for word in analyzer.find_words(text))
    return replace(
        analyzer, stop_words=frozenset(w for w in spelled if not w.startswith(OVERLAPPING))
    )
