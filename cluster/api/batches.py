"""How does a stream of queries become a stream of results, in order and in flat memory?"""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sized
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...coordinator.commits.manifest import Commit
from ...coordinator.preparation import Preparer
from ...coordinator.ranking import Ranking
from ...coordinator.runtime import Result, Threads, run_in_order
from ...coordinator.searcher import Searcher
from ...coordinator.selection import Selection, select
from ...coordinator.stored import parse_record
from ...shard.errors import InputError
from ...shard.scoring.options import Scoring
from ..formats.objects import as_paths
from ..formats.options import QueryOptions
from ..formats.queries import QueryBlock, read_queries
from .connection import Connection
from .options import checked_k
from .restrictions import Restrictions
from .results import grouping_field, result_table, shown_fields, warn_if_partial
from .search_options import BatchOptions, ResultOptions, split_scoring

_FEWEST_QUERIES_A_CHUNK = 16
_BYTES_WORTH_A_CHUNK = 1 << 14

# Makes something of a chunk's ranking, on whichever coordinator ranked it.
Finish = Callable[[Searcher, QueryBlock, Ranking], Result]


class _Answer(NamedTuple):
    value: Any
    self_hits: int
    missing: set[int]


@dataclass(frozen=True)
class _Work:
    k: int
    scoring: Scoring
    finish: Finish[Any]

    def here(self, searcher: Searcher, chunk: QueryBlock, selection: Selection) -> _Answer:
        ranking = select(searcher, chunk.texts, self.k, self.scoring, selection)
        answered = np.flatnonzero(ranking.hits.counts[:64])  # A sample is enough for a hint.
        best, asked = (
            ranking.hits.ids.take(ranking.hits.offsets[answered]),
            chunk.ids.take(answered),
        )
        alike = (
            sum(map(bytes.__eq__, best.to_bytes(), asked.to_bytes()))
            * chunk.size
            // min(chunk.size, 64)
        )
        return _Answer(self.finish(searcher, chunk, ranking), alike, searcher.missing)

    def elsewhere(
        self, connection: Connection, commit: Commit, allow_partial: bool, *arguments: Any
    ) -> _Answer:
        searcher = Searcher(connection.runtime, commit)
        searcher.allow_partial = allow_partial
        return self.here(searcher, *arguments)


def make_table(
    shown: list[str], searcher: Searcher, chunk: QueryBlock, ranking: Ranking
) -> pa.Table:
    table = result_table(chunk.ids, ranking.hits)
    if shown:
        records = [
            parse_record(record) for record in searcher.fetch(ranking.hits.ids, ranking.shards)
        ]
        for name in shown:
            cells = [_cell(record.get(name)) for record in records]
            column = f"doc_{name}" if name in table.column_names else name
            table = table.append_column(column, pa.array(cells, pa.large_string()))
    return table


def _cell(value: Any) -> str | None:
    """Text, since a field may be a number in one document and a string in the next."""
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


class BatchJob:
    def __init__(
        self, connection: Connection, queries: Any, k: int, options: Mapping[str, Any]
    ) -> None:
        self.connection, self.queries, self.k = connection, queries, checked_k(k)
        self.scoring, self.query_options, self.wanted, self.options = split_scoring(
            options, QueryOptions, ResultOptions, BatchOptions
        )
        self.restrictions = Restrictions(self.options)
        self.blocks = read_queries(queries, self.query_options)
        self.total = len(queries) if isinstance(queries, Sized) and not as_paths(queries) else None
        if self.options.coordinators > 1 and (
            connection.options.runtime == "threads" or self.wanted.profile
        ):
            raise InputError("several coordinators need the ray runtime, and cannot be profiled")

    @contextmanager
    def searcher(self) -> Iterator[Searcher]:
        with self.connection.snapshots.newest() as commit:  # Before Ray is started for nothing.
            Preparer(commit, self.scoring)
            grouping_field(self.wanted.group_by, commit.settings)
            self.shown = shown_fields(self.wanted.show or [], commit.settings) or []
        with self.connection.searcher() as searcher:
            searcher.allow_partial = self.wanted.allow_partial
            yield searcher
            warn_if_partial(searcher)

    def tables(self) -> Iterator[pa.Table]:
        """At least one. Each one's metadata tells of the search up to there."""
        with self.searcher() as searcher:
            table = None
            for _, table in self.results(searcher, partial(make_table, self.shown)):
                yield table.replace_schema_metadata(self.notes(searcher, json.dumps))
            if table is None:
                yield self.empty_table(searcher)

    def empty_table(self, searcher: Searcher) -> pa.Table:
        return make_table(self.shown, searcher, QueryBlock.empty(), Ranking.empty())

    def notes(
        self, searcher: Searcher, encode: Callable[[Any], Any] = lambda value: value
    ) -> dict[str, Any]:
        notes = {"missing_shards": encode(sorted(searcher.missing))} if searcher.missing else {}
        return notes | (
            {"profile": encode(searcher.profile.summary())} if self.wanted.profile else {}
        )

    def results(
        self, searcher: Searcher, finish: Finish[Result]
    ) -> Generator[tuple[int, Result], None, None]:
        """The size and result of each chunk. Shards score one while another is analysed or merged."""
        runtime, work, sizes = (
            self.connection.runtime,
            _Work(self.k, self.scoring, finish),
            deque[int](),
        )
        at_once, answer = (
            runtime.chunks_at_once(len(searcher.commit.shards)),
            partial(work.here, searcher),
        )
        group_by = grouping_field(self.wanted.group_by, searcher.commit.settings)
        workers = threads = Threads(at_once)
        # On Ray, all but one of the chunks in flight are being scored.
        side_by_side = at_once - (self.connection.options.runtime != "threads")
        # Shards that outnumber the cores keep them busy without that.
        overlapping = at_once if len(searcher.commit.shards) <= runtime.capacity().cores else 1
        if self.options.coordinators > 1:
            at_once = overlapping = self.options.coordinators
            workers = runtime
            answer = partial(
                work.elsewhere, self.connection, searcher.commit, searcher.allow_partial
            )

        def tasks() -> Iterator[Callable[[], _Answer]]:
            depth = self.k * (4 if self.shown or group_by else 1)
            for chunk in _cut(self.blocks, searcher.chunk_size(depth), side_by_side, overlapping):
                sizes.append(chunk.size)
                yield partial(
                    answer, chunk, self.restrictions.of(chunk.ids)._replace(group_by=group_by)
                )

        done = self_hits = 0
        with (
            closing(threads),
            closing(run_in_order(workers, tasks(), at_once)) as answers,
            self.connection.reporter.progress("Searching", self.total) as advance,
        ):
            for value, alike, missing in answers:
                searcher.missing |= missing
                advance(size := sizes.popleft())
                done, self_hits = done + size, self_hits + alike
                yield size, value
        self.connection.reporter.point_out_self_hits(self_hits, done)


def _cut(
    blocks: Iterable[QueryBlock], most: int, fewest_chunks: int, overlapping: int
) -> Iterator[QueryBlock]:
    """Each chunk costs two rounds of calls, so overlapping them pays only when there is much text."""
    for block in blocks:
        count = max(
            -(-block.size // most),
            min(fewest_chunks, block.size // _FEWEST_QUERIES_A_CHUNK),
            min(overlapping, block.size, len(block.texts.data) // _BYTES_WORTH_A_CHUNK),
        )
        for chunk in range(count):
            yield block.between(block.size * chunk // count, block.size * (chunk + 1) // count)
