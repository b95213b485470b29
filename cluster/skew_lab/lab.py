"""How are some queries ranked on a virtual layout, under each mode of statistics?"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...coordinator.commits.settings import Settings
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.scoring.models import MODELS, Weights, weigh
from ...shard.scoring.options import Scoring
from ...shard.scoring.queries import Queries
from ...shard.scoring.statistics import Statistics
from ...shard.search import virtual
from ...shard.search.term_lists import TermLists, rows_by_position
from ...shard.search.virtual import GroupWeights, Matches, Ranked
from .corpus import Source
from .options import Choice


class Setup(NamedTuple):
    """What is the same for all tasks of a study."""

    source: Source
    settings: Settings
    scoring: Scoring
    k: int
    depth: int


class Estimate(NamedTuple):
    """What one mode of statistics makes of a layout."""

    weights: GroupWeights
    idf: Array  # [shard, term]


class Lab:
    """Holds the postings of some queries, and their ranking under global statistics."""

    def __init__(self, setup: Setup, texts: Strings, excluded: Array) -> None:
        """`excluded` has a position for each query, or -1."""
        self.setup, self._excluded = setup, excluded.copy()  # Ray's arrays are read-only.
        self.numbers, segments = setup.source.numbers.copy(), setup.source.open()
        self.queries = Queries.parse(Strings.of(texts.to_list()), setup.settings.get_analyzer())
        self.model = MODELS[setup.scoring.model]
        self._lengths = np.concatenate([s.segment.lengths[rows_by_position(s)] for s in segments])
        lists = TermLists.read(segments, self.queries.vocabulary)
        self.matches = Matches.of(
            self.queries, lists, self.model.lengths(self._lengths), self.numbers
        )
        lengths = self._lengths
        self.statistics = Statistics(
            len(lengths), int(np.count_nonzero(lengths)), int(lengths.sum()), lists.doc_freqs
        )
        self.idf, self.weights = self.model.idf(self.statistics), self.weigh(self.statistics)
        self.global_weights = self.for_all(self.weights)
        self.reference = self.rank(self.global_weights)

    def weigh(self, statistics: Statistics) -> Weights:
        return weigh(self.queries, statistics, self.setup.scoring)

    def for_all(self, weights: Weights) -> GroupWeights:
        return GroupWeights.of(np.zeros(len(self.numbers), np.uint16), [weights])

    def rank(self, weights: GroupWeights) -> Ranked:
        return virtual.rank(self.matches, weights, self.setup.depth, self._excluded)

    def global_scores(self, ranked: Ranked) -> Array:
        return virtual.rescored(self.matches, self.global_weights, ranked)

    def statistics_by_group(self, groups: Array, count: int) -> list[Statistics]:
        documents = np.bincount(groups, minlength=count)
        nonempty = documents - np.bincount(groups[self._lengths == 0], minlength=count)
        tokens = np.bincount(groups, self._lengths, minlength=count).astype(np.int64)
        doc_freqs = self.matches.lists.doc_freqs_by_group(groups, count)
        columns = documents.tolist(), nonempty.tolist(), tokens.tolist(), doc_freqs
        return [Statistics(*row) for row in zip(*columns, strict=True)]

    def sampled_statistics(self, share: float, seed: int) -> Statistics:
        """A sample's counts, scaled to the whole. A term that it misses gets a df of 1."""
        size = len(self.numbers)
        chosen = np.zeros(size, np.uint16)
        chosen[
            np.random.default_rng(seed).choice(size, max(1, round(share * size)), replace=False)
        ] = 1
        sample = self.statistics_by_group(chosen[self.numbers], 2)[1]
        scale = size / sample.documents
        doc_freqs = np.maximum(np.rint(scale * sample.doc_freqs), 1).astype(np.int64)
        return Statistics(
            size,
            max(1, round(scale * sample.nonempty_documents)),
            round(scale * sample.total_length),
            doc_freqs * (self.statistics.doc_freqs > 0),
        )


class VirtualShards:
    def __init__(self, lab: Lab, owners: Array, count: int) -> None:
        """`owners` has the shard of each document, by number."""
        self._lab, self.groups = lab, owners[lab.numbers]
        self.statistics = lab.statistics_by_group(self.groups, count)
        self.doc_freqs = np.array([part.doc_freqs for part in self.statistics])

    def estimate(self, mode: Choice, seed: int) -> Estimate:
        lab = self._lab
        if mode.kind == "sample":
            sample = lab.sampled_statistics(mode.number, seed)
            return self._shared(lab.for_all(lab.weigh(sample)), lab.model.idf(sample))
        if mode.kind == "global":
            return self._shared(lab.global_weights, lab.idf)
        # N and df make the clauses' weights, and avgdl makes the saturation.
        if mode.kind == "global-idf":
            mixed = [lab.weights._replace(saturation=own.saturation) for own in self._weights]
            return self._shared(GroupWeights.of(self.groups, mixed), lab.idf)
        if mode.kind == "global-avgdl":
            mixed = [own._replace(saturation=lab.weights.saturation) for own in self._weights]
            return Estimate(GroupWeights.of(self.groups, mixed), self.idf)
        return Estimate(GroupWeights.of(self.groups, self._weights), self.idf)

    @cached_property
    def idf(self) -> Array:
        return np.array([self._lab.model.idf(part) for part in self.statistics])

    @cached_property
    def _weights(self) -> list[Weights]:
        return [self._lab.weigh(part) for part in self.statistics]

    def _shared(self, weights: GroupWeights, idf: Array) -> Estimate:
        return Estimate(weights, np.broadcast_to(idf, self.doc_freqs.shape))
