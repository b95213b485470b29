"""How does the caller want files read?"""

import codecs
from dataclasses import dataclass

from ...shard.errors import InputError
from ...shard.scoring.options import option

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "trec", "topics", "lines", "document")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = option(None, f"Overrides detection: {', '.join(FORMATS)}.")
    encoding: str = option("utf-8", "The encoding of text files.")

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"format is {self.format!r}; use one of {', '.join(FORMATS)}")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError(
                f"there is no encoding {self.encoding!r}; try cp1252 or utf-16"
            ) from None


@dataclass(frozen=True)
class QueryOptions(ReadOptions):
    query_field: str | None = option(None, "The field that holds the query.")
    query_id_field: str | None = option(None, "The field that holds its id.")
    topic_field: str | None = option(None, "Of TREC topics: title, desc or narr, or several: a,b.")
