"""How are search requests answered? Those with the same options go to the shards together."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastapi import Response

from ...shard.errors import InputError
from ...shard.stored import as_text
from ..api.index import Index, connection_of
from ..api.results import Hit, Hits, with_notes
from ..api.single import search_many
from ..api.snippets import snippet
from .gathering import Gatherer, isolated
from .messages import BatchBody, Piece, SearchParameters, ShownHit, options_of
from .metrics import Metrics
from .options import MAX_BATCH_HITS
from .replies import Refusal, encoded_reply, refusal_of

_LANES = 8
_HITS_A_BATCH = 2560
_LEAST_WEIGHT = 10  # A query costs about this many hits, whatever its k.


class _Kind(NamedTuple):
    """What the searches of one batch have in common."""

    k: int
    options: frozenset[tuple[str, Any]]
    for_json: bool  # Then stored fields need not be parsed.

    @staticmethod
    def of(request: SearchParameters | BatchBody, for_json: bool) -> "_Kind":
        options = options_of(request)
        return _Kind(options.pop("k", request.k), frozenset(options.items()), for_json)


class Searches:
    def __init__(self, index: Index, metrics: Metrics) -> None:
        self._connection, self._metrics = connection_of(index), metrics
        self._gatherer = Gatherer(self._search, _LANES, _HITS_A_BATCH)

    async def one(self, request: SearchParameters, for_json: bool) -> Response:
        kind = _Kind.of(request, for_json and not request.snippets)
        try:
            hits = await self._gatherer.submit(request.q, kind, max(kind.k, _LEAST_WEIGHT))
        except InputError as error:
            raise refusal_of(error, request.model_fields_set, "q") from None
        if request.snippets:
            hits[:] = await asyncio.to_thread(self._with_snippets, hits, request.q)
        return encoded_reply(with_notes(hits), for_json)

    def many(self, request: BatchBody, for_json: bool) -> Response:
        """Blocks. A batch is answered whole or not at all."""
        queries = request.queries
        named = queries if isinstance(queries, dict) else {str(n): q for n, q in enumerate(queries)}
        if len(named) * request.k > MAX_BATCH_HITS:
            raise Refusal(400, f"queries × k exceeds the limit of {MAX_BATCH_HITS:,} hits", "k")
        kind = _Kind.of(request, for_json)
        texts, results = list(named.values()), []
        step = max(1, _HITS_A_BATCH // max(request.k, _LEAST_WEIGHT))
        outcomes = (
            outcome
            for start in range(0, len(texts), step)
            for outcome in isolated(self._search, kind, texts[start : start + step])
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

    def _search(self, kind: _Kind, queries: Sequence[str]) -> list[Hits]:
        self._metrics.search_batches.observe(len(queries))
        return search_many(self._connection, queries, kind.k, dict(kind.options), kind.for_json)

    def _with_snippets(self, hits: Hits, query: str) -> list[ShownHit]:
        with self._connection.snapshots.newest() as commit:
            analyzer, names = commit.settings.get_analyzer(), commit.text_fields
        terms = {term.strip() for term in analyzer.terms(query)}

        def snippets(hit: Hit) -> dict[str, list[Piece]]:
            return {
                name: [Piece(*piece) for piece in snippet(text, terms, analyzer)]
                for name in names
                if (text := as_text(hit.fields.get(name)))
            }

        return [ShownHit(**vars(hit), snippets=snippets(hit)) for hit in hits]
