"""What does the statistics pre-pass cost, on the index's real shards?"""

import statistics
import time
from collections.abc import Callable
from typing import Any

from ...coordinator.searcher import Searcher
from ...shard.kernels.strings import Strings
from ...shard.scoring.models import weigh
from ...shard.scoring.options import Scoring
from ...shard.scoring.queries import Queries
from ...shard.scoring.statistics import add_up

_SINGLE_QUERIES = 25
_BATCH_REPEATS = 3


def measure_prepass(searcher: Searcher, texts: Strings, k: int, scoring: Scoring) -> dict[str, Any]:
    """Median milliseconds a query, warm: of the pre-pass, and of the whole search that has it."""

    def times(chunk: Strings) -> tuple[float, float]:
        queries = Queries.parse(chunk, searcher.analyzer)

        def prepass() -> None:
            parts = searcher.shard_statistics(queries.vocabulary)
            weigh(queries, add_up(parts), scoring)

        search = _milliseconds(lambda: searcher.rank(chunk, k, scoring))
        alone = _milliseconds(prepass)
        search += alone if len(searcher.commit.shards) == 1 else 0  # A lone shard is spared it.
        return alone / chunk.size, search / chunk.size

    batch = texts.between(0, min(texts.size, searcher.chunk_size(k)))
    times(batch)
    samples = {
        "single": [times(batch.between(n, n + 1)) for n in range(min(batch.size, _SINGLE_QUERIES))],
        "batch": [times(batch) for _ in range(_BATCH_REPEATS)],
    }
    cost: dict[str, Any] = {"shards": len(searcher.commit.shards), "batch_size": batch.size}
    for name, pairs in samples.items():
        medians = map(statistics.median, zip(*pairs, strict=True))
        cost[f"{name}_prepass_ms"], cost[f"{name}_search_ms"] = medians
    return cost


def _milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)
