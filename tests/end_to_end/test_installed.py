"""shardrank works when it is installed away from its source."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest

from support import DATA, ROOT, needs_data

pytestmark = [pytest.mark.slow, needs_data]


@pytest.mark.parametrize(("source", "shards"), [("wheel", 16), ("git", 4)])
def test_the_first_three_commands_beside_a_users_own_cluster_module(source, shards, tmp_path):
    def call(*command):
        variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": "."}
        done = subprocess.run(
            list(map(str, command)), cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    call(sys.executable, "-m", "venv", "env")
    programs, package = tmp_path / "env/bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(programs / "pip", "wheel", "--no-deps", package)
        (package,) = tmp_path.glob("*.whl")
    call(programs / "pip", "install", "--no-deps", package)
    # The libraries are borrowed. Editable installs are not, since their .pth files are not read.
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    libraries = sysconfig.get_path("purelib", "venv", {"base": str(tmp_path / "env")})
    (tmp_path / libraries / "borrowed.pth").write_text("\n".join(borrowed))
    for name in "cluster", "shard", "coordinator":
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")

    scifact, command = DATA / "scifact", programs / "shardrank"
    built = call(command, "index", "papers", scifact / "corpus.jsonl", "--shards", shards)
    searched = call(command, "run", "papers", scifact / "queries.jsonl", "-o", "run.trec")
    assert "Compiling" in built.stderr and "Compiling" not in searched.stderr
    result = call(command, "evaluate", "run.trec", scifact / "qrels/test.tsv", "--json")
    assert json.loads(result.stdout)["nDCG@10"] == pytest.approx(0.6851, abs=0.002)
