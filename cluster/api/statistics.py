"""What are an index's statistics, as a whole and shard by shard?"""

from dataclasses import dataclass

from ...coordinator.searcher import Searcher
from ...shard.kernels.strings import Strings
from ...shard.scoring.statistics import Statistics, add_up


@dataclass(frozen=True)
class CollectionStatistics:
    N: int
    total_length: int
    avgdl: float
    df: dict[str, int]
    segments: int


@dataclass(frozen=True)
class IndexStatistics(CollectionStatistics):
    shards: list[CollectionStatistics]
    commit: int
    route: str
    analyzer: str
    fields: list[str]
    filter_fields: list[str]


def index_statistics(searcher: Searcher, text: str) -> IndexStatistics:
    terms, commit = list(dict.fromkeys(searcher.analyzer.terms(text))), searcher.commit
    parts = searcher.shard_statistics(Strings.of(terms))

    def summary(part: Statistics, segments: int) -> CollectionStatistics:
        average = part.total_length / max(part.documents, 1)
        doc_freqs = dict(zip(terms, part.doc_freqs.tolist(), strict=True))
        return CollectionStatistics(part.documents, part.total_length, average, doc_freqs, segments)

    return IndexStatistics(
        **vars(summary(add_up(parts), len(commit.segments))),
        shards=[summary(part, len(refs)) for part, refs in zip(parts, commit.shards, strict=True)],
        commit=commit.number,
        route=str(commit.routing),
        analyzer=commit.settings.analyzer,
        fields=commit.text_fields,
        filter_fields=list(commit.settings.filter_fields),
    )
