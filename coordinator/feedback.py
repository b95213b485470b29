"""Which terms do a query's best documents add to it? RM3, as Anserini does it."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import regex
from msgspec.structs import replace

from ..shard.analysis.tokenizer import Tokenizer
from ..shard.kernels.arrays import offsets_of
from ..shard.kernels.strings import Strings
from ..shard.query.plan import Group, Leaf
from ..shard.scoring.queries import MUST, SHOULD
from ..shard.scoring.statistics import add_up
from ..shard.search.restrictions import Restriction
from ..shard.stored import parse_record, searchable_text
from .preparation import Preparer

if TYPE_CHECKING:
    from .searcher import Searcher

_MOST_COMMON_SHARE = 0.1
_WORD = regex.compile(r"[\p{L}\p{M}\p{Nd}]{2,20}")


def with_feedback(
    searcher: "Searcher", preparer: Preparer, texts: Strings, allowed: Restriction | None
) -> list[Group]:
    scoring = preparer.scoring
    hits, shards = searcher.rank(
        texts, scoring.fb_docs, dataclasses.replace(scoring, rm3=False), allowed
    )
    records = map(parse_record, searcher.fetch(hits.ids, shards))
    models = _document_models(
        searcher, [searchable_text(r, preparer.fields) for r in records], scoring.fb_terms
    )
    scores, expanded = hits.scores.tolist(), []
    for plan, (start, stop) in zip(
        preparer.plans(texts), pairwise(hits.offsets.tolist()), strict=True
    ):
        weights: dict[str, float] = {}
        for model, score in zip(models[start:stop], scores[start:stop], strict=True):
            for term, share in model.items() if score > 0 else ():
                weights[term] = weights.get(term, 0) + share * score
        expanded.append(_mixed(plan, _top_shares(weights, scoring.fb_terms), scoring.fb_weight))
    return expanded


def _document_models(searcher: "Searcher", texts: list[str], size: int) -> list[dict[str, float]]:
    tokenizer = Tokenizer(searcher.analyzer)
    tokens, names = tokenizer.tokenize(Strings.of(texts)), tokenizer.terms.to_list()
    statistics = add_up(searcher.shard_statistics(tokenizer.terms))
    usable = np.array([bool(_WORD.fullmatch(name)) for name in names])
    usable &= statistics.doc_freqs <= _MOST_COMMON_SHARE * statistics.documents
    parts = (
        tokens.terms[start:stop] for start, stop in pairwise(offsets_of(tokens.counts).tolist())
    )
    return [
        _top_shares(Counter(names[t] for t in part[usable[part]].tolist()), size) for part in parts
    ]


def _top_shares(weights: Mapping[str, float], size: int) -> dict[str, float]:
    """The heaviest terms, with ties broken by term, scaled to sum to 1."""
    top = sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:size]
    total = sum(weight for _, weight in top)
    return {term: weight / total for term, weight in top}


def _mixed(plan: Group, expansion: dict[str, float], original_share: float) -> Group:
    """Feedback widens a plain query. One with conditions keeps them, and is only ranked anew."""
    if not expansion or original_share == 1:
        return plan
    original = replace(plan, boost=plan.boost * original_share / (_mass(plan) or 1))
    leaves = {
        (SHOULD, Leaf.of(term, (1 - original_share) * share)): 1
        for term, share in expansion.items()
    }
    if plan.is_plain_or:
        return Group(leaves, [(SHOULD, original)] if original_share else [])
    return Group(leaves, [(MUST, original)])


def _mass(group: Group) -> float:
    scoring = (MUST, SHOULD)
    own = sum(abs(leaf.boost) * n for (role, leaf), n in group.leaves.items() if role in scoring)
    return group.boost * (
        own + sum(_mass(inner) for role, inner in group.groups if role in scoring)
    )
