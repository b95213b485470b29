"""How are search requests answered? Those with the same options go to the shards together."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any, NamedTuple

from fastapi import Response

from ...shard.errors import InputError
from ...shard.stored import only_shown
from ..api.index import Index, connection_of
from ..api.results import Hits, shown_fields, with_notes
from ..api.single import search_many
from ..api.snippets import snippets
from .gathering import Gatherer, isolated
from .messages import BatchBody, Piece, SearchParameters, ShownHit, options_of
from .metrics import Metrics
from .options import MAX_BATCH_HITS
from .replies import Refusal, encoded_reply, refusal_of

_LANES = 8
_HITS_A_BATCH = 2560
_LEAST_WEIGHT = 10  # A query costs about this many hits, whatever its k.
_SMALL_K = 32


class _Kind(NamedTuple):
    """What the searches of one batch have in common."""

    size: int  # of k, roughly
    options: frozenset[tuple[str, Any]]
    for_json: bool  # Then stored fields need not be parsed.

    @staticmethod
    def of(k: int, options: dict[str, Any], for_json: bool) -> "_Kind":
        return _Kind(((k - 1) // _SMALL_K).bit_length(), frozenset(options.items()), for_json)


class _Asked(NamedTuple):
    """In what they may differ. The top 10 is a prefix of the top 20, so one search serves both."""

    query: str
    k: int
    filter: str = ""


class Searches:
    def __init__(self, index: Index, metrics: Metrics) -> None:
        self._connection, self._metrics = connection_of(index), metrics
        self._gatherer = Gatherer(self._search, _LANES, _HITS_A_BATCH)

    async def one(self, request: SearchParameters, for_json: bool) -> Response:
        query, k, options = request.q, request.k, options_of(request)
        asked = _Asked(query, k, options.pop("filter", None) or "")
        if request.snippets:
            kind = _Kind.of(k, options | {"show": None}, for_json=False)
        else:
            kind = _Kind.of(k, options, for_json)
        try:
            hits = await self._gatherer.submit(asked, kind, max(k, _LEAST_WEIGHT))
            if request.snippets:
                hits[:] = await asyncio.to_thread(self._with_snippets, hits, query, options)
        except InputError as error:
            raise refusal_of(error, request.model_fields_set, "q") from None
        return encoded_reply(with_notes(hits), for_json)

    def many(self, request: BatchBody, for_json: bool) -> Response:
        """Blocks. A batch is answered whole or not at all."""
        queries = request.queries
        named = queries if isinstance(queries, dict) else {str(n): q for n, q in enumerate(queries)}
        if len(named) * request.k > MAX_BATCH_HITS:
            raise Refusal(400, f"queries × k exceeds the limit of {MAX_BATCH_HITS:,} hits", "k")
        kind = _Kind.of(request.k, options_of(request), for_json)
        asked, results = [_Asked(query, request.k) for query in named.values()], []
        step = max(1, _HITS_A_BATCH // max(request.k, _LEAST_WEIGHT))
        outcomes = (
            outcome
            for start in range(0, len(asked), step)
            for outcome in isolated(self._search, kind, asked[start : start + step])
        )
        for query_id, outcome in zip(named, outcomes, strict=True):
            if isinstance(outcome, InputError):
                refusal = refusal_of(outcome, request.model_fields_set, "queries")
                where = f"queries[{query_id}]: " if refusal.field == "queries" else ""
                raise Refusal(400, f"{where}{outcome}", refusal.field)
            if isinstance(outcome, Exception):
                raise outcome
            results.append({"query_id": query_id, **with_notes(outcome)})
        return encoded_reply({"results": results}, for_json)

    def close(self) -> None:
        self._gatherer.close()

    def _search(self, kind: _Kind, asked: Sequence[_Asked]) -> list[Hits]:
        order = sorted(range(len(asked)), key=lambda place: asked[place].filter)
        queries, depths, filters = zip(*(asked[place] for place in order), strict=True)
        self._metrics.search_batches.observe(len(queries))
        options = dict(kind.options)
        found = search_many(self._connection, queries, max(depths), options, kind.for_json, filters)
        for hits, k in zip(found, depths, strict=True):
            del hits[k:]
        return [hits for _, hits in sorted(zip(order, found, strict=True))]

    def _with_snippets(self, hits: Hits, query: str, options: dict[str, Any]) -> list[ShownHit]:
        """The hits come with all their fields, and leave with those asked for."""
        with self._connection.snapshots.newest() as commit:
            shown = shown_fields(options.get("show"), commit.settings)
        found = snippets(self._connection, query, options, hits)
        return [
            ShownHit(
                **vars(replace(hit, fields=only_shown(hit.fields, shown))),
                snippets={name: list(starmap(Piece, own[name])) for name in own if own[name]},
            )
            for hit, own in zip(hits, found, strict=True)
        ]
