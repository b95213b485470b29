"""How does a stream of queries become a stream of results, in order and in flat memory?"""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sized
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
from ...coordinator.searcher import FETCHED_HIT, Searcher
from ...coordinator.selection import Selection, select
from ...shard.errors import InputError
from ...shard.scoring.options import Scoring
from ...shard.stored import parse_record
from ..formats.objects import as_paths
from ..formats.options import QueryOptions
from ..formats.queries import QueryBlock, read_queries
from .connection import Connection
from .options import checked_k
from .restrictions import Restrictions
from .results import grouping_field, result_table, shown_fields, warn_if_partial
from .search_options import BatchOptions, ResultOptions, split_scoring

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
        value = self.finish(searcher, chunk, ranking)
        return _Answer(value, _estimate_self_hits(chunk, ranking), searcher.missing)

    def elsewhere(
        self, connection: Connection, commit: Commit, allow_partial: bool, *arguments: Any
    ) -> _Answer:
        return self.here(Searcher(connection.runtime, commit, allow_partial), *arguments)


def _estimate_self_hits(chunk: QueryBlock, ranking: Ranking) -> int:
    """For how many queries the top hit has the query's own id. A sample is enough for a hint."""
    hits, sampled = ranking.hits, min(chunk.size, 64)
    answered = np.flatnonzero(hits.counts[:sampled])
    best, asked = hits.ids.take(hits.offsets[answered]), chunk.ids.take(answered)
    return sum(map(bytes.__eq__, best.to_bytes(), asked.to_bytes())) * chunk.size // sampled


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
        with self.connection.searcher(self.wanted.allow_partial, self.wanted.profile) as searcher:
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
        self, searcher: Searcher, finish: Finish[Result], hit_weight: int = 1
    ) -> Generator[tuple[int, Result], None, None]:
        """The size and result of each chunk. Shards score one while another is analysed or merged."""
        runtime, work = self.connection.runtime, _Work(self.k, self.scoring, finish)
        pace, answer = runtime.pace(len(searcher.commit.shards)), partial(work.here, searcher)
        workers = threads = Threads(pace.at_once)
        if (coordinators := self.options.coordinators) > 1:
            workers, pace = runtime, pace._replace(at_once=coordinators, overlapping=coordinators)
            answer = partial(
                work.elsewhere, self.connection, searcher.commit, searcher.allow_partial
            )
        group_by = grouping_field(self.wanted.group_by, searcher.commit.settings)
        most = searcher.chunk_size(self.k, FETCHED_HIT if self.shown or group_by else hit_weight)
        sizes = deque[int]()

        def tasks() -> Iterator[Callable[[], _Answer]]:
            for block in self.blocks:
                for chunk in block.cut(pace.chunks(block.size, len(block.texts.data), most)):
                    sizes.append(chunk.size)
                    selection = self.restrictions.of(chunk.ids)._replace(group_by=group_by)
                    yield partial(answer, chunk, selection)

        done = self_hits = 0
        with (
            closing(threads),
            closing(run_in_order(workers, tasks(), pace.at_once)) as answers,
            self.connection.reporter.progress("Searching", self.total) as advance,
        ):
            for value, alike, missing in answers:
                searcher.missing |= missing
                advance(size := sizes.popleft())
                done, self_hits = done + size, self_hits + alike
                yield size, value
        self.connection.reporter.point_out_self_hits(self_hits, done)
