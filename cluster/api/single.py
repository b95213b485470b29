"""How are a few queries answered with Python objects, stored fields and all?"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...coordinator.selection import Selection, select
from ...shard.errors import InputError
from ...shard.kernels.strings import Strings
from ...shard.query.nodes import pack_query
from ...shard.query.parser import parse_filter
from ...shard.search.restrictions import Filters, IdSets
from ...shard.stored import parse_record, searchable_text
from .connection import Connection
from .options import checked_k
from .results import (
    Hit,
    Hits,
    grouping_field,
    hit_lists,
    id_list,
    one_id,
    shown_fields,
    warn_if_partial,
)
from .search_options import ResultOptions, SingleOptions, split_scoring


def search_many(
    connection: Connection, queries: Sequence[Any], k: int, options: Mapping[str, Any],
    for_json: bool = False, filters: Sequence[str] = (),
) -> list[Hits]:  # fmt: skip
    """`filters` gives each query its own, in place of the options `filter` and `allow`."""
    scoring, wanted, single = split_scoring(options, ResultOptions, SingleOptions)
    if isinstance(queries, str | Mapping) or hasattr(queries, "columns"):
        kind = "bare string" if isinstance(queries, str) else type(queries).__name__
        raise InputError(f"queries is a {kind}; pass a list of queries")
    queries = list(queries)
    texts, k = Strings.of(list(map(pack_query, queries))), checked_k(k)
    depth = max(k, checked_k(single.rerank_depth)) if single.rerank else k
    with connection.searcher(wanted.allow_partial, wanted.profile) as searcher:
        settings = searcher.commit.settings
        shown, text_fields = shown_fields(wanted.show, settings), searcher.commit.text_fields
        if single.rerank:
            settings.require_text(text_fields, "reranking")
        allowed = None if single.allow is None else IdSets.of([id_list(single.allow)])
        for text in filter(None, filters):
            parse_filter(text, settings.filter_fields)
        selection = Selection(
            allowed=Filters(list(filters)) if any(filters) else allowed,
            excluded=() if single.exclude is None else (IdSets.of([id_list(single.exclude)]),),
            group_by=grouping_field(wanted.group_by, settings),
            after=_cursor(single),
        )
        searcher.will_fetch = depth if shown != [] or single.rerank else 0
        hits, shards = select(searcher, texts, depth, scoring, selection)
        records = searcher.fetch(hits.ids, shards) if searcher.will_fetch else [None] * len(shards)

    lists = hit_lists(hits, shards, records, shown, for_json and not single.rerank)
    if single.rerank:
        passages = iter(searchable_text(parse_record(record), text_fields) for record in records)
        for query, found in zip(queries, lists, strict=True):
            found[:] = _reranked(
                found, single.rerank([(query, next(passages)) for _ in found]) if found else []
            )[:k]
    missing = warn_if_partial(searcher)
    for found in lists if missing or wanted.profile else ():
        found.missing_shards = missing
        found.profile = searcher.profile.summary() if wanted.profile else None
    return lists


def _cursor(single: SingleOptions) -> tuple[float, str] | None:
    if (after := single.search_after) is None:
        return None
    if single.rerank:
        raise InputError("search_after follows the index's order, so it cannot be used with rerank")
    try:
        score, doc_id = (after.score, after.id) if isinstance(after, Hit) else after
        return float(score), one_id(doc_id)
    except (TypeError, ValueError):
        raise InputError(
            f"search_after is {after!r:.80}; give the last hit, or its score and id"
        ) from None


def _reranked(hits: list[Hit], given: Sequence[float]) -> list[Hit]:
    scores = np.array(list(given), np.float64).ravel()  # A model's logits come as a column.
    if np.isnan(scores).any():
        raise InputError("rerank gave a score that is not a number")
    if len(scores) != len(hits):
        raise InputError(f"rerank gave {len(scores)} scores for {len(hits)} pairs")
    order = sorted(zip(scores.tolist(), hits, strict=True), key=lambda pair: (-pair[0], pair[1].id))
    return [
        dataclasses.replace(hit, score=score, rank=rank)
        for rank, (score, hit) in enumerate(order, 1)
    ]
