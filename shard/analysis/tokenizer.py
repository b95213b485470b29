"""How does a column of texts become term numbers, analysing each distinct chunk only once?"""

from typing import NamedTuple

import numpy as np

from ..kernels.arrays import with_room
from ..kernels.interner import Interner
from ..kernels.jit import Array, kernel, signed, unsigned
from ..kernels.strings import Strings
from .analyzers import STOPPED, Analyzer
from .chunks import cut_chunks
from .words import OVERLAPPING

_STOPPED_NUMBER = 0
_FLAG_BIT = 31  # of a word that overlaps the next
_ONLY_STOPPED = Strings.of([STOPPED])


class Tokens(NamedTuple):
    counts: Array  # uint32: how many tokens each text has
    lengths: Array  # uint32: what they count for in scoring
    terms: Array  # uint32: the term number of each token, text after text
    positions: Array  # uint32: its place in the text, stop words counted; empty unless asked for


class Tokenizer:
    """Term numbers hold across calls, and index `terms`. Number 0 never occurs."""

    def __init__(self, analyzer: Analyzer, expected_words: int = 0) -> None:
        self._analyzer = analyzer
        self._chunks = Interner(expected_words)
        self._terms = Interner(expected_words)
        self._terms.number(_ONLY_STOPPED)
        # Chunk c consists of the terms _words[_word_offsets[c]:_word_offsets[c + 1]].
        self._word_offsets = np.zeros(1, np.uint32)
        self._words = np.empty(0, np.uint32)

    @property
    def terms(self) -> Strings:
        return self._terms.strings

    def tokenize(self, texts: Strings, positions: bool = False) -> Tokens:
        starts, stops, text_ends = cut_chunks(texts, self._analyzer)
        analysed = self._chunks.size
        chunks = self._chunks.number_spans(texts.data, starts, stops)
        self._analyse_chunks_from(analysed)

        room = _count_words(chunks, self._word_offsets)
        tokens = Tokens(
            np.empty(texts.size, np.uint32),
            np.empty(texts.size, np.uint32),
            np.empty(room, np.uint32),
            np.empty(room if positions else 0, np.uint32),
        )
        count = _expand(chunks, text_ends, self._word_offsets, self._words, tokens)
        return tokens._replace(terms=tokens.terms[:count], positions=tokens.positions[:count])

    def _analyse_chunks_from(self, first: int) -> None:
        fresh = self._chunks.strings_from(first)
        words, ends = self._analyzer.analyze(fresh.to_list())
        used = int(self._word_offsets[first])
        self._word_offsets = with_room(self._word_offsets, first + 1, len(ends))
        self._word_offsets[first + 1 : first + 1 + len(ends)] = np.array(ends, np.int64) + used
        self._words = with_room(self._words, used, len(words))
        flags = np.uint32(0)
        if self._analyzer.overlaps:
            flags = (
                np.array([word.startswith(OVERLAPPING) for word in words], np.uint32) << _FLAG_BIT
            )
            words = [word.removeprefix(OVERLAPPING) for word in words]
        self._words[used : used + len(words)] = self._terms.number(Strings.of(words)) | flags


@kernel
def _count_words(chunks: Array, word_offsets: Array) -> int:
    count = 0
    for chunk in chunks:
        count += signed(word_offsets[chunk + unsigned(1)] - word_offsets[chunk])
    return count


@kernel
def _expand(
    chunks: Array, text_ends: Array, word_offsets: Array, words: Array, into: Tokens
) -> int:
    count = first_chunk = signed(0)
    for text in range(len(text_ends)):
        first_token, position, overlapping = count, 0, 0
        for chunk in chunks[first_chunk : text_ends[text]]:
            for word in range(word_offsets[chunk], word_offsets[chunk + unsigned(1)]):
                into.terms[unsigned(count)] = term = words[word] & ((1 << _FLAG_BIT) - 1)
                overlaps = signed(words[word] >> _FLAG_BIT)
                if len(into.positions):
                    into.positions[unsigned(count)] = position
                position, overlapping = position + 1 - overlaps, overlapping + overlaps
                count += term != _STOPPED_NUMBER
        into.counts[text], into.lengths[text] = (
            count - first_token,
            count - first_token - overlapping,
        )
        first_chunk = text_ends[text]
    return count
