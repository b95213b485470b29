"""What are fields usually called, and when are two names the same?"""

import re
from functools import lru_cache
from typing import Any

ID_NAMES = ("_id", "id", "docid", "doc_id", "docno", "pid")
TEXT_NAMES = (
    "title", "name", "headings", "text", "contents", "content", "body", "abstract",
    "description", "passage", "segment",
)  # fmt: skip
QUERY_ID_NAMES = ("_id", "id", "qid", "query_id", "queryid", "topic_id")
QUERY_TEXT_NAMES = ("text", "query", "question", "query_text", "title", "contents")


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """`Doc ID`, `doc-id` and `doc_id` are one field."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


class Fields(dict[str, Any]):
    """A document's stored fields under their own names, which may be asked for in any case."""

    def __missing__(self, name: str) -> Any:
        for key, value in self.items():
            if field_key(key) == field_key(name):
                return value
        raise KeyError(name)

    def get(self, name: str, default: Any = None) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        try:
            return self[name]
        except KeyError:
            return default
