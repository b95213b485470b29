"""What happens in a study of skew, from the options to the tables?"""

import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...coordinator.commits.manifest import Commit
from ...shard.errors import InputError
from ...shard.query.nodes import holds_objects
from ...shard.scoring.options import Scoring, check_whole
from ...shard.stored import searchable_text
from ..api.index import Index, connection_of
from ..api.keywords import split_options
from ..api.options import RuntimeOptions
from ..evaluation import inputs
from ..formats.options import QueryOptions
from . import results
from .causes import MAPPED_QUERIES, Rows, find_causes
from .corpus import Corpus
from .lab import Setup
from .options import MAX_SKEW_K, SkewOptions, SkewScoring
from .placements import Placements
from .prepass import measure_prepass
from .results import SkewStudy, Trial
from .sweep import Workload, sweep
from .verdict import verdict

_TEXT_SHOWN = 120


def skew(
    index: Index | str | os.PathLike[str],
    queries: Any,
    qrels: Any = None,
    *,
    k: int = 10,
    output: str | os.PathLike[str] | None = None,
    **options: Any,
) -> SkewStudy:
    """Compare rankings under shard-local statistics with the global one, on virtual layouts.

    `output` is a folder for the tables and the report. Other keywords are the command's options.
    """
    chosen, scoring_options, query_options, runtime = split_options(
        options, SkewOptions, SkewScoring, QueryOptions, RuntimeOptions
    )
    k, scoring = check_whole("k", k, 1, MAX_SKEW_K), Scoring(**vars(scoring_options))
    if chosen.runs and output is None:
        raise InputError("--runs writes files; give -o with a folder for them")
    with inputs.index_of(index, runtime) as opened:
        connection, reporter = connection_of(opened), inputs.reporter_of(opened, runtime)
        asked, judged = inputs.all_queries(queries, query_options), None
        if holds_objects(asked.texts.data):
            raise InputError("the skew lab takes queries as plain text only")
        if qrels is not None:
            asked, judged = inputs.only_judged(asked, qrels, reporter)
        folder = None
        if output is not None:
            from .folder import Folder

            folder = Folder(Path(output).expanduser())
        with connection.searcher() as searcher:
            if searcher.commit.settings.vectors or scoring.model == "impact":
                raise InputError("the skew lab studies BM25 on text, not learned weights")
            if not reporter.quiet:
                connection.announce()
            corpus = Corpus(connection.storage, searcher.commit, connection.budget(None))
            workload = Workload(corpus, asked, judged, chosen.exclude_self)
            placements = Placements(corpus, chosen)
            depth = min(max(k, chosen.depth) if judged or chosen.runs else k, corpus.size)
            setup = Setup(corpus.source, searcher.commit.settings, scoring, k, depth)

            started = time.perf_counter()
            placements.find_topics(reporter)
            clustering_seconds = time.perf_counter() - started
            save_run = (
                partial(folder.add_run, corpus, workload.ids) if folder and chosen.runs else None
            )
            baseline, trials = sweep(setup, corpus, placements, workload, reporter, save_run)
            own_hits = (baseline["top"] == workload.own_numbers) & (baseline["hits"] > 0)
            reporter.point_out_self_hits(int(own_hits.sum()), asked.size)

            summary = [results.summary_row(trial, baseline, k) for trial in trials]
            explained = _most_telling(summary)
            worst, idf_errors = _explain(
                setup, corpus, placements, workload, trials[explained], chosen.worst
            )
            _add_texts(worst, opened, searcher.commit)
            prepass = measure_prepass(searcher, workload.texts, k, scoring)

        overview = results.overview_rows(trials, baseline, k)
        query_ids = asked.ids.to_arrow().cast(pa.string())
        study = SkewStudy(
            verdict=verdict(overview),
            overview=pa.Table.from_pylist(overview),
            summary=pa.Table.from_pylist(summary),
            per_query=pa.concat_tables(
                results.per_query_table(t, baseline, query_ids) for t in trials
            ),
            per_shard=pa.concat_tables(map(results.per_shard_table, trials)),
            explained=summary[explained],
            worst=pa.Table.from_pylist(worst),
            idf_errors=pa.Table.from_pylist(idf_errors),
            prepass=prepass | {"runtime": connection.options.runtime or "ray"},
            settings={
                **inputs.provenance(opened, searcher.commit, queries, qrels),
                "query_count": asked.size,
                "clustering_seconds": clustering_seconds,
                "options": {
                    "k": k,
                    **vars(chosen),
                    "shards": chosen.shard_counts or None,
                    "route": list(dict.fromkeys(row["route"] for row in summary)),
                    "stats": list(map(str, chosen.modes)),
                    **{name: getattr(scoring, name) for name in vars(scoring_options)},
                    **vars(query_options),
                },
            },
        )
    if folder:
        folder.finish(study)
    return study


def _most_telling(summary: Sequence[dict[str, Any]]) -> int:
    """The worst trial, of those with local statistics and on the actual layout if there are any."""
    keys = [(row["stats"] != "local", row["route"] != "actual", row["rbo"]) for row in summary]
    return keys.index(min(keys))


def _explain(
    setup: Setup,
    corpus: Corpus,
    placements: Placements,
    workload: Workload,
    trial: Trial,
    count: int,
) -> tuple[Rows, Rows]:
    rbo = trial.values["rbo"]
    queries = np.argsort(rbo, kind="stable")[: max(count, MAPPED_QUERIES)]  # NaN sorts last.
    count = min(count, int((rbo < 1).sum()))
    owners = placements.assign(trial.layout)
    task = partial(find_causes, setup, workload.chunk(queries), trial.layout, owners, count)
    ((hits, idf_errors),) = corpus.budget.run([task])
    for hit in hits:
        query = int(queries[hit["query_id"]])
        hit["query_id"] = workload.ids.bytes_at(query).decode()
        hit["doc_id"] = corpus.ids.bytes_at(hit["doc_id"]).decode()
        hit["query"], hit["rbo"] = workload.texts.bytes_at(query).decode(), float(rbo[query])
    return hits, idf_errors


def _add_texts(hits: Rows, index: Index, commit: Commit) -> None:
    """The start of each document, if the index stores it."""
    ids = [hit["doc_id"] for hit in hits]
    stored = index.get(ids) if ids and commit.settings.store != [] else [None] * len(ids)
    for hit, fields in zip(hits, stored, strict=True):
        text = searchable_text(fields, commit.text_fields) if fields else ""
        hit["text"] = text if len(text) <= _TEXT_SHOWN else f"{text[:_TEXT_SHOWN]}…"
