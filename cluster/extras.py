"""What does the user see when a feature's libraries are not installed?"""

from collections.abc import Iterator
from contextlib import contextmanager

from ..shard.errors import ShardrankError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional feature."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ShardrankError(
            f"this needs {error.name}; in shardrank's source folder, run: pip install '.[{extra}]'"
        ) from None
