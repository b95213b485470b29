"""The manual's examples run, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from shardrank.cluster import serve
from support import DATA, ROOT, folder_of, needs_data
from support.service import DOCUMENTS

TOPICS = "indexing", "scoring", "queries", "bulk", "evaluation", "skew"
WALKTHROUGHS = (ROOT / "docs/walkthroughs.md").read_text().split("\n## ")[1:]
EXAMPLES = {
    "README": (ROOT / "README.md").read_text(),
    # The studies' commands take minutes, and one of them downloads its corpus.
    **{name: (ROOT / f"docs/{name}.md").read_text().split("\n## A study")[0] for name in TOPICS},
    **{section.splitlines()[0]: section for section in WALKTHROUGHS},
}


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_run_in_order(name, tmp_path):
    (tmp_path / "scifact").symlink_to(DATA / "scifact")
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    blocks = re.findall(r"```(sh|python)\n(.*?)```", EXAMPLES[name], re.S)
    assert blocks
    for language, code in blocks:
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_http_examples(build, monkeypatch):
    monkeypatch.delenv("SHARDRANK_API_TOKEN", raising=False)
    page = (ROOT / "docs/http.md").read_text().replace("\\\n", "")
    commands = re.findall(r"(?m)^curl (.*)", page)
    assert commands
    with serve(build(DOCUMENTS), port=0, writable=True, wait=False) as service:
        for command in commands:
            ours = command.replace("http://127.0.0.1:8000", service.url)
            assert service.url in ours
            done = subprocess.run(f"curl -sf --noproxy '*' {ours}", shell=True, capture_output=True)
            assert done.returncode == 0 and json.loads(done.stdout), command


def test_the_langchain_retriever(build):
    script, index = (
        ROOT / "docs/examples/langchain_retriever.py",
        build({"a": "tidal power", "b": "wind"}),
    )
    done = subprocess.run(
        [sys.executable, script, folder_of(index), "tidal"], capture_output=True, text=True
    )
    assert done.stdout == "a tidal power\n", done.stderr


def test_links_lead_to_files_and_headings():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [
                    re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings
                ]
