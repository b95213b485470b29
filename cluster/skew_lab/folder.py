"""Which files does a study leave?"""

import json
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from ...shard.errors import InputError
from ...shard.kernels.arrays import offsets_of
from ...shard.kernels.strings import Strings
from ...shard.search.hits import Hits
from ...shard.search.virtual import Ranked
from ..api.results import result_table
from ..formats.runs import trec_lines
from .charts import draw_charts
from .corpus import Corpus
from .report import report_page
from .results import SkewStudy, Trial


class Folder:
    """Replaces files of the same names, and touches no others."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give a folder for the study")
        path.mkdir(parents=True, exist_ok=True)
        self._path, self._runs = path, []

    def add_run(
        self, corpus: Corpus, query_ids: Strings, trial: Trial | None, ranked: Ranked
    ) -> None:
        name = "global"
        if trial:
            name = "{route}_{shards}_{stats}_seed{seed}".format(**trial.key)
            name = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[-150:]
        name = f"runs/{name}.trec"
        if name in self._runs:  # Routes can differ only in what a file's name cannot hold.
            name = name.replace("runs/", f"runs/{len(self._runs)}_")
        filled = np.arange(ranked.scores.shape[1]) < ranked.counts[:, None]
        ids = corpus.ids.take(corpus.source.numbers[ranked.positions[filled]].astype(np.int64))
        hits = Hits(offsets_of(ranked.counts), ranked.scores[filled], ids)
        self._write(name, trec_lines(result_table(query_ids, hits)))
        self._runs.append(name)

    def finish(self, study: SkewStudy) -> None:
        summary, libraries = study.summary.to_pylist(), {}
        for row, name in zip(summary, self._runs[1:], strict=False):
            row["run"] = name
        for library in "numpy", "scipy", "scikit-learn":  # Seeded results depend on these.
            with suppress(PackageNotFoundError):
                libraries[library] = version(library)
        charts = draw_charts(study)
        settings = study.settings | {"libraries": libraries, "prepass": study.prepass}
        for name in "overview", "per_query", "per_shard", "worst":
            pq.write_table(getattr(study, name), self._path / f"{name}.parquet")
        for name, chart in charts.items():
            self._write(f"{name}.svg", chart)
        self._write("report.html", report_page(study, charts).encode(errors="replace"))
        for name, value in ("settings", settings), ("summary", summary):
            self._write(f"{name}.json", json.dumps(value, indent=2, default=int).encode())

    def _write(self, name: str, content: bytes) -> None:
        path, partial = self._path / name, self._path / f"{name}.partial"
        path.parent.mkdir(exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
