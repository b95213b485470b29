"""The command line, as a user sees it."""

import ast
import json
import subprocess
import sys

import pytest
from typer.main import get_command

from shardrank.cluster.cli.main import make_app
from support import ROOT, shardrank

CORPUS = [
    {
        "_id": "a",
        "title": "[bold]Tidal[/bold] \x1b[31mpower",
        "text": "pad " * 99 + "turbines in the tide",
    },
    {"_id": "b", "title": "Wind", "text": "wind power and turbines"},
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    (folder / "corpus.jsonl").write_text("\n".join(map(json.dumps, CORPUS)))
    done = shardrank(
        "index", "papers", "corpus.jsonl", "--shards", 2, "--runtime", "threads", cwd=folder
    )
    assert "Id: _id. Text: title, text." in done.stderr and not done.stdout
    return lambda *arguments, **options: shardrank(*arguments, cwd=folder, **options)


def test_search_shows_snippets_and_keeps_text_as_text(run):
    table = run("search", "papers", "tide", "--profile").stdout
    assert (
        "[bold]Tidal[/bold]" in table
        and "\x1b" not in table
        and "the tide" in table
        and "postings" in table
    )
    (hit,) = json.loads(run("search", "papers", "wind", "--json", "--show", "title").stdout)["hits"]
    assert hit.keys() == {"id", "score", "rank", "shard", "fields"} and hit["fields"] == {
        "title": "Wind"
    }
    assert (
        json.loads(run("explain", "papers", "wind", "b", "--json").stdout)["score"] == hit["score"]
    )
    assert "only stop words" in run("search", "papers", "of the").stderr


def test_inspection(run):
    assert "title: weight 3" in run("explain", "papers", "wind", "b", "--weights", "title=3").stdout
    statistics = json.loads(run("stats", "papers", "Turbines", "--json").stdout)
    assert (statistics["N"], statistics["df"], len(statistics["shards"])) == (2, {"turbin": 2}, 2)
    assert json.loads(run("get", "papers", "b").stdout) == {"id": "b", "fields": CORPUS[1]}
    assert json.loads(run("analyze", "papers", "the tides", "--json").stdout) == {
        "terms": ["tide"],
        "positions": [1],
    }


def test_changes(run):
    threads = "--runtime", "threads"
    run("index", "live", "corpus.jsonl", *threads)
    assert (
        "1 added, 1 replaced" in run("add", "live", "-", *threads, input="b\tsun\nc\tsun\n").stdout
    )
    assert "1 deleted" in run("delete", "live", "b", "absent").stdout
    run("reshard", "live", "--shards", 3, *threads)
    run("compact", "live", *threads)
    assert "2 documents" in run("check", "live").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search nowhere x", "there is no index at"),
        ("search papers x -k many", "-k"),
        ("search papers x --b 1.4", "b is 1.4"),
        ("search papers x --filter a:1 --filter=b:2", "--filter is given twice; join"),
        ("index other corpus.jsonl --fields title --fields text", "--fields is given twice"),
        ("get papers zz", "no document with the id 'zz'"),
        ("index papers corpus.jsonl", "--overwrite"),
        ("index other missing.jsonl", "there is no file missing.jsonl"),
        ("index corpus.jsonl papers", "is a file"),
        ("run papers corpus.jsonl -o run.xyz", ".trec, .jsonl or .parquet"),
        ("evaluate nothing nothing", "nothing"),
    ],
)
def test_a_mistake_takes_one_line(arguments, message, run):
    done = run(*arguments.split(), check=False)
    assert done.returncode and not done.stdout
    assert (
        done.stderr.startswith("error: ")
        and done.stderr.count("\n") == 1
        and message in done.stderr
    )


def test_every_command_has_an_example_and_help_loads_nothing_heavy():
    for name, command in get_command(make_app()).commands.items():
        assert f"shardrank {name}" in command.help
    probe = "import sys, shardrank.cluster.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "numba", "pyarrow", "ray"} & set(loaded.stdout.split())


def test_the_demo_shows_both_rankings():
    output = shardrank("demo", "--runtime", "threads").stdout
    assert (
        "global statistics" in output
        and "local statistics" in output
        and "logging.handlers" in output
    )


def test_imports_point_one_way_and_only_the_cluster_knows_ray():
    forbidden = {"shard": {"coordinator", "cluster", "ray"}, "coordinator": {"cluster", "ray"}}
    for package, names in forbidden.items():
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    modules = [
                        getattr(node, "module", None) or "",
                        *(alias.name for alias in node.names),
                    ]
                    assert not names & {part for name in modules for part in name.split(".")}, path
