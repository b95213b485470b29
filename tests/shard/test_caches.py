"""What a shard keeps for a commit goes with that commit."""

import gc

import pytest

from shardrank.shard.search.layout import Layout
from shardrank.shard.search.segment_cache import SegmentCache


@pytest.fixture
def no_collector():
    """It counts objects, not bytes, so gigabytes of arrays in a cycle can wait long for it."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_old_commits_are_freed_at_once(build, no_collector):
    documents = [{"id": n, "title": "red fox", "text": "a fox runs", "n": n} for n in range(40)]
    index = build(documents, shards=1, filter_fields="n")

    def held_after_deleting(ids):
        for doc_id in ids:
            index.delete(doc_id)
            for query, options in [
                ("fox", {"filter": "n:>3", "model": "lucene"}),
                ("fox", {"weights": "title=2"}),
                ("fox", {"combine": "dismax"}),
                ('title:fox "red fox"', {"syntax": True}),
                ("fox", {"rm3": True, "algorithm": "exhaustive"}),
                ("fox", {"algorithm": "bmw"}),
            ]:
                assert index.search(query, **options)
            index.explain("fox", "39")
        return sum(type(thing) in (SegmentCache, Layout) for thing in gc.get_objects())

    assert held_after_deleting(range(4)) >= held_after_deleting(range(4, 10))
