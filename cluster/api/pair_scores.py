"""What do given documents score for given queries?"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from ...shard.errors import InputError, NoSuchDocumentError
from ...shard.kernels.strings import Strings
from ...shard.query.nodes import pack_query
from ...shard.search.restrictions import IdSets
from .connection import Connection
from .results import one_id
from .search_options import split_scoring

_PAIRS_A_CHUNK = 1 << 12


def score_pairs(
    connection: Connection, pairs: Iterable[tuple[Any, str | int]], options: Mapping[str, Any]
) -> list[float]:
    (scoring,) = split_scoring(options)
    if scoring.rm3:
        raise InputError("pairs cannot be scored with rm3; use search with allow= instead")
    remaining, scores = ((pack_query(query), one_id(doc)) for query, doc in pairs), []
    with connection.searcher() as searcher:
        while chunk := list(islice(remaining, _PAIRS_A_CHUNK)):
            wanted = defaultdict(set)
            for query, doc in chunk:
                wanted[query].add(doc)
            k = max(map(len, wanted.values()))
            ranking = searcher.rank(
                Strings.of(list(wanted)), k, scoring, IdSets.of(wanted.values())
            )
            queries, hits = list(wanted), ranking.hits
            keys = zip(
                (queries[at] for at in ranking.owners().tolist()), hits.ids.to_list(), strict=True
            )
            found = dict(zip(keys, hits.scores.tolist(), strict=True))
            unmatched = sorted({doc for query, doc in chunk if (query, doc) not in found})
            for doc, value in zip(
                unmatched, searcher.fetch(Strings.of(unmatched), read=False), strict=True
            ):
                if value is None:
                    raise NoSuchDocumentError(doc)
            scores += [found.get(pair, 0.0) for pair in chunk]
    return scores
