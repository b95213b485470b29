"""Which term, on which shard, moved each document?"""

from typing import Any

import numpy as np

from ...shard.kernels.jit import Array
from ...shard.search.virtual import Ranked, contributions
from .lab import Lab, Setup, VirtualShards
from .placements import Layout
from .trials import Chunk

MAPPED_QUERIES = 30
_MAPPED_SHARDS = 32
_MAPPED_TERMS = 24
Rows = list[dict[str, Any]]


def find_causes(
    setup: Setup, chunk: Chunk, layout: Layout, owners: Array, explained: int
) -> tuple[Rows, Rows]:
    """The hits of the first `explained` queries, and the idf errors of all the queries' terms.

    A hit's `query_id` is still the query's place in the chunk, and its `doc_id` a number.
    """
    lab = Lab(setup._replace(depth=min(setup.k, setup.depth)), chunk.texts, chunk.excluded)
    shards, terms = VirtualShards(lab, owners, layout.shards), lab.queries.vocabulary.to_list()
    estimate = shards.estimate(layout.modes[0], layout.seed)
    hits: dict[tuple[int, int], dict[str, Any]] = {}
    sides: dict[str, Ranked] = {"global_rank": lab.reference, "rank": lab.rank(estimate.weights)}
    for side, ranked in sides.items():
        true_parts = contributions(lab.matches, lab.global_weights, ranked)
        parts = contributions(lab.matches, estimate.weights, ranked)
        for query in range(explained):
            clauses = slice(*lab.queries.offsets[query : query + 2])
            for place, position in enumerate(
                ranked.positions[query, : ranked.counts[query]].tolist()
            ):
                truths, changed = true_parts[clauses, place], parts[clauses, place]
                cause, shard = abs(changed - truths).argmax(), int(shards.groups[position])
                term, own = lab.queries.terms[clauses][cause], shards.statistics[shard]
                hit = {
                    "query_id": query,
                    "doc_id": int(lab.numbers[position]),
                    "shard": shard,
                    "global_rank": None,
                    "rank": None,
                    "global_score": float(truths.sum()),
                    "score": float(changed.sum()),
                    "term": terms[term] if changed[cause] != truths[cause] else None,
                    "term_change": float(changed[cause] - truths[cause]),
                    "global_idf": float(lab.idf[term]),
                    "idf": float(estimate.idf[shard, term]),
                    "shard_df": int(own.doc_freqs[term]),
                    "shard_documents": own.documents,
                    "shard_avgdl": lab.model.average_length(own),
                }
                hits.setdefault((query, position), hit)[side] = place + 1
    return sorted(hits.values(), key=lambda hit: hit["query_id"]), _idf_errors(lab, shards, terms)


def _busiest_shards(shards: VirtualShards, reference: Ranked) -> Array:
    """Those that hold most of the queries' best documents, and after them the largest."""
    sizes = np.array([part.documents for part in shards.statistics])
    filled = np.arange(reference.positions.shape[1]) < reference.counts[:, None]
    hits = np.bincount(shards.groups[reference.positions[filled]], minlength=len(sizes))
    return np.sort(np.lexsort((-sizes, -hits))[: min(_MAPPED_SHARDS, np.count_nonzero(sizes))])


def _idf_errors(lab: Lab, shards: VirtualShards, terms: list[str]) -> Rows:
    """Local minus global idf, for the terms that err most on the busiest shards."""
    shown = _busiest_shards(shards, lab.reference)
    doc_freqs = shards.doc_freqs[shown]
    errors = (shards.idf[shown] - lab.idf) * (doc_freqs > 0)
    worst = np.argsort(-abs(errors).sum(axis=0), kind="stable")
    return [
        {
            "term": terms[term],
            "shard": shard,
            "df": int(doc_freqs[row, term]),
            "idf_error": float(errors[row, term]) if doc_freqs[row, term] else None,
        }
        for term in worst[doc_freqs.sum(axis=0)[worst] > 0][:_MAPPED_TERMS]
        for row, shard in enumerate(shown.tolist())
    ]
