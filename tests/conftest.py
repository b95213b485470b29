import itertools

import pytest

from shardrank.cluster import Index
from shardrank.shard.warmup import ensure_compiled


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    ensure_compiled()


@pytest.fixture
def build(tmp_path):
    """Builds indexes, on threads unless told otherwise, and closes them after the test."""
    opened, numbers = [], itertools.count()

    def build(documents, **options):
        options = {"runtime": "threads", "quiet": True} | options
        opened.append(Index.build(tmp_path / f"index{next(numbers)}", documents, **options))
        return opened[-1]

    yield build
    for index in opened:
        index.close()
