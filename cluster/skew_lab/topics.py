"""Which documents are about the same thing? k-means on a latent semantic analysis of the postings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...shard.kernels.interner import Interner
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.search.term_lists import TermLists
from ...shard.segment.live import LiveSegment
from ..extras import needs_extra
from .corpus import Source

_TERMS = 30_000
_DIMENSIONS = 64
_SAMPLE = 50_000  # Documents that the axes and the centres are fitted on.


def cluster_topics(source: Source, seed: int, shard_counts: Sequence[int]) -> dict[int, Array]:
    """For each shard count, the cluster of each document, by number."""
    with needs_extra("skew"):
        from sklearn.cluster import MiniBatchKMeans
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

    size, matrix = len(source.numbers), _tf_idf(source)
    sample = np.random.default_rng(seed).permutation(size)[:_SAMPLE]
    if matrix is None:
        return {count: np.zeros(size, np.uint16) for count in shard_counts}
    axes = randomized_svd(matrix[sample], _DIMENSIONS, random_state=seed)[2]
    points: Any = normalize(matrix @ axes.T, copy=False)
    clusters = {}
    for count in shard_counts:
        means = MiniBatchKMeans(min(count, size), batch_size=4096, random_state=seed)
        clusters[count] = np.asarray(means.fit(points[sample]).predict(points), np.uint16)
    return clusters


def _tf_idf(source: Source) -> Any:
    """A row for each document, or None if no document has a term."""
    from scipy.sparse import csc_matrix
    from sklearn.feature_extraction.text import TfidfTransformer

    segments = source.open()
    lists = TermLists.read(segments, _commonest_terms(segments))
    if not len(lists.counts):
        return None
    counts = csc_matrix(
        (lists.counts.astype(np.float32), source.numbers[lists.positions], lists.offsets),
        shape=(len(source.numbers), len(lists.doc_freqs)),
    )
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts.tocsr())


def _commonest_terms(segments: Sequence[LiveSegment]) -> Strings:
    terms = Interner()
    numbers = np.concatenate([terms.number(live.segment.terms) for live in segments])
    doc_freqs = np.bincount(numbers, np.concatenate([live.doc_freqs for live in segments]))
    order = terms.strings.sort_order()  # Ties go by the term, not by the segment it came from.
    order = order[np.argsort(-doc_freqs[order], kind="stable")[:_TERMS]]
    return terms.strings.take(order[doc_freqs[order] > 0])
