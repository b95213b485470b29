"""How does a query's text become what shards score, and can this index answer it at all?"""

from collections.abc import Mapping, Sequence
from functools import cached_property

from ..shard.analysis.vectors import count_unit
from ..shard.errors import InputError
from ..shard.kernels.strings import Strings
from ..shard.query.compiler import compile_queries
from ..shard.query.nodes import holds_objects, unpack_query
from ..shard.query.parser import parse_filter
from ..shard.query.plan import Group, Planner
from ..shard.query.synonyms import read_synonyms
from ..shard.scoring.options import Scoring
from ..shard.scoring.queries import Queries, check_query_bytes
from .commits.manifest import Commit


class Preparer:
    """Making one checks the options against the index, so that a mismatch fails before any work."""

    def __init__(self, commit: Commit, scoring: Scoring) -> None:
        self.settings = settings = commit.settings
        self.scoring = scoring
        self.fields = tuple(sorted(commit.text_fields))
        self.analyzer = settings.get_analyzer()
        if scoring.synonyms:
            read_synonyms(scoring.synonyms, self.analyzer)
        if scoring.weights or scoring.field_b:
            self._check_fields("weights", scoring.field_weights())
            self._check_fields("field_b", scoring.field_bs())
        if scoring.filter:
            parse_filter(scoring.filter, settings.filter_fields)
        if scoring.model == "impact" and not settings.vectors:
            raise InputError(
                "the impact model needs learned weights; build the index with --vectors"
            )
        if scoring.rm3:
            settings.require_text(commit.text_fields, "RM3")

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.analyzer, self.fields, self.scoring, learned=self.settings.vectors)

    def prepare(self, texts: Strings) -> Queries:
        scoring = self.scoring
        reshaped = scoring.syntax or scoring.synonyms or scoring.combine or scoring.min_should_match
        if reshaped or self.settings.vectors or holds_objects(texts.data):
            return self.compile(self.plans(texts))
        queries = Queries.parse(texts, self.analyzer)
        return self._completed(queries) if scoring.is_bm25f else queries

    def plans(self, texts: Strings) -> list[Group]:
        check_query_bytes(texts)
        return self.planner.plan_all(list(map(unpack_query, texts.to_bytes())))

    def compile(self, plans: Sequence[Group]) -> Queries:
        return self._completed(compile_queries(map(self.planner.split_fields, plans), self.fields))

    def _check_fields(self, option: str, given: Mapping[str, float]) -> None:
        for name in given.keys() - self.fields:
            raise InputError(
                f"{option} has {name}, which is not one of the fields ({', '.join(self.fields)})"
            )

    def _completed(self, queries: Queries) -> Queries:
        compounds, scoring = queries.structure.compounds, self.scoring
        if compounds and compounds.has_phrases and not self.settings.positions:
            raise InputError(
                "phrases need positions; build the index without --lean or --no-positions"
            )
        if scoring.model == "impact" and (compounds or scoring.is_bm25f):
            raise InputError("impact takes plain terms: no fields, phrases or synonyms")
        by_field = scoring.is_bm25f or queries.needs_field_doc_freqs
        unit = count_unit(self.settings.max_weight)
        return queries._replace(fields=self.fields if by_field else (), count_unit=unit)
