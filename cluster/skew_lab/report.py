"""How does a study become one page that needs no other file?"""

import base64
import dataclasses
import shlex
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..evaluation.options import as_flags
from ..extras import needs_extra
from ..formats.options import QueryOptions
from . import verdict
from .agreement import AGREEMENT, PERSISTENCE
from .causes import MAPPED_QUERIES
from .options import SkewOptions, SkewScoring
from .overview import overview_cells
from .results import SkewStudy
from .trials import EFFECTIVENESS

with needs_extra("skew"):
    import jinja2


def report_page(study: SkewStudy, charts: Mapping[str, bytes]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    overview = study.overview.to_pylist()
    worst = defaultdict(list)
    for hit in study.worst.to_pylist():
        worst[hit["query_id"]].append(hit)
    first = sum(
        study.summary["shards"].to_pylist()[: study.summary.to_pylist().index(study.explained)]
    )
    mapped = {cell["shard"] for cell in study.idf_errors.to_pylist()}
    shards = study.per_shard.slice(first, study.explained["shards"]).to_pylist()
    return template.render(
        study=study,
        settings=study.settings,
        options=study.settings["options"],
        name=Path(study.settings["index"]).name,
        first=overview[0],
        agreement=overview_cells(overview, [*AGREEMENT, "prepass"]),
        relevance=overview_cells(overview, EFFECTIVENESS),
        measures=[name for name in EFFECTIVENESS if name in overview[0]],
        charts={name: base64.b64encode(chart).decode() for name, chart in charts.items()},
        shards=[shard for shard in shards if shard["shard"] in mapped],
        worst=worst,
        cost=verdict.cost_text(study.prepass),
        rules=verdict,
        persistence=PERSISTENCE,
        mapped_queries=MAPPED_QUERIES,
        command=_command(study.settings),
    )


def _command(settings: Mapping[str, Any]) -> str:
    """With the options that are not defaults, and always the seed."""
    kinds = SkewOptions, SkewScoring, QueryOptions
    defaults = {field.name: field.default for kind in kinds for field in dataclasses.fields(kind)}
    options = dict(settings["options"])
    words = ["shardrank", "skew", settings["index"], *(settings["queries"] or ["QUERIES"])]
    words += ["-k", str(options.pop("k"))]
    chosen = {name: value for name, value in options.items() if value != defaults[name]}
    chosen = {"qrels": settings["qrels"], **chosen, "seed": options["seed"]}
    return shlex.join([*words, *as_flags(chosen), "-o", "study"])
