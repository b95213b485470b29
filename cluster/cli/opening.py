"""On which runtime does a command open its index?"""

import dataclasses
from typing import TYPE_CHECKING, Any

from ..api.options import RuntimeOptions

if TYPE_CHECKING:
    from ..api.index import Index


def opened(
    path: str, options: dict[str, Any], one_shot: bool = False, announce: bool = False
) -> "Index":
    """Takes the runtime's options out of `options`. A `one_shot` command starts no Ray unasked."""
    from ..api.index import Index, connection_of

    chosen = {field.name: options.pop(field.name) for field in dataclasses.fields(RuntimeOptions)}
    if one_shot and not chosen["runtime"] and not chosen["address"] and chosen["replicas"] == 1:
        chosen["runtime"] = "threads"
    index = Index.open(path, **chosen)
    if announce:
        connection_of(index).announce()
    return index
