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
    from ..shard.query.nodes import Bool, Phrase, Term
    from .api.fusion import fuse
    from .api.index import Index
    from .api.results import Change, Hit, Hits, Replica
    from .api.statistics import IndexStatistics
    from .api.writer import Writer
    from .cli.demonstration import demo
    from .evaluation.evaluate import evaluate
    from .evaluation.tune import Tuning, tune
    from .service.server import Service, serve
    from .skew_lab.results import SkewStudy
    from .skew_lab.study import skew

# Imported on first use, so that `shardrank --help` loads neither numba nor Arrow.
_EXPORTS = {
    "..coordinator.explain": "Explanation",
    "..shard.errors": "ConflictError DamagedIndexError InputError ShardLostError ShardrankError",
    "..shard.query.nodes": "Bool Phrase Term",
    ".api.fusion": "fuse",
    ".api.index": "Index",
    ".api.results": "Change Hit Hits Replica",
    ".api.statistics": "IndexStatistics",
    ".api.writer": "Writer",
    ".cli.demonstration": "demo",
    ".evaluation.evaluate": "evaluate",
    ".evaluation.tune": "Tuning tune",
    ".service.server": "Service serve",
    ".skew_lab.results": "SkewStudy",
    ".skew_lab.study": "skew",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_MODULES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
