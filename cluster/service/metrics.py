"""What does the service tell Prometheus?"""

import math
from functools import cache

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector

from ...shard.errors import ShardrankError
from ..api.index import Index

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    def __init__(self, index: Index) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Histogram(
            "shardrank_request_seconds",
            "Time to answer a request.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.request_seconds = cache(requests.labels)
        self.search_batches = Histogram(
            "shardrank_search_batch_queries",
            "Queries that went to the shards together.",
            buckets=_SIZES,
            registry=registry,
        )
        self.write_batches = Histogram(
            "shardrank_commit_requests",
            "Write requests that shared a commit.",
            buckets=_SIZES,
            registry=registry,
        )
        self.in_flight = Gauge(
            "shardrank_requests_in_flight", "Requests running or queued.", registry=registry
        )
        documents = Gauge("shardrank_documents", "Live documents.", registry=registry)
        documents.set_function(lambda: _size_of(index))


def _size_of(index: Index) -> float:
    try:
        return len(index)
    except (ShardrankError, OSError):  # The other metrics matter most at such a time.
        return math.nan
