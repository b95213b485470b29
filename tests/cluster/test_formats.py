"""Files as people save them give the same index as clean ones, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrank.cluster import Index, InputError
from support import DATA, folder_of, needs_data, ranking, shardrank

DOCS = [
    {"id": "007", "title": "Tidal power", "text": 'The "tide", they say; turns turbines'},
    {"id": "7", "title": "", "text": "Café power\nand a second line"},
    {"id": "-5", "title": "2024-01-02", "text": "1.50"},
]
QUERY = "tidal power cafe second 2024 1.50 turbines"


def jsonl(docs=DOCS, **options):
    return "".join(json.dumps(doc, **options) + "\n" for doc in docs).encode()


def delimited(header=("id", "title", "text"), **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows([header, *(doc.values() for doc in DOCS)])
    return text.getvalue().encode()


def tsv(header="id\ttitle\ttext\n"):
    rows = ("\t".join(doc.values()).replace("\n", " ") + "\n" for doc in DOCS)
    return (header + "".join(rows)).encode()


def parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


BOM = b"\xef\xbb\xbf"
MIXED = b"""{"id": "007", "title": "Tidal power", "text": "The tide they say turns turbines", "n": NaN}
{"ID": 7, "Title": null, "TEXT": ["Caf\\u00e9 power", "and a second line"], "n": "x"}
{"id": -5, "title": "2024-01-02", "text": 1.50}"""
TREC = "".join(
    f"<DOC>\n<DOCNO> {d['id']} </DOCNO>\n<H>{d['title']}</H><TEXT>\n{d['text']}</TEXT>\n</DOC>\n\n"
    for d in DOCS
).replace("é", "&eacute;")
VARIANTS = {
    "plain.jsonl": jsonl(),
    "unescaped.JSONL": jsonl(ensure_ascii=False),
    "windows.jsonl": BOM + jsonl().replace(b"\n", b"\r\n\r\n"),
    "joined.jsonl": BOM + jsonl(DOCS[:1]) + BOM + jsonl(DOCS[1:]).strip(),
    "mixed.jsonl": MIXED,
    "lines.json.gz": gzip.compress(jsonl()),
    "members.jsonl.gz": gzip.compress(jsonl(DOCS[:1])) + gzip.compress(jsonl(DOCS[1:])),
    "a.jsonl.BZ2": bz2.compress(jsonl()),
    "a.jsonl.zst": pa.compress(jsonl(), "zstd", asbytes=True),
    "array.json": json.dumps(DOCS).encode(),
    "indented.json": BOM + json.dumps(DOCS, indent=2).encode(),
    "objects.json": jsonl(indent=2),
    "plain.csv": delimited(),
    "semicolons.CSV": BOM + delimited((" ID", "Title ", "TEXT"), delimiter=";") + b";;\r\n\r\n",
    "quoted.csv": delimited(("Doc ID", "title", "text"), quoting=csv.QUOTE_ALL),
    "mac.csv": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL).replace(b"\n", b"\r"),
    "tabs.csv": delimited(delimiter="\t"),
    "quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "plain.tsv": tsv(),
    "windows.tsv": BOM + b"\r\n" + tsv().replace(b"\n", b"\r\n\r\n"),
    "tabs.txt": tsv(),
    "bare.tsv": "".join(
        f'{d["id"]}\t"{d["title"]} {" ".join(d["text"].split())}\n' for d in DOCS
    ).encode(),
    "plain.parquet": parquet(pa.Table.from_pylist(DOCS)),
    "groups.parquet": parquet(pa.Table.from_pylist(DOCS), row_group_size=2),
    "docs.txt": TREC.encode(),
}


@pytest.fixture
def expected(build):
    hits = ranking(build(DOCS).search(QUERY))
    assert len(hits) == 3
    return hits


def written(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_gives_the_same_index_however_it_was_saved(name, build, expected, tmp_path):
    index = build(written(tmp_path, name, VARIANTS[name]), shards=2)
    assert ranking(index.search(QUERY)) == expected
    assert "turbines" in index.get("007")["text"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_not_guessed(encoding, build, expected, tmp_path):
    path = written(tmp_path, "a.csv", delimited().decode().encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        build(path)
    assert ranking(build(path, encoding=encoding).search(QUERY)) == expected


@pytest.mark.parametrize(
    "convert",
    [
        iter,
        pd.DataFrame,
        lambda docs: pd.DataFrame(docs).itertuples(index=False),
        lambda docs: pa.array(docs),
        lambda docs: pd.DataFrame(docs).set_index("id"),
        lambda docs: pd.DataFrame(docs).assign(id=["007", 7, -5]),
        pl.DataFrame,
        pa.Table.from_pylist,
        lambda docs: pa.Table.from_pylist(docs).to_pydict(),
        lambda docs: {d["id"]: {"title": d["title"], "text": d["text"].encode()} for d in docs},
        lambda docs: pd.Series({d["id"]: f"{d['title']} {d['text']}" for d in docs}),
    ],
)
def test_python_objects_give_the_same_index(convert, build, expected):
    assert ranking(build(convert(DOCS)).search(QUERY)) == expected


def test_a_hugging_face_dataset_is_read_as_it_is_selected(build, expected):
    datasets = pytest.importorskip("datasets")
    data = datasets.Dataset.from_list([{"id": "x", "title": "power", "text": ""}, *DOCS])
    assert ranking(build(data.select([3, 1, 2])).search(QUERY)) == expected


@pytest.mark.parametrize("tags", [None, [["a"], []]])
def test_a_table_s_floats_are_stored_as_numbers_even_when_filtered_by(tags, build):
    table = pd.DataFrame({"id": [1, 2], "text": "cat", "price": [1.5, 7.0], "tags": tags})
    index = build(table, filter_fields=table.columns[2 : 4 if tags else 3])
    assert [hit.fields["price"] for hit in index.search("cat", filter="price:>0")] == [1.5, 7]


def test_records_may_hold_the_values_of_numpy_and_pandas(build):
    day = np.datetime64("2020-01-02", "ns")
    records = [
        {"id": 1, "title": pd.NA, "text": "cat", "day": pd.NaT, "price": np.float32("nan")},
        {"id": 2, "title": "a", "text": "cat", "day": day, "price": np.float32(0.1)},
    ]
    index = build(records, filter_fields="day,price")
    assert index.get(1) == dict.fromkeys(records[0]) | {"id": 1, "text": "cat"}
    for condition in "day:*", "day:2020-01", "price:0.1":
        assert [hit.id for hit in index.search("cat", filter=condition)] == ["2"]
    with pytest.raises(InputError, match="could be an id and a text, or tokens"):
        index.add([("3", "cat")])


def test_texts_get_ids_from_zero_that_are_never_reused(build):
    index = build(["red fox", "red hen"])
    index.delete("1")
    index.add(["red cow"])
    assert [hit.id for hit in index.search("red")] == ["0", "2"]


def test_globs_folders_and_standard_input(build, expected, tmp_path):
    (parts := tmp_path / "parts").mkdir()
    written(parts, "b.jsonl", jsonl(DOCS[1:]))
    written(parts, "a.jsonl.gz", gzip.compress(jsonl(DOCS[:1])))
    written(parts, "README.md", b"power")
    assert ranking(build(parts).search(QUERY)) == expected
    assert ranking(build(f"{parts}/*.jsonl*").search(QUERY)) == expected
    shardrank("index", tmp_path / "piped", "-", "--runtime", "threads", input=jsonl().decode())
    with Index.open(tmp_path / "piped", runtime="threads") as piped:
        assert ranking(piped.search(QUERY)) == expected


def test_a_folder_of_notes_has_a_document_for_each(build, tmp_path):
    (tmp_path / "notes/deep").mkdir(parents=True)
    written(tmp_path, "notes/a b.TXT", BOM + b"tidal\tpower")
    written(tmp_path, "notes/deep/c.md", b"# Power")
    written(tmp_path, "notes/.hidden.txt", b"power")
    index = build(tmp_path / "notes")
    assert [hit.id for hit in index.search("power")] == ["deep/c.md", "a b.TXT"]
    assert index.get("a b.TXT")["text"] == "tidal\tpower"


GOOD = b'{"id": "a", "text": "x"}\n'
BAD_FILES = [
    ("a.jsonl", GOOD + b'\n{"id": "b", "text": \n', r"a\.jsonl, line 3: not valid JSON"),
    ("a.jsonl", GOOD + b'{"text": "x"}\n', "line 2: the record has no id"),
    ("a.jsonl", GOOD + b'{"id": "", "text": "x"}\n', "line 2: the record has no id"),
    ("a.jsonl", GOOD + b'{"id": true, "text": "x"}\n', "line 2: id is neither"),
    ("a.jsonl", GOOD + b'{"id": "b", "text": "\xe9"}\n', "line 2: byte 0xe9 is not UTF-8"),
    ("a.jsonl", GOOD + b'{"id": "b", "text": "\\ud83d"}\n', "line 2: .* surrogate"),
    ("a.jsonl", GOOD + b'{"id": "b", "text": "\\ude00"}\n', "line 2: .* surrogate"),
    ("a.jsonl", GOOD + b"[1]\n", "line 2: the record is not a JSON object"),
    ("a.jsonl", GOOD + b"{}\n", "line 2: the record has no id"),
    ("a.jsonl", GOOD + b'{"id": "b", "text": {"a": 1}}\n', "line 2: text holds an object"),
    (
        "a.jsonl",
        GOOD + b'{"id": "b", "x": ' + b"[" * 9999 + b"]" * 9999 + b"}\n",
        "line 2: .* nested",
    ),
    (
        "a.jsonl",
        GOOD + b'{"id": "b", "text": "y"}\n' + GOOD,
        "line 3: the id 'a' is also that of .*line 1",
    ),
    ("a.tsv", b"a\tx\nb\tx\ty\n", r"line 2: expected 2 cells \(id, text\), found 3"),
    ("a.tsv", b"a\tx\nb\t\xff\n", "line 2: byte 0xff"),
    ("a.csv", b'id,text\na,"x\nx"\nb,"x"y"\n', "line 4: a quoted cell"),
    ("a.csv", b'id,text\na,x\nb,"never closed\nc,x\n', "line 3: a quoted cell"),
    ("a.trec", b"<DOC><DOCNO>a</DOCNO>x</DOC>\n<DOC>\nx</DOC>\n", "line 2: .* no <DOCNO>"),
    ("a.parquet", parquet(pa.table({"id": ["a", None], "text": ["x", "x"]})), "row 2: .* no id"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_a_bad_record_stops_the_build_or_is_set_aside(name, content, message, build, tmp_path):
    path = written(tmp_path, name, content)
    with pytest.raises(InputError, match=message):
        build(path)
    assert list(tmp_path.iterdir()) == [path]

    index = build(path, skip_bad=True)
    assert [hit.id for hit in index.search("x")] == ["a"]
    (skipped,) = folder_of(index).glob("skipped-*.jsonl")
    (entry,) = map(json.loads, skipped.read_text().splitlines())
    assert entry["file"] == str(path) and entry["record"] and f" {entry['line']}:" in message


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"", "no documents"),
        ("a.json", b'[{"id": "a", "text": "x"},\n{"id": ', "line 2: not valid JSON"),
        ("a.json", b'[{"id": "a", "text": "x"},', "not closed"),
        ("a.jsonl.gz", gzip.compress(GOOD * 99)[:-9], "cannot be read"),
        ("a.parquet", b"PAR1", "not a Parquet file"),
        ("a.csv", b"1,some text\n", "names none of the usual columns"),
        ("a.csv", b"id,Text,text\n1,a,b\n", "two columns named text"),
        ("a.xyz", b"what is this", "--format"),
        ("a.jsonl", b'{"id": 1, "words": "x"}', "fields are id, words; choose with --fields"),
        ("a.jsonl", b'{"key": 1, "text": "x"}', "--id-field NAME or --auto-id"),
        (
            "a.jsonl",
            b'{"docid": 1, "title": "x", "article": "long text"}',
            "--fields title,article",
        ),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(name, content, message, build, tmp_path):
    with pytest.raises(InputError, match=message):
        build(written(tmp_path, name, content))


@pytest.mark.parametrize(
    "options", [{"fields": "text,txet"}, {"store": "txet"}, {"route": "field:txet"}]
)
def test_a_named_field_must_exist(options, build):
    with pytest.raises(InputError, match="no record has a field txet"):
        build(DOCS, **options)


@pytest.mark.parametrize("extension", ["jsonl", "tsv", "csv", "trec", "parquet"])
def test_lines_are_counted_across_blocks_and_tasks(extension, build, tmp_path):
    rows = [(str(n), f"w{n} " + "pad " * 50) for n in range(15_000)] + [("3", "again")]
    forms = {
        "jsonl": ("", '{{"id": {}, "text": "{}"}}\n', "line 15001"),
        "tsv": ("", "{}\t{}\n", "line 15001"),
        "csv": ("id,text\n", '{},"{}\n"\n', "line 30002"),
        "trec": ("", "<DOC>\n<DOCNO>{}</DOCNO>{}\n</DOC>\n", "line 45001"),
        "parquet": ("", "", "row 15001"),
    }
    header, form, place = forms[extension]
    content = (header + "".join(form.format(*row) for row in rows)).encode()
    if extension == "parquet":
        content = parquet(pa.table(dict(zip(("id", "text"), zip(*rows, strict=True), strict=True))))
    path = written(tmp_path, f"a.{extension}", content)
    with pytest.raises(InputError, match=f"{place}: the id '3' is also"):
        build(path, memory="16MB")
    index = build(path, memory="16MB", skip_bad=True, lean=True)
    assert (len(index), index.stats().total_length) == (15_000, 15_000 * 51)


def test_a_text_field_that_first_appears_late_is_indexed(build):
    docs = [{"id": n, "text": "pad " * 99} for n in range(3000)] + [{"id": "z", "Body": "late"}]
    assert [hit.id for hit in build(docs).search("late")] == ["z"]


def test_a_record_past_the_limit_is_refused(build, tmp_path):
    path = written(tmp_path, "a.jsonl", GOOD + b'{"id": "b", "text": "' + b"x" * (66 << 20) + b'"}')
    with pytest.raises(InputError, match="line 2: the record is longer than the limit of 64 MB"):
        build(path)


QUERY_FILES = {
    "q.jsonl": b'{"_id": 1, "text": "tidal", "metadata": {}}\n{"_id": "q2", "text": "cafe"}\n',
    "q.tsv": BOM + b"1\ttidal\r\n\r\nq2\tcafe",
    "q.txt": b"qid\tquery\n1\ttidal\nq2\tcafe\n",
    "q.csv.gz": gzip.compress(b"Query ID;Question\n1;tidal\nq2;cafe\n"),
    "topics.txt": b"<top>\n<num> Number: 001\n<title> tidal\n<desc> Description:\ncafe\n</top>\n"
    b"<top><num>q2</num><title>cafe</title></top>\n",
}


@pytest.mark.parametrize("name", QUERY_FILES)
def test_query_files(name, build, tmp_path):
    table = build(DOCS).search_batch(written(tmp_path, name, QUERY_FILES[name]))
    assert table.select([0, 1]).to_pydict() == {"query_id": ["1", "q2"], "doc_id": ["007", "7"]}


def test_other_forms_of_queries(build, tmp_path):
    index = build(DOCS)

    def pairs(queries, **options):
        table = index.search_batch(queries, **options)
        return list(zip(table["query_id"].to_pylist(), table["doc_id"].to_pylist(), strict=True))

    assert pairs(["tidal", "cafe"]) == pairs(iter(["tidal", "cafe"])) == [("0", "007"), ("1", "7")]
    assert pairs(written(tmp_path, "q.txt", b"tidal\n\ncafe\n")) == [("0", "007"), ("1", "7")]
    assert pairs({5: "cafe"}) == pairs(pd.Series(["cafe"], [5])) == [("5", "7")]
    assert pairs(pl.DataFrame({"qid": [5], "query": ["cafe"]})) == [("5", "7")]
    assert pairs([{"n": 5, "ask": "cafe"}], query_field="ask", query_id_field="n") == [("5", "7")]
    topics = written(tmp_path, "topics", QUERY_FILES["topics.txt"])
    assert pairs(topics, topic_field="desc") == [("1", "7")]
    assert pairs(written(tmp_path, "q.tsv", b"q1\tquery\nq2\tcafe")) == [("q2", "7")]
    assert pairs([]) == []
    for queries, message in [
        ("tidal", "bare string"),
        ([None], "not a string"),
        (written(tmp_path, "q.tsv", b"1\ta\n1\tb\n"), "'1' occurs twice"),
        ([{"ask": "cafe"}], "--query-field"),
        ([{"number": 301, "text": "cafe"}], "--query-id-field"),
    ]:
        with pytest.raises(InputError, match=message):
            index.search_batch(queries)


@needs_data
@pytest.mark.parametrize(
    ("path", "documents", "word"),
    [
        ("cranfield", 1400, "slipstream"),
        ("formats/msmarco-collection.tsv", 101, "manhattan"),
        ("formats/anserini-json/json_collection1_doc1.json", 1, "contents"),
        ("formats/anserini-json/json_collection2_segment1.json", 2, "contents"),
        ("formats/anserini-json/json_collection3_segment1.json", 2, "contents"),
        ("formats/anserini-json/json_collection4_segment1.json", 2, "third"),
        ("formats/anserini-json/msmarco-v1-passage_docs00.json", 2, "manhattan"),
        ("formats/trec-sgml/trec_collection1_segment1.txt", 2, "headline"),
        ("formats/trec-sgml/trec_collection2_trec*", 3, "simple"),
    ],
)
def test_public_corpora_are_read(path, documents, word, build):
    index = build(str(DATA / path))
    assert len(index) == documents and index.search(word)


@needs_data
def test_trec_markup_and_headers_are_left_out(build):
    news = build(DATA / "formats/trec-sgml/trec_collection1_segment1.txt")
    assert news.get("doc2")["text"] == "here is some text." and not news.search("field first")
    web = build(DATA / "formats/trec-sgml/trecweb_collection1_segment1.txt", skip_bad=True)
    assert [hit.id for hit in web.search("asdf")] == ["WEB-0001", "WEB-0003"]
    assert not web.search("dochdr html br")


@needs_data
@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("formats/trec-topics/topics.robust04.txt", 250),
        ("vaswani/query-text.trec", 93),
        ("queries/queries-msmarco.tsv", 6980),
        ("queries/search-benchmark-game.queries.jsonl", 962),
        ("cranfield", 225),
    ],
)
def test_public_queries_are_read(path, count):
    from shardrank.cluster.formats.options import QueryOptions
    from shardrank.cluster.formats.queries import read_queries

    blocks = list(read_queries(Path(DATA / path), QueryOptions()))
    assert sum(block.size for block in blocks) == count
    assert all(block.texts.lengths.min() > 0 for block in blocks)
