"""Which index and which queries does a study run on?"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ...coordinator.commits.manifest import Commit
from ...shard.errors import InputError
from ...shard.kernels.strings import Strings
from ..api.index import Index, connection_of
from ..api.options import RuntimeOptions
from ..api.progress import Reporter
from ..formats.objects import as_paths
from ..formats.options import QueryOptions
from ..formats.queries import QueryBlock, read_queries
from .judgements import Qrels, read_qrels


@contextmanager
def index_of(index: Any, options: RuntimeOptions) -> Iterator[Index]:
    """An Index stays open afterwards. A path is opened, and closed again."""
    if isinstance(index, Index):
        if options.runtime or options.address or options.replicas > 1:
            raise InputError("an open Index keeps its runtime; choose that in Index.open")
        yield index
    elif isinstance(index, str | os.PathLike):
        with Index.open(index, **vars(options)) as opened:
            yield opened
    else:
        raise InputError(f"index is a {type(index).__name__}; pass an Index or its path")


def reporter_of(index: Index, options: RuntimeOptions) -> Reporter:
    return Reporter(options.quiet or connection_of(index).reporter.quiet)


def all_queries(queries: Any, options: QueryOptions) -> QueryBlock:
    """A string is a path."""
    blocks = list(read_queries(Path(queries) if isinstance(queries, str) else queries, options))
    if not any(block.size for block in blocks):
        raise InputError("there are no queries")
    return QueryBlock(*map(Strings.concat, zip(*blocks, strict=True)))


def only_judged(queries: QueryBlock, qrels: Any, reporter: Reporter) -> tuple[QueryBlock, Qrels]:
    """The queries that have judgements, and those judgements in the same order."""
    judged, ids = read_qrels(qrels), queries.ids.to_list()
    kept = [place for place, query in enumerate(ids) if query in judged]
    if not kept:
        raise InputError(
            f"the queries and the judgements share no ids: the queries have {ids[0]!r}, "
            f"the judgements {next(iter(judged))!r}"
        )
    if len(kept) < len(ids):
        reporter.say(f"Using the {len(kept):,} of {len(ids):,} queries that have judgements.")
    if len(kept) < len(judged):
        reporter.say(f"Leaving out {len(judged) - len(kept):,} judged id(s) that no query has.")
    return queries.take(np.array(kept)), {ids[place]: judged[ids[place]] for place in kept}


def provenance(index: Index, commit: Commit, queries: Any, qrels: Any) -> dict[str, Any]:
    return {
        "version": version("shardrank"),
        "index": connection_of(index).storage.root,
        "commit": commit.number,
        "commit_id": commit.id,
        "analyzer": commit.settings.analyzer,
        "documents": sum(commit.shard_sizes),
        "queries": as_paths(queries),
        "qrels": os.fspath(qrels) if isinstance(qrels, str | os.PathLike) else None,
    }
