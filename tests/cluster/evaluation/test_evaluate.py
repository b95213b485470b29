import gzip
import json
import re
from collections import namedtuple

import ir_measures
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrank.cluster import InputError, evaluate
from shardrank.cluster.evaluation.judgements import read_qrels, read_run
from support import DATA, needs_data, shardrank

TREC_EVAL = DATA / "formats/trec_eval"
QRELS = {"1": {"a": 1, "b": 0}, "2": {"c": 2}, "3": {"d": 1}}
RUN = {"1": {"b": 2.0, "a": 1.0}, "2": {"c": 1.0}, "9": {"a": 1.0}}
RUN_LINES = "1 Q0 b 1 2 x\n1 Q0 a 2 1 x\n2 Q0 c 1 1 x\n9 Q0 a 1 1 x\n"
QRELS_LINES = "1 0 a 1\n1 0 b 0\n2 0 c 2\n3 0 d 1\n"
# Reciprocal ranks of 1/2, 1 and, for the query without hits, 0.
EXPECTED = {"RR": 0.5, "judged_queries": 3, "missing_queries": 1}
NAMES = {
    r"map": "AP", r"Rprec": "Rprec", r"bpref": "Bpref", r"recip_rank": "RR", r"ndcg": "nDCG",
    r"P_(\d+)": r"P@\1", r"recall_(\d+)": r"R@\1", r"ndcg_cut_(\d+)": r"nDCG@\1",
    r"map_cut_(\d+)": r"AP@\1", r"success_(\d+)": r"Success@\1", r"set_P": "SetP",
    r"num_ret": "NumRet", r"num_rel_ret": "NumRelRet", r"infAP": "infAP",
}  # fmt: skip


def written(path, text):
    path.write_bytes(text.encode())
    return path


def trec_eval_output(name):
    """{measure: {query or "all": value}}, for the measures that both programs have."""
    values = {}
    for line in (TREC_EVAL / name).read_text().splitlines():
        measure, query, value = line.split()
        for pattern, ours in NAMES.items():
            if match := re.fullmatch(pattern, measure):
                values.setdefault(match.expand(ours), {})[query] = float(value)
    return values


@needs_data
@pytest.mark.parametrize(
    "output, run",
    [
        ("out.test", "results.test"),
        ("out.test.a", "results.test"),
        ("out.test.aq", "results.test"),
        ("out.test.aqc", "results.trunc"),  # shuffled, a query short, and junk after the tags
        ("out.test.meas_params", "results.test"),
    ],
)
def test_agrees_with_trec_eval(output, run):
    expected = trec_eval_output(output)
    assert len(expected) > 10
    result = evaluate(TREC_EVAL / run, TREC_EVAL / "qrels.test", list(expected), per_query=True)
    for measure, by_query in expected.items():
        for query, value in by_query.items():
            ours = result[measure] if query == "all" else result["per_query"][query][measure]
            assert ours == pytest.approx(value, abs=5.1e-5), (measure, query)


@needs_data
def test_agrees_with_trec_eval_at_a_higher_relevance_level():
    expected = trec_eval_output("out.test.aql")
    names = {"AP(rel=2)": "AP", "P(rel=2)@100": "P@100", "RR(rel=2)": "RR", "nDCG@10": "nDCG@10"}
    result = evaluate(TREC_EVAL / "results.test", TREC_EVAL / "qrels.rel_level", ",".join(names))
    for ours, theirs in names.items():
        assert result[ours] == pytest.approx(expected[theirs]["all"], abs=5.1e-5)


@needs_data
def test_reads_every_public_judgement_file():
    paths = [*DATA.glob("*/qrels/*.tsv"), DATA / "vaswani/qrels", *TREC_EVAL.glob("qrels.*")]
    assert len(paths) >= 7
    for path in paths:
        rows = [line.split() for line in path.read_text().splitlines()][path.suffix == ".tsv" :]
        read = {(q, d, grade) for q, docs in read_qrels(path).items() for d, grade in docs.items()}
        assert read == {(row[0], row[-2], int(row[-1])) for row in rows}, path
    assert len(read_qrels(DATA / "scifact")) == 300


@needs_data
def test_reads_another_engines_run_as_ir_measures_does():
    run, qrels = DATA / "formats/trec-run/cacm-bm25.txt", read_qrels(DATA / "cacm")
    theirs = ir_measures.calc_aggregate(
        [ir_measures.AP], qrels, ir_measures.read_trec_run(str(run))
    )
    assert evaluate(run, qrels, "AP")["AP"] == pytest.approx(theirs[ir_measures.AP])


def test_every_form_of_run_gives_the_same(tmp_path):
    rows = [{"query_id": q, "doc_id": d, "score": s} for q in RUN for d, s in RUN[q].items()]
    table = pa.Table.from_pylist(rows)
    pq.write_table(table, tmp_path / "run.parquet")
    (tmp_path / "run.trec.gz").write_bytes(gzip.compress(RUN_LINES.encode()))
    forms = [
        RUN, rows, table, table.to_pandas().rename(columns={"query_id": "qid", "doc_id": "docno"}),
        tmp_path / "run.parquet", tmp_path / "run.trec.gz",
        written(tmp_path / "run.jsonl", "\n".join(map(json.dumps, rows))),
        str(written(tmp_path / "run.trec", RUN_LINES)),
        written(tmp_path / "windows.trec", "\ufeff" + RUN_LINES.replace("\n", " \r\n\r\n")),
    ]  # fmt: skip
    for form in forms:
        assert evaluate(form, QRELS, "RR") == EXPECTED
        assert read_run(form) == RUN


@pytest.mark.parametrize(
    "text",
    [
        QRELS_LINES,
        "1\t0\ta\t1\n1 0\tb 0\n\n2\t0\tc\t2\n3\t0\td\t1\n3\t0\td\t1\n",
        "\ufeffquery-id\tcorpus-id\tscore\r\n1\ta\t1\r\n1\tb\t0\r\n2\tc\t2\r\n3\td\t1\r\n\t\t\r\n",
        'qid,docno,label\n"1","a","1"\n1,b,0.0\n2,c,2\n3,d,1\n',
        "1 0\ta\t1\n1 0\tb\t0\n2 0\tc\t2\n3 0\td\t1E+00\n",
        "qid,docid,rel,who,note\n1,a,1,x,sure\n1,b,0,,\n2,c,2,x,\n3,d,1,,so so\n",
        "Score;Query ID;Doc ID\n1;1;a\n0;1;b\n2;2;c\n1;3;d\n",
    ],
)
def test_every_form_of_judgements_gives_the_same(tmp_path, text):
    assert read_qrels(written(tmp_path / "qrels.txt", text)) == QRELS


def test_ids_stay_as_written(tmp_path):
    assert read_qrels(written(tmp_path / "a", "007\ta b\t1\n7\t1e3\t1\n")) == {
        "007": {"a b": 1},
        "7": {"1e3": 1},
    }
    assert read_qrels(written(tmp_path / "b", "1 0 x,y,z 1\n")) == {"1": {"x,y,z": 1}}
    lines = '{"qid": 1, "docid": 7, "rel": 1}\n{"qid": "1b", "docid": "007", "rel": 2}'
    assert read_qrels(written(tmp_path / "c.jsonl", lines)) == {"1": {"7": 1}, "1b": {"007": 2}}
    assert read_qrels({1: [2, 3], 4: "doc"}) == {"1": {"2": 1, "3": 1}, "4": {"doc": 1}}


def test_rows_may_be_named_tuples_and_a_run_may_be_a_stream(build):
    def rows(kind, nested):
        return (kind(q, doc, value) for q, docs in nested.items() for doc, value in docs.items())

    run, qrels = list(rows(ir_measures.ScoredDoc, RUN)), list(rows(ir_measures.Qrel, QRELS))
    assert evaluate(run, iter(qrels), ir_measures.RR) == EXPECTED
    index, query = build({"a": "x y", "b": "x", "c": "z"}), namedtuple("Query", "query_id text")
    assert evaluate(index.search_stream([query(1, "x"), query(2, "z")]), qrels, "RR") == EXPECTED


def test_a_trec_runs_ties_go_by_descending_id_and_a_tables_by_rank(tmp_path):
    qrels, measures = {"1": {"a": 1}}, "RR,RR@10,P@1"
    run = written(tmp_path / "run", "1 Q0 a 1 1.00000001 x\n1 Q0 b 2 1 x\n")
    assert list(evaluate(run, qrels, measures).values())[:3] == [0.5, 0.5, 0]
    table = pa.table(
        {"query_id": "1 1".split(), "doc_id": ["b", "a"], "rank": [2, 1], "score": [1, 1]}
    )
    assert list(evaluate(table, qrels, measures).values())[:3] == [1, 1, 1]


@pytest.mark.parametrize(
    "run, qrels, message",
    [
        ("7 Q0 a 1 1 x", QRELS_LINES, "share no query ids: the run has '7', the judgements '1'"),
        ("1 Q0 doc-a 1 1 x", QRELS_LINES, "share no document ids"),
        ("", QRELS_LINES, "the run is empty"),
        (RUN_LINES, "", "there are no judgements"),
        (RUN_LINES + "\n1 Q0 a 3 0 x", QRELS_LINES, "line 6: query 1 lists the document a twice"),
        (RUN_LINES + "1 Q0 e 3 high x", QRELS_LINES, "line 5: expected 'query Q0"),
        (RUN_LINES + "1 Q0 e 3 nan x", QRELS_LINES, "line 5: the score is not a number"),
        (QRELS_LINES, QRELS_LINES, "line 1: expected 'query Q0"),
        (RUN_LINES, RUN_LINES, "line 1: expected 'query 0"),
        (RUN_LINES, QRELS_LINES + "4 0 17", "line 5: expected 'query 0"),
        (RUN_LINES, QRELS_LINES + "4 0 e 0.5", "line 5: the grade is '0.5'"),
        (RUN_LINES, QRELS_LINES + "1 0 a 2", "line 5: query 1 gives the document a two different"),
    ],
)
def test_bad_files_are_refused(tmp_path, run, qrels, message):
    with pytest.raises(InputError, match=message):
        evaluate(written(tmp_path / "run", run), written(tmp_path / "qrels", qrels))


@pytest.mark.parametrize(
    "run, message",
    [
        ([{"query_id": "1", "text": "a", "score": 1}], "no column is named doc_id"),
        ([{"query_id": "1", "doc_id": "a", "score": None}], "have no score"),
        ([{"query_id": "1", "doc_id": "a", "score": "high"}], "score cannot be used"),
        ({"1": ["a", "b"]}, "a run as a dict is"),
        (7, "the run cannot be read"),
    ],
)
def test_bad_objects_are_refused(run, message):
    with pytest.raises(InputError, match=message):
        evaluate(run, QRELS)


@pytest.mark.parametrize(
    "measure", ["nDGC@10", "P", "P@0", "P(rel=0)@5", "AP(", ",", "P@1.5", "RBP"]
)
def test_bad_measures_are_refused(measure):
    with pytest.raises(InputError):
        evaluate(RUN, QRELS, measure)


def test_the_command(tmp_path):
    files = written(tmp_path / "run", RUN_LINES), written(tmp_path / "qrels", QRELS_LINES)
    assert json.loads(shardrank("evaluate", *files, "--measures=RR", "--json").stdout) == EXPECTED
    text = shardrank("evaluate", *files, "--measures=RR", "--per-query").stdout
    assert re.search(r"^3 +0.0000", text, re.M)
    assert "3 judged queries; 1 of them missing" in text
