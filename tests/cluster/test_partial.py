"""A shard that stays lost is an error, unless the caller accepts less. Coordinators share actors."""

import json

import pytest

from shardrank.cluster import ShardLostError
from shardrank.coordinator.runtime import ThreadsRuntime
from support.naive import random_documents, random_queries


def test_partial_results_are_opt_in_and_say_what_is_missing(build, monkeypatch, tmp_path):
    index, ask = build(["x"] * 30, shards=3), ThreadsRuntime.ask
    others = [hit.id for hit in index.search("x", 30) if hit.shard != 1]

    def lose_one(self, shards, requests):
        if 1 in requests:
            raise ShardLostError(1, "its node is gone")
        return ask(self, shards, requests)

    monkeypatch.setattr(ThreadsRuntime, "ask", lose_one)
    with pytest.raises(ShardLostError, match="shard 1"):
        index.search("x")
    with pytest.warns(UserWarning, match=r"partial: shard\(s\) \[1\]"):
        hits = index.search("x", 30, allow_partial=True)
        table = index.search_batch(["x"], allow_partial=True)
        settings = index.run(["x"], tmp_path / "run.trec", allow_partial=True)
    assert [hit.id for hit in hits] == table["doc_id"].to_pylist() == others
    assert hits.missing_shards == json.loads(table.schema.metadata[b"missing_shards"]) == [1]
    assert settings["missing_shards"] == [1]


@pytest.mark.slow
def test_several_coordinators_give_the_same_results(build):
    index, queries = (
        build(random_documents(0, 300), shards=2, runtime="ray"),
        random_queries(0, 3000),
    )
    actors = [replica.pid for replica in index.status()]
    expected = index.search_batch(queries, 5, exclude_self=True)
    assert index.search_batch(queries, 5, exclude_self=True, coordinators=3).equals(expected)
    assert [replica.pid for replica in index.status()] == actors
