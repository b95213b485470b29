"""How do write requests share a commit? Each is answered only once that commit is durable."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...shard.errors import InputError
from ...shard.field_names import field_key
from ..api.index import Index, connection_of
from ..formats.schema import Schema
from .gathering import Gatherer
from .messages import Written
from .metrics import Metrics
from .replies import Refusal

_DOCUMENTS_A_COMMIT = 50_000


class _Write(NamedTuple):
    documents: list[dict[str, Any]]
    ids: list[str | int]


class Writes:
    def __init__(self, index: Index, metrics: Metrics) -> None:
        self._index, self._metrics = index, metrics
        # One lane: writes take effect in the order in which they came.
        self._gatherer = Gatherer(self._commit, 1, _DOCUMENTS_A_COMMIT)

    async def add(self, documents: list[dict[str, Any]]) -> Written:
        return await self._submit(_Write(documents, []), len(documents), "documents")

    async def delete(self, ids: list[str | int]) -> Written:
        return await self._submit(_Write([], ids), len(ids), "ids")

    def close(self) -> None:
        self._gatherer.close()

    async def _submit(self, write: _Write, count: int, field: str) -> Written:
        try:
            return Written(await self._gatherer.submit(write, weight=count), count)
        except InputError as error:
            raise Refusal(400, str(error), field) from None

    def _commit(self, _: None, writes: Sequence[_Write]) -> list[int | Exception]:
        try:
            number = self._write(writes)
        except InputError:
            raise
        except Exception as error:  # It may have been committed, so it must not be tried again.
            return [error] * len(writes)
        self._metrics.write_batches.observe(len(writes))
        return [number] * len(writes)

    def _write(self, writes: Sequence[_Write]) -> int:
        with connection_of(self._index).snapshots.newest() as commit:
            schema = Schema(commit.settings)
        with self._index.writer() as writer:
            for documents, ids in writes:
                if documents:
                    _check_text(schema, documents)
                    writer.add(documents)
                else:
                    writer.delete(ids)
        assert writer.change
        return writer.change.commit


def _check_text(schema: Schema, documents: list[dict[str, Any]]) -> None:
    """The writer judges a commit's fields together, where neighbours would hide a misnamed one."""
    sizes = Counter[str]()
    for document in documents:
        for name, value in document.items():
            if value is not None:
                sizes[field_key(name)] += len(value) if isinstance(value, str) else 0
    schema.check_text(sizes, set(schema.id_names))
