"""Any history of changes gives the results of a fresh build of the documents that are left."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from shardrank.cluster import Index
from support.naive import ANALYSIS, WORDS

OPTIONS = {"runtime": "threads", "quiet": True}
ids = st.sampled_from([str(n) for n in range(14)])
texts = st.lists(st.sampled_from(WORDS[:5] + WORDS[-1:]), max_size=6).map(" ".join)
records = st.fixed_dictionaries(
    {"text": texts, "part": st.sampled_from("xyz")}, optional={"title": texts}
)
batches = st.dictionaries(ids, records, min_size=1, max_size=6)
routes = st.sampled_from(["hash", "range", "field:part"])


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())

    @initialize(documents=batches, shards=st.integers(1, 3), route=routes, lean=st.booleans())
    def build(self, documents, shards, route, lean):
        self.live = documents | {"kept": {"title": "a", "text": "a b", "part": "x"}}
        self.content = {
            "lean": lean,
            "fields": "title,text",
            "filter_fields": "part",
            **ANALYSIS,
            **OPTIONS,
        }
        self.can_route_by_part = not lean or route == "field:part"
        self.index = Index.build(
            self.folder / "live", self.live, shards=shards, route=route, **self.content
        )

    @rule(documents=batches)
    def add(self, documents):
        change = self.index.add(documents)
        assert (change.added, change.replaced) == (
            len(documents.keys() - self.live),
            len(documents.keys() & self.live),
        )
        self.live |= documents

    @rule(doomed=st.sets(ids, max_size=6))
    def delete(self, doomed):
        assert self.index.delete(doomed).deleted == len(doomed & self.live.keys())
        self.live = {name: record for name, record in self.live.items() if name not in doomed}

    @rule(changes=st.lists(batches | ids, max_size=5))
    def change_in_one_commit(self, changes):
        with self.index.writer() as writer:
            for change in changes:
                if isinstance(change, str):
                    writer.delete(change)
                    self.live.pop(change, None)
                else:
                    writer.add(change)
                    self.live |= change

    @rule()
    def compact(self):
        self.index.compact()
        assert all(shard.segments <= 1 for shard in self.index.stats().shards)

    @rule(shards=st.integers(1, 5), route=routes)
    def reshard(self, shards, route):
        self.index.reshard(shards, route if self.can_route_by_part or ":" not in route else None)

    @rule()
    def reopen(self):
        self.index.close()
        self.index = Index.open(self.folder / "live", **OPTIONS)

    @rule()
    def compare_with_a_fresh_build(self):
        queries = [
            "a",
            "b c",
            "a a d e",
            "title:a +b",
            *([] if self.content["lean"] else ['"a b"~1 "b the a"']),
        ]
        with Index.build(self.folder / "fresh", self.live, overwrite=True, **self.content) as fresh:
            for options in (
                {},
                {"model": "lucene", "weights": "title=2"},
                {"syntax": True, "filter": "part:x"},
            ):
                assert self.index.search_batch(queries, 9, **options).equals(
                    fresh.search_batch(queries, 9, **options)
                )
            if not self.content["lean"]:
                assert self.index.get(range(14)) == fresh.get(range(14))

    def teardown(self):
        if hasattr(self, "index"):
            self.compare_with_a_fresh_build()
            self.index.check()
            self.index.close()
        shutil.rmtree(self.folder)


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=25, stateful_step_count=14, derandomize=True, deadline=None, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip


def test_small_commits_leave_few_segments(build):
    index = build({"first": "x"}, shards=1)
    for number in range(40):
        index.add({number: "x y"})
        assert index.stats().segments <= 3
    assert len(index.search("x", 99)) == 41


def test_range_routing_gives_contiguous_runs_also_after_a_reshard(build):
    def shards():
        return [hit.shard for hit in sorted(index.search("x", 99), key=lambda hit: int(hit.id))]

    index = build(["x"] * 8, shards=4, route="range", lean=True)
    index.add(["x"] * 4)
    assert shards() == [0, 0, 1, 1, 2, 2, 3, 3, 3, 3, 3, 3]
    index.reshard(5, "hash")
    index.reshard(3, "range")
    assert shards() == [0] * 4 + [1] * 4 + [2] * 4
