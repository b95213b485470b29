"""What can be chosen about an index's content?"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...shard.field_names import field_key
from ...shard.scoring.options import option

Names = str | Sequence[str]  # "a,b" or ["a", "b"]


@dataclass(frozen=True)
class ContentOptions:
    fields: Names | None = option(None, "The fields to search, as a,b.")
    analyzer: str = option(
        "english", "english, standard, anserini, whitespace, code, or a language."
    )
    stopwords: Names | Path | None = option(
        None, "none, or a file of words, in place of the analyzer's."
    )
    filter_fields: Names | None = option(None, "The fields to filter by, as a,b.")
    vectors: bool = option(False, "Index learned term weights, from the field `vector`.")
    max_weight: float | None = option(None, "Quantise weights from 0 to this into 255 steps.")
    store: Names | None = option(None, "The fields to keep: all (the default), none, or a,b.")
    no_positions: bool = option(False, "Keep no word positions.")
    lean: bool = option(False, "The smallest index: --store none --no-positions.")


def field_keys(names: Names) -> list[str]:
    listed = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(field_key(name) for name in listed if name.strip()))
