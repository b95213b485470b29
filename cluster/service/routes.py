"""Which requests are there? A function's first line describes it in /openapi.json."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from ...coordinator.explain import Explanation
from ...shard.errors import InputError, NoSuchDocumentError
from ..api.index import Index
from ..api.statistics import IndexStatistics
from .gathering import Gatherer
from .messages import (
    AddBody,
    BatchBody,
    BatchReply,
    DeleteBody,
    Document,
    Documents,
    ExplainBody,
    ExplainParameters,
    GetParameters,
    Health,
    Problem,
    SearchBody,
    SearchParameters,
    SearchReply,
    StatsParameters,
    Status,
    Written,
    options_of,
)
from .metrics import Metrics
from .options import MAX_DOCUMENTS
from .page import page_routes
from .replies import Refusal, error_reply, refusal_of, reply, wants_json
from .searches import Searches
from .writes import Writes


class Routes:
    """Plain functions run on FastAPI's threads; coroutines wait for a Gatherer."""

    def __init__(self, index: Index, writable: bool) -> None:
        self._index, self._writable = index, writable
        self.metrics = Metrics(index)
        self.searches, self._writes = Searches(index, self.metrics), Writes(index, self.metrics)
        # However many ask at once, the shards are asked once.
        self._probes = Gatherer(lambda probe, askers: [probe()] * len(askers), 2, 1 << 30)
        self._gets = Gatherer(self._get_together, 2, MAX_DOCUMENTS)

    def app(self) -> FastAPI:
        app = FastAPI(
            title="shardrank",
            version=version("shardrank"),
            docs_url=None,  # These pages load their scripts from outside.
            redoc_url=None,
            redirect_slashes=False,
            responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        )
        for kind in (Refusal, HTTPException, RequestValidationError, Exception):
            app.add_exception_handler(kind, _on_error)
        api = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))])  # Front checks it.
        writes = [Depends(self._check_writable)]
        api.get("/search", response_model=SearchReply)(self.search)
        api.post("/search", response_model=SearchReply)(self.search_by_body)
        api.post("/search/batch", response_model=BatchReply)(self.search_batch)
        api.get("/explain", response_model=Explanation)(self.explain)
        api.post("/explain", response_model=Explanation)(self.explain_by_body)
        api.get("/stats", response_model=IndexStatistics)(self.stats)
        api.get("/documents", response_model=Documents)(self.get_documents)
        api.get("/documents/{id:path}", response_model=Document)(self.get_document)
        api.post("/documents", response_model=Written, dependencies=writes)(self.add)
        api.post("/documents/delete", response_model=Written, dependencies=writes)(self.delete)
        api.delete("/documents/{id:path}", response_model=Written, dependencies=writes)(
            self.delete_document
        )
        api.get("/status", response_model=Status)(self.status)
        api.get("/metrics", response_class=Response)(self.prometheus_metrics)
        app.include_router(api)
        app.get("/health", response_model=Health)(self.health)
        app.get("/ready", response_model=Health)(self.ready)
        app.include_router(page_routes())
        return app

    def close(self) -> None:
        for part in (self.searches, self._writes, self._probes, self._gets):
            part.close()

    async def search(self, request: Request, given: Annotated[SearchParameters, Query()]) -> Any:
        """The best k documents for a query."""
        return await self.searches.one(given, wants_json(request.scope))

    async def search_by_body(self, request: Request, given: SearchBody) -> Any:
        """The best k documents for a query."""
        return await self.search(request, given)

    def search_batch(self, request: Request, given: BatchBody) -> Any:
        """The best k documents for each of several queries."""
        return self.searches.many(given, wants_json(request.scope))

    def explain(self, request: Request, given: Annotated[ExplainParameters, Query()]) -> Any:
        """How a document's score is made, under global and under local statistics."""
        try:
            return reply(request.scope, self._index.explain(given.q, given.id, **options_of(given)))
        except InputError as error:
            raise refusal_of(error, given.model_fields_set, "q") from None

    def explain_by_body(self, request: Request, given: ExplainBody) -> Any:
        """How a document's score is made, under global and under local statistics."""
        return self.explain(request, given)

    def stats(self, request: Request, given: Annotated[StatsParameters, Query()]) -> Any:
        """N, avgdl and df: global, and for each shard."""
        return reply(request.scope, self._index.stats(given.terms))

    async def get_documents(
        self, request: Request, given: Annotated[GetParameters, Query()]
    ) -> Any:
        """Several documents' stored fields."""
        return reply(request.scope, await self._fetch(given.id))

    async def get_document(self, request: Request, id: str) -> Any:
        """A document's stored fields."""
        found = await self._fetch([_id_in_path(request)])
        if found.missing:
            raise refusal_of(NoSuchDocumentError(*found.missing), (), "id")
        return reply(request.scope, found.documents[0])

    async def add(self, request: Request, given: AddBody) -> Any:
        """Insert documents, or replace those with the same ids. Durable once answered."""
        return reply(request.scope, await self._writes.add(given.documents))

    async def delete(self, request: Request, given: DeleteBody) -> Any:
        """Delete documents. Absent ids are no error. Durable once answered."""
        return reply(request.scope, await self._writes.delete(given.ids))

    async def delete_document(self, request: Request, id: str) -> Any:
        """Delete a document. An absent id is no error. Durable once answered."""
        return reply(request.scope, await self._writes.delete([_id_in_path(request)]))

    async def status(self, request: Request) -> Any:
        """Each copy of each shard: where it runs, and whether it answers."""
        replicas = await self._probes.submit(None, self._index.status)
        return reply(request.scope, Status(self._writable, replicas))

    def prometheus_metrics(self) -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def health(self, request: Request) -> Any:
        """Whether this process answers."""
        return reply(request.scope, Health("ok"))

    async def ready(self, request: Request) -> Any:
        """Whether every shard answers at the newest commit."""
        try:
            await self._probes.submit(None, self._index.stats)
        except Exception:  # Anyone may ask this, and the cause may name the server's files.
            raise Refusal(503, "the index or a shard does not answer; /stats says why") from None
        return reply(request.scope, Health("ready"))

    async def _check_writable(self) -> None:
        if not self._writable:
            raise Refusal(403, "this service is read-only; start it with --writable")

    def _get_together(self, _: None, asked: Sequence[list[str]]) -> list[dict[str, Any]]:
        found = iter(self._index.get([doc_id for ids in asked for doc_id in ids]))
        return [{doc_id: next(found) for doc_id in ids} for ids in asked]

    async def _fetch(self, ids: list[str]) -> Documents:
        try:
            found = await self._gets.submit(ids, weight=len(ids))
        except InputError as error:
            raise Refusal(400, str(error), "id") from None
        return Documents(
            [Document(key, fields) for key, fields in found.items() if fields is not None],
            [key for key, fields in found.items() if fields is None],
        )


def _id_in_path(request: Request) -> str:
    """Older Starlette drops a final newline from the parameter, and so would name another document."""
    return request.scope["path"].removeprefix("/documents/")


async def _on_error(_: Request, error: Exception) -> Response:
    return error_reply(error)
