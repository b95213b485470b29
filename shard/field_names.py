"""When are two field names the same?"""

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def field_key(name: str) -> str:
    """`Doc ID`, `doc-id` and `doc_id` are one field."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())
