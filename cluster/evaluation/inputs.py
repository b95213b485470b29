"""Which index and which queries does a study run on?"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...coordinator.commits.manifest import Commit
from ...shard.errors import InputError
from ..api.index import Index
from ..api.options import RuntimeOptions
from ..api.progress import Reporter
from ..formats.objects import as_paths
from ..formats.options import QueryOptions
from ..formats.queries import read_queries
from .judgements import Qrels, read_qrels

_OFTEN = 0.2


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
    return Reporter(options.quiet or index._connection.reporter.quiet)


def query_texts(queries: Any, options: QueryOptions) -> dict[str, str]:
    """A string is a path."""
    texts = {}
    for block in read_queries(Path(queries) if isinstance(queries, str) else queries, options):
        texts.update(zip(block.ids.to_list(), block.texts.to_list(), strict=True))
    if not texts:
        raise InputError("there are no queries")
    return texts


def only_judged(
    texts: Mapping[str, str], qrels: Any, reporter: Reporter
) -> tuple[dict[str, str], Qrels]:
    """The queries that have judgements, and those judgements in the same order."""
    judged = read_qrels(qrels)
    kept = {query: text for query, text in texts.items() if query in judged}
    if not kept:
        raise InputError(
            f"the queries and the judgements share no ids: the queries have {next(iter(texts))!r}, "
            f"the judgements {next(iter(judged))!r}"
        )
    if len(kept) < len(texts):
        reporter.say(f"Using the {len(kept):,} of {len(texts):,} queries that have judgements.")
    if len(kept) < len(judged):
        reporter.say(f"Leaving out {len(judged) - len(kept):,} judged id(s) that no query has.")
    return kept, {query: judged[query] for query in kept}


def point_out_self_hits(count: int, queries: int, reporter: Reporter) -> None:
    if count >= max(1, _OFTEN * queries):
        reporter.say(
            f"The top hit has its query's id for {count:,} of {queries:,} queries. "
            "If the queries are in the corpus, give --exclude-self."
        )


def provenance(index: Index, commit: Commit, queries: Any, qrels: Any) -> dict[str, Any]:
    return {
        "version": version("shardrank"),
        "index": index._connection.storage.root,
        "commit": commit.number,
        "commit_id": commit.id,
        "analyzer": commit.settings.analyzer,
        "documents": sum(commit.shard_sizes),
        "queries": as_paths(queries),
        "qrels": os.fspath(qrels) if isinstance(qrels, str | os.PathLike) else None,
    }
