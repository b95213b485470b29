"""How does a stream of queries become a stream of results, in order and in flat memory?"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sized
from contextlib import closing
from functools import partial
from typing import Any

import pyarrow as pa

from ...coordinator.runtime import Result, Threads, run_in_order
from ...coordinator.searcher import Searcher
from ...shard.scoring.options import Scoring
from ..formats.objects import as_paths
from ..formats.options import QueryOptions
from ..formats.queries import QueryBlock, read_queries
from .connection import Connection
from .options import checked_k, split_options
from .results import result_table

_FEWEST_QUERIES_A_CHUNK = 16


class BatchJob:
    def __init__(
        self, connection: Connection, queries: Any, k: int, options: Mapping[str, Any]
    ) -> None:
        self.connection, self.queries, self.k = connection, queries, checked_k(k)
        self.scoring, self.query_options = split_options(options, Scoring, QueryOptions)
        self.blocks = read_queries(queries, self.query_options)
        self._total = len(queries) if isinstance(queries, Sized) and not as_paths(queries) else None

    def tables(self) -> Iterator[pa.Table]:
        with self.connection.searcher() as searcher:
            for _, table in self.in_chunks(searcher, self.blocks, partial(self.answer, searcher)):
                yield table

    def answer(self, searcher: Searcher, chunk: QueryBlock) -> pa.Table:
        return result_table(chunk.ids, searcher.rank(chunk.texts, self.k, self.scoring).hits)

    def in_chunks(
        self, searcher: Searcher, blocks: Iterable[QueryBlock], work: Callable[[QueryBlock], Result]
    ) -> Generator[tuple[QueryBlock, Result], None, None]:
        """Several chunks are in flight: shards score one while another is analysed or merged."""
        at_once = self.connection.runtime.chunks_at_once(len(searcher.commit.shards))
        chunks = _cut(blocks, searcher.chunk_size(self.k), at_once)
        tasks = (partial(lambda chunk: (chunk, work(chunk)), chunk) for chunk in chunks)
        with (
            closing(Threads(at_once)) as threads,
            closing(run_in_order(threads, tasks, at_once)) as results,
            self.connection.reporter.progress("Searching", self._total) as advance,
        ):
            for chunk, result in results:
                advance(chunk.size)
                yield chunk, result


def _cut(blocks: Iterable[QueryBlock], most: int, at_once: int) -> Iterator[QueryBlock]:
    for block in blocks:
        count = max(-(-block.size // most), min(at_once, block.size // _FEWEST_QUERIES_A_CHUNK))
        for chunk in range(count):
            yield block.between(block.size * chunk // count, block.size * (chunk + 1) // count)
