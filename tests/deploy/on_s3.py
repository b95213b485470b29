"""Cases that test_s3.py runs beside its S3 server."""

import gzip
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrank.cluster import ConflictError, DamagedIndexError, Index, InputError, ShardrankError
from shardrank.cluster.storage.objects import Objects
from support import shardrank
from support.workload import answers, documents, write_corpus
from support.writes import THREADS, needed_files, no_grace, records  # noqa: F401

pytestmark = pytest.mark.skipif("S3_IS_FOR_TESTS" not in os.environ, reason="run test_s3.py")
objects = Objects()


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDRANK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return f"s3://data/{secrets.token_hex(4)}"


def copies(folder):
    return {path.stem.replace("+", "/") for path in Path(folder).glob("*/*.copy")}


@pytest.mark.usefixtures("no_grace")
def test_a_life_in_the_bucket_equals_one_on_disk(url, build):
    local, remote = build(documents(300), shards=2), Index.build(url, documents(300), **THREADS)
    reader = Index.open(url, cache_dir="other", **THREADS)
    for change in (
        lambda index: index.add(documents(120)),
        lambda index: index.delete(["d200", "d7"]),
        lambda index: index.reshard(3),
        lambda index: index.compact(),
    ):
        change(local), change(remote)
        assert answers(remote) == answers(reader) == answers(local)
    remote.check()
    reader.close()
    remote.compact()
    needed = needed_files(remote)
    assert copies("cache") == copies("other") == needed
    assert {name for name in objects.names_below(url) if name[0] == "s"} == needed


def test_input_of_each_kind(url, build, tmp_path):
    data, folder = documents(3000), tmp_path / "in put"
    (folder / "deep").mkdir(parents=True)
    plain = write_corpus(folder / "plain.jsonl", 3000)
    (folder / "deep/packed.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (folder / "table.csv").write_text(
        "id,text\n" + "".join("{id},{text}\n".format(**d) for d in data)
    )
    pq.write_table(pa.Table.from_pylist(data), folder / "table.parquet", row_group_size=700)
    for path in folder.rglob("*.*"):
        objects.upload(f"{url}/{path.relative_to(tmp_path)}", path)
    expected = answers(build(data))
    for name in "plain.jsonl", "deep", "**/*.gz", "*.csv", "table.parquet", "*.jsonl*":
        assert answers(build(f"{url}/in put/{name}", memory="16MB")) == expected
    objects.create(f"{url}/notes/a/b.txt", b"tidal power")
    objects.create(f"{url}/queries.tsv", b"q1\ttidal\n")
    objects.create(f"{url}/ids", b"a/b.txt\n")
    notes = build(f"{url}/notes/")
    assert notes.search_batch(Path(f"{url}/queries.tsv"))["doc_id"].to_pylist() == ["a/b.txt"]
    assert notes.delete(Path(f"{url}/ids")).deleted == 1
    with pytest.raises(InputError, match="there is no file"):
        build(f"{url}/in put/*.tsv")


def test_the_commands_with_a_large_file_a_bad_line_and_resume(url, tmp_path):
    with write_corpus(tmp_path / "corpus.jsonl", 50_000).open("a") as file:
        file.write("{oops\n")
    objects.upload(f"{url}/corpus.jsonl", tmp_path / "corpus.jsonl")
    index = ["index", f"{url}/index", f"{url}/corpus.jsonl", "--runtime=threads", "--memory=64MB"]
    errors = shardrank(*index, check=False).stderr
    assert f"{url}/corpus.jsonl, line 50001" in errors and "--resume" in errors
    errors = shardrank(*index, "--resume", "--skip-bad").stderr
    assert "Reused" in errors and "Reused 0" not in errors and list(tmp_path.glob("skipped-*"))
    assert "50,000 documents" in shardrank("check", f"{url}/index", "--cache-dir", "other").stdout
    assert not objects.names_below(f"{url}/index/scratch")


def test_many_writers_all_land(url):
    def write(worker):
        with Index.open(url, **THREADS) as index:
            for turn in range(4):
                index.add(records([100 + 10 * worker + turn, 99]))

    with Index.build(url, records([1]), shards=2, **THREADS) as index, ThreadPoolExecutor() as pool:
        list(pool.map(write, range(3)))
        index.check()
        assert len(index) == 14


def test_a_lapsed_lease_is_not_written_back(url):
    index = Index.build(url, records([1]), **THREADS)
    with pytest.raises(ConflictError, match="lapsed"), index.writer() as writer:
        writer.add(records([2]))
        for name in objects.names_below(f"{url}/leases"):
            objects.delete(f"{url}/leases/{name}")
    assert len(index) == 1


def test_a_damaged_copy_is_fetched_again_and_a_damaged_object_is_named(url):
    with Index.build(url, documents(300), **THREADS) as index:
        expected, (name,) = answers(index), needed_files(index)
    (copy,) = Path("cache").glob("*/*.copy")
    whole = copy.read_bytes()
    for damaged in b"", whole[:-9], bytes(len(whole) // 2) + whole[len(whole) // 2 :]:
        copy.unlink()
        copy.write_bytes(damaged)
        assert answers(Index.open(url, **THREADS)) == expected and copy.read_bytes() == whole
    copy.unlink()
    Path("damaged").write_bytes(damaged)
    objects.upload(f"{url}/{name}", Path("damaged"))
    with pytest.raises(DamagedIndexError, match=f"{url}/{name}"):
        Index.open(url, **THREADS).check()


def test_a_server_without_conditional_writes_is_refused(url, monkeypatch):
    create = Objects.create
    monkeypatch.setattr(
        Objects, "create", lambda s, u, c: (s.exists(u) and s.delete(u), create(s, u, c))
    )
    with pytest.raises(ShardrankError, match="conditional writes"):
        Index.build(url, records([1]), **THREADS)
    assert not objects.names_below(f"{url}/commits")


def test_mistakes_get_one_line(url):
    search = partial(shardrank, "search", check=False)
    assert f"there is no index at {url}" in search(url, "x").stderr
    wrong_key = search(url, "x", env=os.environ | {"AWS_SECRET_ACCESS_KEY": "wrong"}).stderr
    assert wrong_key.count("\n") == 1 and url in wrong_key and "signature" in wrong_key
    assert search("s3://absent/index", "x").stderr.count("\n") == 1
