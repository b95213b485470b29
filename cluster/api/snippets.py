"""Which part of a text best shows why it matched?"""

from collections.abc import Collection

from ...shard.analysis.analyzers import Analyzer

_WORDS_SHOWN = 28
_WORDS_SEARCHED = 5000
_LONGEST_WORD = 200


def snippet(text: str, terms: Collection[str], analyzer: Analyzer) -> list[tuple[str, bool]]:
    """The stretch with most distinct query terms, in pieces that each say whether they match."""
    words = text.split(maxsplit=_WORDS_SEARCHED)
    words = [word if len(word) <= _LONGEST_WORD else f"{word[:_LONGEST_WORD]}…" for word in words]
    found, ends = analyzer.analyze(words)
    matches = [
        {term.strip() for term in found[start:end] if term.strip() in terms}
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    starts = [0, *(max(0, place - 4) for place, matched in enumerate(matches) if matched)]
    best = max(starts, key=lambda at: len(set().union(*matches[at : at + _WORDS_SHOWN])))
    best = max(0, min(best, len(words) - _WORDS_SHOWN))
    pieces = [("… ", False)] if best else []
    for place in range(best, min(best + _WORDS_SHOWN, len(words))):
        pieces += [(words[place], bool(matches[place])), (" ", False)]
    return [*pieces, ("…", False)] if best + _WORDS_SHOWN < len(words) else pieces[:-1]
