"""An index of every released format opens whole, gives its recorded results, and can be changed."""

import json
import shutil
from pathlib import Path

import pytest

from shardrank.cluster import Index
from shardrank.coordinator.commits.manifest import FORMAT_VERSION

HERE = Path(__file__).parent
FROZEN = sorted(HERE.glob("format-*/*.json"))


def assert_as_recorded(index, recorded, in_its_layout):
    index.check()
    assert len(index) == recorded["documents"]
    for search in recorded["searches"]:
        if in_its_layout or search["options"].get("stats") != "local":
            hits, expected = index.search(search["query"], 8, **search["options"]), search["hits"]
            assert expected and [h.id for h in hits] == [h["id"] for h in expected]
            assert [h.fields for h in hits] == [h["fields"] for h in expected]
            # A logarithm's last bit depends on the machine.
            assert [h.score for h in hits] == pytest.approx(
                [h["score"] for h in expected], rel=1e-9
            )
            assert not in_its_layout or [h.shard for h in hits] == [h["shard"] for h in expected]


def test_every_format_is_frozen():
    frozen = {path.parent.name for path in FROZEN}
    assert frozen == {f"format-{n}" for n in range(1, FORMAT_VERSION + 1)}


@pytest.mark.parametrize("path", FROZEN, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_index(path, tmp_path):
    recorded = json.loads(path.read_text())
    copy = shutil.copytree(path.with_suffix(""), tmp_path / "index")
    with Index.open(copy, runtime="threads", quiet=True) as index:
        assert_as_recorded(index, recorded, in_its_layout=True)
        content = {"vector": {"tide": 1}} if path.stem == "vectors" else {"text": "tide"}
        assert index.add({"id": "new", **content}).added == 1
        assert index.delete("new").deleted == 1
        index.compact()
        index.reshard(4, "hash")
        assert_as_recorded(index, recorded, in_its_layout=False)
