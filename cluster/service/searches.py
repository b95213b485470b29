"""How are search requests answered? Those with the same options go to the shards together."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...shard.analysis.analyzers import analyzer_named
from ...shard.errors import InputError
from ..api.index import Index
from ..api.results import Hit
from ..api.snippets import snippet
from .gathering import Gatherer, isolated
from .messages import BatchBody, Piece, Ranked, SearchParameters, ShownHit, scoring_of
from .metrics import Metrics
from .options import MAX_BATCH_HITS
from .replies import Refusal, refusal_of

_LANES = 8
_HITS_A_BATCH = 2560
_LEAST_WEIGHT = 10  # A query costs about this many hits, whatever its k.


class _Options(NamedTuple):
    k: int
    show: tuple[str, ...] | str | None
    scoring: frozenset[tuple[str, Any]]

    @staticmethod
    def of(request: Ranked) -> "_Options":
        show = tuple(request.show) if isinstance(request.show, list) else request.show
        return _Options(request.k, show, frozenset(scoring_of(request).items()))


class Searches:
    def __init__(self, index: Index, metrics: Metrics) -> None:
        self._index, self._metrics = index, metrics
        self._gatherer = Gatherer(self._search, _LANES, _HITS_A_BATCH)

    async def one(self, request: SearchParameters) -> dict[str, Any]:
        try:
            weight = max(request.k, _LEAST_WEIGHT)
            hits = await self._gatherer.submit(request.q, _Options.of(request), weight)
        except InputError as error:
            raise refusal_of(error, request.model_fields_set, "q") from None
        if request.snippets:
            hits = await asyncio.to_thread(self._with_snippets, hits, request.q)
        return {"hits": hits}

    def many(self, request: BatchBody) -> dict[str, Any]:
        """Blocks. A batch is answered whole or not at all."""
        queries = request.queries
        named = queries if isinstance(queries, dict) else {str(n): q for n, q in enumerate(queries)}
        if len(named) * request.k > MAX_BATCH_HITS:
            raise Refusal(400, f"queries × k exceeds the limit of {MAX_BATCH_HITS:,} hits", "k")
        options, texts, results = _Options.of(request), list(named.values()), []
        step = max(1, _HITS_A_BATCH // max(request.k, _LEAST_WEIGHT))
        outcomes = (
            outcome
            for start in range(0, len(texts), step)
            for outcome in isolated(self._search, options, texts[start : start + step])
        )
        for query_id, outcome in zip(named, outcomes, strict=True):
            if isinstance(outcome, InputError):
                refusal = refusal_of(outcome, request.model_fields_set, "queries")
                where = f"queries[{query_id}]: " if refusal.field == "queries" else ""
                raise Refusal(400, f"{where}{outcome}", refusal.field)
            if isinstance(outcome, Exception):
                raise outcome
            results.append({"query_id": query_id, "hits": outcome})
        return {"results": results}

    def close(self) -> None:
        self._gatherer.close()

    def _search(self, options: _Options, queries: Sequence[str]) -> list[list[Hit]]:
        self._metrics.search_batches.observe(len(queries))
        scoring = dict(options.scoring)
        return self._index.search_many(queries, options.k, show=options.show, **scoring)

    def _with_snippets(self, hits: list[Hit], query: str) -> list[ShownHit]:
        statistics = self._index.stats(query)
        analyzer = analyzer_named(statistics.analyzer)

        def snippets(hit: Hit) -> dict[str, list[Piece]]:
            return {
                name: [Piece(*piece) for piece in snippet(str(value), statistics.df, analyzer)]
                for name in statistics.fields
                if (value := hit.fields.get(name))
            }

        return [ShownHit(**vars(hit), snippets=snippets(hit)) for hit in hits]
