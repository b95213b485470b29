"""What can a program do with an index?"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import pyarrow as pa

from ...coordinator.explain import Explanation, explain
from ...shard.errors import DamagedIndexError, InputError
from ...shard.kernels.strings import Strings
from ...shard.query.nodes import pack_query
from ...shard.stored import Fields, parse_record
from .connection import Connection
from .keywords import split_options
from .options import (
    AddOptions,
    BuildOptions,
    MemoryOptions,
    RuntimeOptions,
)
from .results import Change, Hits, Replica, id_list, one_id
from .search_options import split_scoring
from .single import search_many
from .statistics import IndexStatistics, index_statistics

if TYPE_CHECKING:
    from .writer import Writer

PathLike = str | os.PathLike[str]


class Index:
    """A sharded BM25 index. Make one with `build` or `open`; it is safe to share between threads.

    Every call sees the newest commit at the moment it starts. Keywords named `options` are those
    of the matching command, with underscores: see its --help.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @classmethod
    def build(cls, path: PathLike, documents: Any, **options: Any) -> Self:
        """Index files (a path, a glob or a list of Paths), texts, dicts or a table."""
        from .writes import build

        build_options, runtime_options = split_options(options, BuildOptions, RuntimeOptions)
        connection = Connection(path, runtime_options)
        try:
            build(connection, documents, build_options)
        except BaseException:
            connection.close()
            raise
        return cls(connection)

    @classmethod
    def open(cls, path: PathLike, **options: Any) -> Self:
        """Takes `runtime`, `address`, `replicas` and `quiet`. Ray starts on first use."""
        connection = Connection(path, *split_options(options, RuntimeOptions))
        with connection.snapshots.newest() as commit:
            commit.settings.checked_analyzer()
        return cls(connection)

    def close(self) -> None:
        """End this index's actors. The last index to close also stops a private Ray."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._connection.snapshots.newest() as commit:
            return sum(commit.shard_sizes)

    def __repr__(self) -> str:
        return f"Index({self._connection.storage.root!r})"

    def search(self, query: Any, k: int = 10, **options: Any) -> Hits:
        """The best k documents, with their stored fields, for a text or a query object."""
        return search_many(self._connection, [query], k, options)[0]

    def search_many(self, queries: Sequence[Any], k: int = 10, **options: Any) -> list[Hits]:
        """`search` for a few queries at once, which share their rounds of calls to the shards."""
        return search_many(self._connection, queries, k, options)

    def search_batch(self, queries: Any, k: int = 1000, **options: Any) -> pa.Table:
        """query_id, doc_id, rank and score, for a list, a dict, a Series, a table or a Path."""
        tables = list(self.search_stream(queries, k, **options))
        return pa.concat_tables(tables).replace_schema_metadata(tables[-1].schema.metadata)

    def search_stream(self, queries: Any, k: int = 1000, **options: Any) -> Iterator[pa.Table]:
        """As `search_batch`, in parts that each hold whole queries. Queries are read as needed."""
        from .batches import BatchJob

        return BatchJob(self._connection, queries, k, options).tables()

    def run(
        self, queries: Any, output: PathLike, k: int = 1000, resume: bool = False, **options: Any
    ) -> dict[str, Any]:
        """Write a .trec, .jsonl or .parquet file. Returns the settings that are saved beside it."""
        from .batches import BatchJob
        from .run_job import write_run

        queries = Path(queries) if isinstance(queries, str) else queries
        path = _output(output, queries, options)
        return write_run(BatchJob(self._connection, queries, k, options), path, resume)

    def score(self, pairs: Iterable[tuple[Any, str | int]], **options: Any) -> list[float]:
        """The score of each (query, document id), or 0 where the document does not match."""
        from .pair_scores import score_pairs

        return score_pairs(self._connection, pairs, options)

    def negatives(
        self, queries: Any, qrels: Any, output: PathLike | None = None, **options: Any
    ) -> pa.Table:
        """Training rows with hard negatives. The table's metadata has a `report` of what fell short.

        With an `output` (.jsonl or .parquet) the rows go there, and the table is empty.
        """
        from .negatives import Mining

        queries = Path(queries) if isinstance(queries, str) else queries
        mining = Mining(self._connection, queries, qrels, options)
        if output:
            mining.write(_output(output, queries, options, qrels))
        table = mining.schema.empty_table() if output else pa.concat_tables(mining.tables())
        return table.replace_schema_metadata({"report": json.dumps(mining.report)})

    def explain(self, query: Any, doc_id: str | int, **options: Any) -> Explanation:
        (scoring,) = split_scoring(options)
        with self._connection.searcher() as searcher:
            return explain(searcher, Strings.of([pack_query(query)]), one_id(doc_id), scoring)

    def analyze(self, text: str) -> list[str]:
        """The terms that this index's analyzer finds in a text."""
        with self._connection.snapshots.newest() as commit:
            return commit.settings.get_analyzer().terms(text)

    def stats(self, terms: str | Iterable[str] = ()) -> IndexStatistics:
        """N, avgdl and the df of the terms, which are analysed first: global, and for each shard."""
        with self._connection.searcher() as searcher:
            return index_statistics(searcher, terms if isinstance(terms, str) else " ".join(terms))

    def status(self) -> list[Replica]:
        """Each copy of each shard: where it runs, and whether it answers."""
        with self._connection.snapshots.newest() as commit:
            sizes, found = commit.shard_sizes, self._connection.runtime.status(len(commit.shards))
        return [Replica(*status, commit.number, sizes[status.shard]) for status in found]

    @overload
    def get(self, ids: str | int) -> Fields | None: ...  # pyright: ignore[reportOverlappingOverload]
    @overload
    def get(self, ids: Iterable[str | int]) -> list[Fields | None]: ...
    def get(self, ids: Any) -> Any:
        """A document's stored fields, or None if it is not there. For several ids, a list."""
        with self._connection.searcher() as searcher:
            if searcher.commit.settings.store == []:
                raise InputError(
                    "this index stores no fields; build it without --lean or --store none"
                )
            records = searcher.fetch(Strings.of(id_list(ids)))
        found = [None if record is None else parse_record(record) for record in records]
        return found if isinstance(ids, Iterable) and not isinstance(ids, str) else found[0]

    def add(self, documents: Any, **options: Any) -> Change:
        """Insert documents, or replace those with the same ids, in one commit."""
        from .writer import add

        return add(self._connection, documents, *split_options(options, AddOptions))

    def delete(self, ids: str | int | Iterable[str | int] | Path) -> Change:
        """Delete by id, or by a Path to a file with an id on each line. Absent ids are no error."""
        with self.writer() as writer:
            writer.delete(ids)
        assert writer.change
        return writer.change

    def writer(self, **options: Any) -> "AbstractContextManager[Writer]":
        """Group `add` and `delete` calls into one commit, made when the block ends without error."""
        from .writer import open_writer

        return open_writer(self._connection, *split_options(options, AddOptions))

    def compact(self, memory: str | int | None = None) -> None:
        """Merge each shard into as few segments as the memory allows, dropping what is deleted."""
        from .writes import compact

        compact(self._connection, MemoryOptions(memory).memory_bytes)

    def reshard(
        self, shards: int, route: str | None = None, memory: str | int | None = None
    ) -> None:
        """Move to another number of shards, or another routing, without the source files."""
        from .writes import reshard

        reshard(self._connection, shards, route, MemoryOptions(memory).memory_bytes)

    def check(self, memory: str | int | None = None) -> None:
        """Verify every checksum and the structure. Raises DamagedIndexError, naming the files."""
        from ...coordinator.check import check

        connection = self._connection
        budget = connection.budget(MemoryOptions(memory).memory_bytes)
        with connection.snapshots.newest() as commit:
            if problems := check(connection.storage, commit, budget):
                raise DamagedIndexError("; ".join(problems))


def _output(output: PathLike, queries: Any, options: dict[str, Any], qrels: Any = None) -> Path:
    from ..formats.objects import as_paths
    from ..formats.output_file import output_path

    others = map(options.get, ("exclude", "allow", "synonyms"))
    return output_path(output, *as_paths(queries) or (), qrels, *others)


def connection_of(index: Index) -> Connection:
    """For the parts of shardrank that are built on an Index. Not public."""
    return index._connection
