"""Where can text be cut so that analysing the pieces equals analysing the whole?"""

import string

import numpy as np

from ..kernels.jit import Array, kernel, signed, unsigned
from ..kernels.strings import Strings
from .analyzers import Analyzer

# A byte is a separator (0), part of a chunk, or glue: part of one only between two others.
_SOLID, _GLUE = 1, 2


def _byte_kinds(separators: str, glue: str = "") -> Array:
    kinds = np.full(256, _SOLID, np.uint8)
    kinds[list(separators.encode())] = 0
    kinds[list(glue.encode())] = _GLUE
    return kinds


_AT_SPACES = _byte_kinds(string.whitespace)
_AT_PUNCTUATION = _byte_kinds(string.whitespace + string.punctuation.replace("_", ""), ".,:;'\"")


def cut_chunks(texts: Strings, analyzer: Analyzer) -> tuple[Array, Array, Array]:
    """Where chunks start and stop in the texts' data, and how many there are up to each text."""
    kinds = _AT_PUNCTUATION if analyzer.follows_word_breaks else _AT_SPACES
    edges = np.empty(len(texts.data) + texts.size + 1, np.int64)
    ends = np.empty(texts.size, np.int64)
    count = _find_edges(texts, kinds, edges, ends)
    return edges[0:count:2].copy(), edges[1:count:2].copy(), ends


@kernel
def _find_edges(texts: Strings, kinds: Array, edges: Array, ends: Array) -> int:
    """Every place is written and only edges are kept: a branch would be mispredicted each word."""
    count = signed(0)
    for text in range(len(ends)):
        start, stop = texts.offsets[text], texts.offsets[text + 1]
        before = inside = signed(0)
        here = signed(kinds[texts.data[start]]) if start < stop else 0
        for place in range(start, stop):
            after = signed(kinds[texts.data[unsigned(place + 1)]]) if place + 1 < stop else 0
            # Glue after a byte beyond ASCII is left to the analyzer: Hebrew words can end in it.
            wide = signed(texts.data[unsigned(max(place - 1, 0))] >> 7)
            now_inside = (here | (here >> 1 & before & (after | wide))) & _SOLID
            edges[unsigned(count)] = place
            count += now_inside ^ inside
            before, here, inside = here, after, now_inside
        edges[unsigned(count)] = stop
        count += inside
        ends[text] = count >> 1
    return count
