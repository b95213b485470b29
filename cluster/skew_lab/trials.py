"""What does one task measure? Some queries on a few layouts, which share the decoded postings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.search.virtual import Ranked
from ..evaluation.judgements import Qrels
from ..evaluation.measures import Judge
from .agreement import agreement, places_of, score_error
from .lab import Lab, Setup, VirtualShards
from .placements import Layout

EFFECTIVENESS = ("nDCG@10", "AP", "R@100")


class Chunk(NamedTuple):
    texts: Strings
    excluded: Array  # for each query: a position, or -1
    qrels: Qrels | None  # A query is its place in the chunk here, and a document its number.


class Tally(NamedTuple):
    """For each shard. These add up over chunks."""

    idf_errors: Array  # summed over the queries' terms that the shard has
    terms: Array  # how many those are
    hits: Array  # in the top k
    global_hits: Array


class Outcome(NamedTuple):
    values: dict[str, Array]  # for each query
    ranked: Ranked | None  # only for run files
    tally: Tally | None = None
    sizes: tuple[Array, Array] | None = None  # each shard's N and avgdl


class _NumberJudge:
    def __init__(self, qrels: Qrels) -> None:
        self._judge = Judge(qrels, EFFECTIVENESS)
        pairs = ((query, doc) for query, docs in qrels.items() for doc in docs if doc.isdecimal())
        self._judged = np.array([int(query) << 32 | int(doc) for query, doc in pairs], np.int64)

    def measure(self, numbers: Array, counts: Array) -> dict[str, Array]:
        # Hits below the last judged one change none of these measures, and are most of the cost.
        ranks = np.arange(1, numbers.shape[1] + 1)
        judged = np.isin(np.arange(len(counts))[:, None] << 32 | numbers, self._judged)
        ends = np.minimum((judged * ranks).max(axis=1), counts).tolist()
        rows = (row[:end].tolist() for row, end in zip(numbers, ends, strict=True))
        return self._judge.measure({str(n): list(map(str, row)) for n, row in enumerate(rows)})


def run_trials(
    setup: Setup, chunk: Chunk, layouts: Sequence[tuple[Layout, Array]], keep_runs: bool
) -> tuple[Outcome, list[Outcome]]:
    """The outcome of global statistics, and that of each layout under each of its modes."""
    lab, k = Lab(setup, chunk.texts, chunk.excluded), setup.k
    judge = None if chunk.qrels is None else _NumberJudge(chunk.qrels)
    reference, counts = lab.reference, lab.reference.counts
    in_top = np.arange(setup.depth) < np.minimum(counts, k)[:, None]
    uses = np.bincount(lab.queries.terms, minlength=lab.queries.vocabulary.size)

    best = lab.numbers[reference.positions]
    values = {"hits": np.minimum(counts, k), "top": np.where(counts, best[:, 0], -1)}
    baseline = Outcome(
        values | (judge.measure(best, counts) if judge else {}), reference if keep_runs else None
    )
    outcomes = []
    for layout, owners in layouts:
        shards = VirtualShards(lab, owners, layout.shards)
        held = (shards.doc_freqs > 0) * uses
        documents = np.array([part.documents for part in shards.statistics])
        lengths = np.array([lab.model.average_length(part) for part in shards.statistics])
        for mode in layout.modes:
            estimate = shards.estimate(mode, layout.seed)
            ranked = lab.rank(estimate.weights)
            truths = lab.global_scores(ranked)
            places = places_of(truths, reference.scores, counts)
            values = agreement(places, counts, k)
            values["score_error"] = score_error(ranked.scores, truths, counts, k)
            if judge:
                values |= judge.measure(_without_tie_swaps(lab, ranked, truths, places), counts)
            tally = Tally(
                (abs(estimate.idf - lab.idf) * held).sum(axis=1),
                held.sum(axis=1),
                np.bincount(shards.groups[ranked.positions[in_top]], minlength=layout.shards),
                np.bincount(shards.groups[reference.positions[in_top]], minlength=layout.shards),
            )
            outcomes.append(
                Outcome(values, ranked if keep_runs else None, tally, (documents, lengths))
            )
    return baseline, outcomes


def _without_tie_swaps(lab: Lab, ranked: Ranked, truths: Array, places: Array) -> Array:
    """The hits' numbers, with documents of equal global score in their global order."""
    counts, depth = ranked.counts[:, None], places.shape[1]
    placed = np.take_along_axis(lab.reference.positions, np.minimum(places, depth - 1), axis=1)
    numbers = lab.numbers[np.where(places < counts, placed, ranked.positions)]
    # A tie can go on past the global ranking's end. Its further members count as unjudged.
    surplus = (places == counts) & (truths == lab.reference.scores[:, -1:])
    return np.where(surplus, -1 - np.arange(depth), numbers)
