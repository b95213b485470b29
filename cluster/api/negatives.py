"""Which well-ranked documents are not relevant, and so make hard negatives for training?"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...coordinator.ranking import Ranking
from ...coordinator.searcher import Searcher
from ...shard.errors import InputError
from ...shard.kernels.strings import Strings
from ...shard.stored import as_text, parse_record, searchable_text
from ..evaluation.judgements import read_qrels
from ..formats.output_file import OutputFile
from ..formats.queries import QueryBlock
from ..formats.runs import json_lines, run_format
from .batches import BatchJob
from .connection import Connection
from .keywords import split_options
from .negative_options import NegativeOptions

Passage = dict[str, str]  # docid, title and text, as Tevatron has them
_PASSAGES = pa.list_(pa.struct({"docid": pa.string(), "title": pa.string(), "text": pa.string()}))


@dataclass
class _Example:
    query_id: str
    query: str
    positives: list[Passage]
    candidates: list[str]  # in the order of the draw
    negatives: list[Passage] = field(default_factory=list)


class Mining:
    """After `tables` has been read through, `report` says what fell short."""

    def __init__(
        self, connection: Connection, queries: Any, qrels: Any, options: Mapping[str, Any]
    ) -> None:
        own = {option.name for option in fields(NegativeOptions)}
        (self._options,) = split_options(
            {k: options[k] for k in own & set(options)}, NegativeOptions
        )
        graded = read_qrels(qrels).items()
        self._positives = {
            q: ids for q, docs in graded if (ids := [d for d in docs if docs[d] >= 1])
        }
        rest = {name: value for name, value in options.items() if name not in own}
        self._job = BatchJob(connection, queries, self._options.rank_range()[1], rest)
        self._job.blocks, self._job.total = self._judged(self._job.blocks), None
        self.report = Counter(dict.fromkeys(
            ("queries", "rows", "queries_without_positives", "short_quotas", "missing_positives"), 0
        ))  # fmt: skip
        self.schema = _schema(self._options)

    def tables(self) -> Iterator[pa.Table]:
        if self._job.options.coordinators > 1:
            raise InputError("negatives are mined by a single coordinator")
        with self._job.connection.snapshots.newest() as commit:
            commit.settings.require_text(commit.text_fields, "mining negatives")
        with self._job.searcher() as searcher:
            for size, (examples, missing) in self._job.results(searcher, self._mine):
                rows = [row for example in examples for row in _rows(example, self._options)]
                short = sum(len(example.negatives) < self._options.count for example in examples)
                self.report.update(
                    queries=len(examples),
                    rows=len(rows),
                    short_quotas=short,
                    missing_positives=missing,
                )
                self.report.update(queries_without_positives=size - len(examples))
                yield pa.Table.from_pylist(rows, self.schema)
        if not self.report["queries"]:
            raise InputError(
                "no query has a positive in the index; do the ids in the judgements match?"
            )
        self._job.connection.reporter.say(
            "Mined {rows:,} rows for {queries:,} queries. Short of the quota: {short_quotas:,}. Positives "
            "not in the index: {missing_positives:,}. Queries with no positive: "
            "{queries_without_positives:,}.".format(**self.report)
        )

    def write(self, output: Path) -> None:
        if (format := run_format(output)) == "trec":
            raise InputError(f"{output}: negatives are written as .jsonl or .parquet")
        with OutputFile(output, self.schema if format == "parquet" else None) as file:
            for table in self.tables():
                file.write(0, table if format == "parquet" else json_lines(table))

    def _judged(self, blocks: Iterable[QueryBlock]) -> Iterator[QueryBlock]:
        for block in blocks:
            judged = np.flatnonzero([name in self._positives for name in block.ids.to_list()])
            self.report.update(queries_without_positives=block.size - len(judged))
            yield block.take(judged)

    def _mine(
        self, searcher: Searcher, chunk: QueryBlock, ranking: Ranking
    ) -> tuple[list[_Example], int]:
        names, first_rank = chunk.ids.to_list(), self._options.rank_range()[0]
        known = _passages(searcher, (doc for name in names for doc in self._positives[name]))
        missing = sum(doc not in known for name in names for doc in self._positives[name])
        examples, spans = [], pairwise(ranking.hits.offsets.tolist())
        for name, query, (start, stop) in zip(names, chunk.texts.to_list(), spans, strict=True):
            if positives := [known[doc] for doc in self._positives[name] if doc in known]:
                ids = ranking.hits.ids.between(min(start + first_rank - 1, stop), stop)
                entropy = int.from_bytes(
                    hashlib.sha256(f"{self._options.seed} {name}".encode()).digest()
                )
                drawn = ids.take(np.random.default_rng(entropy).permutation(ids.size)).to_list()
                examples.append(_Example(name, query, positives, drawn[::-1]))
        _fill(searcher, examples, self._options.count)
        return examples, missing


def _fill(searcher: Searcher, examples: list[_Example], count: int) -> None:
    """Take candidates in turn, leaving out every one that reads as a positive does."""
    extra = 1
    while examples := [e for e in examples if e.candidates and len(e.negatives) < count]:
        wanted = (doc for e in examples for doc in e.candidates[len(e.negatives) - count - extra :])
        known, extra = _passages(searcher, wanted), 4 * extra
        for example in examples:
            taboo = {_plain(passage) for passage in example.positives}
            while (
                example.candidates
                and len(example.negatives) < count
                and example.candidates[-1] in known
            ):
                if _plain(passage := known[example.candidates.pop()]) not in taboo:
                    example.negatives.append(passage)
        examples = examples if known else []  # Only a lost shard leaves a hit without its record.


def _passages(searcher: Searcher, ids: Iterable[str]) -> dict[str, Passage]:
    distinct, body = (
        sorted(set(ids)),
        [name for name in searcher.commit.text_fields if name != "title"],
    )
    passages = {}
    for doc, record in zip(distinct, searcher.fetch(Strings.of(distinct)), strict=True):
        if record is not None:
            stored = parse_record(record)
            passages[doc] = {
                "docid": doc,
                "title": as_text(stored.get("title")),
                "text": searchable_text(stored, body),
            }
    return passages


def _plain(passage: Passage) -> str:
    return " ".join((passage["text"] or passage["title"]).casefold().split())


def _whole(passage: Passage) -> str:
    return f"{passage['title']} {passage['text']}".strip()


def _schema(options: NegativeOptions) -> pa.Schema:
    if options.layout == "tevatron":
        texts = dict.fromkeys(("query_id", "query"), pa.string())
        return pa.schema(
            texts | dict.fromkeys(("positive_passages", "negative_passages"), _PASSAGES)
        )
    numbered = [f"negative_{n}" for n in range(1, options.count + 1)]
    names = ["query", "positive", *(["negative"] if options.layout == "triplet" else numbered)]
    return pa.schema(dict.fromkeys(names, pa.string()))


def _rows(example: _Example, options: NegativeOptions) -> Iterator[dict[str, Any]]:
    query, negatives = example.query, list(map(_whole, example.negatives))
    if options.layout == "tevatron":
        passages = {"positive_passages": example.positives, "negative_passages": example.negatives}
        yield {"query_id": example.query_id, "query": query, **passages}
        return
    for positive in map(_whole, example.positives):
        if options.layout == "triplet":
            yield from ({"query": query, "positive": positive, "negative": n} for n in negatives)
        elif len(negatives) == options.count:  # Every row of this layout has all its columns.
            numbered = {f"negative_{n}": text for n, text in enumerate(negatives, 1)}
            yield {"query": query, "positive": positive, **numbered}
