"""shardrank's public interface. Nothing outside these names is promised to stay as it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..coordinator.explain import Explanation
    from ..shard.errors import (
        ConflictError,
        DamagedIndexError,
        InputError,
        ShardLostError,
        ShardrankError,
    )
    from .api.index import Index
    from .api.results import Change, Hit
    from .api.statistics import IndexStatistics
    from .api.writer import Writer
    from .cli.demonstration import demo
    from .evaluation.evaluate import evaluate

__all__ = [
    "Change",
    "ConflictError",
    "DamagedIndexError",
    "Explanation",
    "Hit",
    "Index",
    "IndexStatistics",
    "InputError",
    "ShardLostError",
    "ShardrankError",
    "Writer",
    "demo",
    "evaluate",
]

# Imported on first use, so that `shardrank --help` loads neither numba nor Arrow.
_MODULES = {
    "Change": ".api.results",
    "Explanation": "..coordinator.explain",
    "Hit": ".api.results",
    "Index": ".api.index",
    "IndexStatistics": ".api.statistics",
    "Writer": ".api.writer",
    "demo": ".cli.demonstration",
    "evaluate": ".evaluation.evaluate",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "..shard.errors"), __name__), name)


def __dir__() -> list[str]:
    return __all__
