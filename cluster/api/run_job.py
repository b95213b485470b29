"""How does a batch become a run file, with a record of how it was made?"""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...coordinator.ranking import Ranking
from ...coordinator.searcher import WRITTEN_HIT, Searcher
from ...shard.errors import InputError
from ..formats.objects import as_paths
from ..formats.output_file import OutputFile, beside, write_json
from ..formats.queries import QueryBlock, read_queries
from ..formats.runs import LINE_ENCODERS, check_trec_ids, run_format
from .batches import BatchJob, make_table


def write_run(job: BatchJob, output: Path, resume: bool) -> dict[str, Any]:
    format, settings_file = run_format(output), beside(output, "settings.json")
    if format == "trec" and job.wanted.show:
        raise InputError("a TREC run has no room for stored fields; write .jsonl or .parquet")
    digest = _survey(job, format)
    if resume and digest is None:
        raise InputError(
            "--resume needs queries that can be read twice: a file, not a pipe or an iterator"
        )

    with job.searcher() as searcher:
        job.connection.announce()
        identity = _identity(job, searcher, digest)
        if (
            resume
            and output.exists()
            and settings_file.exists()
            and not beside(output, "progress").exists()
        ):
            earlier = json.loads(settings_file.read_text())
            if identity.items() <= earlier.items() and "missing_shards" not in earlier:
                return earlier
        schema = job.empty_table(searcher).schema if format == "parquet" else None
        # A partial answer is not checkpointed: resuming would forget which part it lacks.
        with OutputFile(
            output, schema, identity if digest and not job.wanted.allow_partial else None, resume
        ) as file:
            job.blocks, job.total = (
                _after(job.blocks, file.done),
                job.total and job.total - file.done,
            )
            encode = partial(_encode, format, job.shown)
            for size, part in job.results(searcher, encode, WRITTEN_HIT):
                file.write(size, part)
            settings_file.unlink(missing_ok=True)  # It must never describe another output.
        commit = searcher.commit
        settings = (
            {
                "version": version("shardrank"),
                "index": job.connection.storage.root,
                "commit": commit.number,
                "commit_id": commit.id,
                "analyzer": commit.settings.analyzer,
                "shards": len(commit.shards),
                "route": str(commit.routing),
                "query_files": as_paths(job.queries),
                "query_count": file.done,
                **dataclasses.asdict(job.query_options),
            }
            | identity
            | job.notes(searcher)
        )
        write_json(settings_file, settings)
        return settings


def _encode(
    format: str, shown: list[str], searcher: Searcher, chunk: QueryBlock, ranking: Ranking
) -> Any:
    table = make_table(shown, searcher, chunk, ranking)
    return table if format == "parquet" else LINE_ENCODERS[format](table)


def _survey(job: BatchJob, format: str) -> str | None:
    """Read the queries through, if that can be done twice: a bad one should not end a long job."""
    paths = as_paths(job.queries)
    if job.total is None and (not paths or any(p == "-" or Path(p).is_fifo() for p in paths)):
        return None
    digest, job.total = hashlib.sha256(), 0
    for block in read_queries(job.queries, job.query_options):
        if format == "trec":
            check_trec_ids(block.ids, "query_id")
        for array in *block.ids, *block.texts:
            digest.update(array.data)
        job.total += block.size
    if paths and not job.total:
        raise InputError(f"there are no queries in {paths[0]}")
    return digest.hexdigest()


def _identity(job: BatchJob, searcher: Searcher, digest: str | None) -> dict[str, Any]:
    """All that decides the results. Merges do not, nor a reshard under global statistics."""
    commit = searcher.commit
    return {
        "documents": commit.content_id,
        "layout": repr(commit.routing) if job.scoring.stats == "local" else None,
        "queries": digest,
        "k": job.k,
        **dataclasses.asdict(job.scoring),
        "show": job.shown,
        "group_by": job.wanted.group_by,
        "exclude_self": job.options.exclude_self,
        "exclusions": job.restrictions.digest(),
    }


def _after(blocks: Iterable[QueryBlock], skipped: int) -> Iterator[QueryBlock]:
    for block in blocks:
        if skipped < block.size:
            yield block.between(max(skipped, 0), block.size)
        skipped -= block.size
