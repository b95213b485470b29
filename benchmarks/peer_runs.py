"""How is a peer engine made to index and to search, and what does it report?"""

import json
import math
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from common import HERE, KS

PEERS = ("lucene", "pisa", "tantivy", "bm25s")


class Run(NamedTuple):
    speed: float  # queries a second
    hits: float  # inf if the peer does not say


class Peer:
    """Runs in a process of its own for each step, so that only one engine is busy at a time."""

    def __init__(self, name: str, work: Path, corpus: Path) -> None:
        self.name, self.work, self.corpus = name, work, corpus
        self.folder = work / f"{corpus.stem}-{name}"
        self._timing = self.folder.with_suffix(".seconds")

    def index(self, reuse: bool) -> float:
        if not (reuse and self._timing.exists()):
            shutil.rmtree(self.folder, ignore_errors=True)
            (figure,) = self._run("index", [self.corpus], 0)
            self._timing.write_text(str(figure["index_s"]))
        return float(self._timing.read_text())

    def speeds(self, queries: Path, limit: int) -> dict[int, Run]:
        figures = self._run("search", [queries], limit)
        return {
            k: max(Run(f["qps"], f.get("hits", math.inf)) for f in figures if f["k"] == k)
            for k in KS
        }

    def _run(self, action: str, files: list[Path], limit: int) -> list[dict[str, float]]:
        command = [
            sys.executable,
            HERE / "peers.py",
            self.name,
            action,
            self.folder,
            *files,
            f"--limit={limit}",
        ]
        if self.name == "lucene":
            command = [*self._lucene(), str(limit), *(files if action == "search" else [])]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            sys.exit(f"{self.name} failed:\n{done.stderr[-2000:]}")
        return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]

    def _lucene(self) -> list[object]:
        """conda-forge's OpenSearch brings Lucene and a JVM that suits it."""
        home, tsv = self.work / "opensearch", self.work / f"{self.corpus.stem}.tsv"
        if not home.exists():
            subprocess.run(
                ["micromamba", "create", "-yqp", home, "-c", "conda-forge", "opensearch"],
                check=True,
            )
        if not self.folder.exists():
            with self.corpus.open("rb") as lines, tsv.open("w", encoding="utf-8") as out:
                for doc in map(json.loads, lines):
                    out.write(
                        f"{doc['_id']}\t{' '.join((doc['title'] + ' ' + doc['text']).split())}\n"
                    )
        java = [
            home / "lib/jvm/bin/java",
            "-XX:MaxRAMPercentage=60",
            "--add-modules",
            "jdk.incubator.vector",
        ]
        return [
            *java,
            "-cp",
            f"{home}/libexec/opensearch/lib/*",
            HERE / "LuceneBench.java",
            self.folder,
            tsv,
        ]
