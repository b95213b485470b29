"""What do requests and replies hold? The options are those of the command line."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, JsonValue, create_model

from ...shard.scoring.options import Scoring
from ..api.results import Hit, Replica
from ..api.search_options import ResultOptions, with_scoring_as_text
from .options import MAX_BATCH_QUERIES, MAX_DOCUMENTS, MAX_K, MAX_TEXT_LENGTH

# A length limit also makes pydantic refuse half of a surrogate pair, which is not text.
_PARAMETERS = ConfigDict(extra="forbid", str_max_length=MAX_TEXT_LENGTH)
_BODY = ConfigDict(strict=True)


def _declared(field: dataclasses.Field[Any]) -> Any:
    # Of a union, a request gives the first member, as the shell does.
    kind: Any = next(iter(get_args(field.type)), field.type)
    described = Field(field.default, description=field.metadata["help"])
    return kind | None if field.default is None else kind, described


def _described(model: Any, name: str) -> Any:
    return Field(None, description=model.model_fields[name].description)


def _fields_of(kind: type) -> dict[str, Any]:
    return {field.name: _declared(field) for field in dataclasses.fields(kind)}


Scored: Any = create_model("Scored", __config__=_PARAMETERS, **_fields_of(Scoring))
Ranked: Any = create_model(
    "Ranked",
    __base__=Scored,
    k=(int, Field(10, ge=1, le=MAX_K, description="Hits for each query.")),
    **_fields_of(ResultOptions),
)
_OPTION_NAMES = frozenset({*Ranked.model_fields, "search_after"}) - {"k"}


def options_of(request: BaseModel) -> dict[str, Any]:
    """What a request gives besides k, as keywords for `Index`. The values can be hashed."""
    given = {name: getattr(request, name) for name in request.model_fields_set & _OPTION_NAMES}
    if isinstance(given.get("show"), list):
        given["show"] = tuple(given["show"])
    if given.get("search_after") is not None:
        given["search_after"] = tuple(given["search_after"].split(",", 1))
    return with_scoring_as_text(given)


class _Body(Scored):
    """A URL has only strings, but JSON has types."""

    model_config = _BODY
    weights: dict[str, float] | str | None = _described(Scored, "weights")
    field_b: dict[str, float] | str | None = _described(Scored, "field_b")
    min_should_match: int | str | None = _described(Scored, "min_should_match")


class SearchParameters(Ranked):
    q: str = Field(description="The query.", examples=["tidal power"])
    search_after: str | None = Field(None, description="The last hit seen, as SCORE,ID.")
    snippets: bool = Field(False, description="Add the best stretch of each text field.")


class SearchBody(_Body, SearchParameters):
    q: str = Field(validation_alias=AliasChoices("q", "query"), examples=["tidal power"])
    show: list[str] | str | None = Field(None, description="Stored fields to return.")  # pyright: ignore[reportIncompatibleVariableOverride]


class BatchBody(_Body, Ranked):
    queries: (
        Annotated[list[str], Field(max_length=MAX_BATCH_QUERIES)]
        | Annotated[dict[str, str], Field(max_length=MAX_BATCH_QUERIES)]
    ) = Field(description="A list of queries, or an object from ids to queries.")
    show: list[str] | str | None = Field(None, description="Stored fields to return.")  # pyright: ignore[reportIncompatibleVariableOverride]


class ExplainParameters(Scored):
    q: str = Field(description="The query.")
    id: str = Field(description="The document's id.")


class ExplainBody(_Body, ExplainParameters):
    pass


class StatsParameters(BaseModel):
    model_config = _PARAMETERS
    terms: list[str] = Field([], description="Text whose terms' df is wanted.")


class GetParameters(BaseModel):
    model_config = _PARAMETERS
    id: list[str] = Field(max_length=MAX_DOCUMENTS, description="Repeat it for several documents.")


class AddBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    # Objects only: `Writer.add` would take a string for the name of a file.
    documents: list[dict[str, JsonValue]] = Field(
        min_length=1, max_length=MAX_DOCUMENTS, examples=[[{"id": "a", "text": "Tidal power"}]]
    )


class DeleteBody(BaseModel):
    model_config = _PARAMETERS | _BODY
    ids: list[str | int] = Field(min_length=1, max_length=MAX_DOCUMENTS)


@dataclass(frozen=True)
class Piece:
    text: str
    match: bool


@dataclass
class ShownHit(Hit):
    fields: dict[str, Any]  # pyright: ignore[reportIncompatibleVariableOverride]
    snippets: dict[str, list[Piece]] | None = None


@dataclass
class SearchReply:
    hits: list[ShownHit]
    missing_shards: list[int] | None = None
    profile: dict[str, Any] | None = None


@dataclass(kw_only=True)
class QueryResult(SearchReply):
    query_id: str


@dataclass
class BatchReply:
    results: list[QueryResult]


@dataclass
class Document:
    id: str
    fields: dict[str, Any]


@dataclass
class Documents:
    documents: list[Document]
    missing: list[str]


@dataclass
class Written:
    commit: int
    accepted: int  # documents or ids of this request


@dataclass
class Status:
    writable: bool
    replicas: list[Replica]


@dataclass
class Health:
    status: str


@dataclass
class Problem:
    error: str
    field: str | None
