"""How is a batch's output written, so that an unfinished one never looks finished?"""

import dataclasses
import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from ..formats.objects import as_paths
from ..formats.queries import QueryBlock
from ..formats.runs import LINE_ENCODERS, run_format
from .batches import BatchJob
from .results import RESULT_SCHEMA


def write_run(job: BatchJob, output: Path) -> dict[str, Any]:
    format, partial = run_format(output), output.with_name(f"{output.name}.partial")
    encode, count = LINE_ENCODERS.get(format, lambda table: table), 0
    try:
        with partial.open("wb") as file, job.connection.searcher() as searcher:
            job.connection.announce()

            def work(chunk: QueryBlock) -> Any:
                return encode(job.answer(searcher, chunk))

            writer = pq.ParquetWriter(file, RESULT_SCHEMA) if format == "parquet" else file
            for chunk, part in job.in_chunks(searcher, job.blocks, work):
                writer.write(part)
                count += chunk.size
            if writer is not file:
                writer.close()
            file.flush()
            os.fsync(file.fileno())
        commit = searcher.commit
        settings = {
            "version": version("shardrank"),
            "index": job.connection.storage.root,
            "commit": commit.number,
            "commit_id": commit.id,
            "analyzer": commit.settings.analyzer,
            "shards": len(commit.shards),
            "route": str(commit.routing),
            "queries": as_paths(job.queries),
            "query_count": count,
            "k": job.k,
            **dataclasses.asdict(job.scoring),
            **dataclasses.asdict(job.query_options),
        }
        output.with_name(f"{output.name}.settings.json").write_text(json.dumps(settings, indent=2))
        partial.replace(output)
        return settings
    finally:
        partial.unlink(missing_ok=True)
