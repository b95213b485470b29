"""Why does this document get this score, under global statistics and under its shard's own?"""

from dataclasses import dataclass, field, replace

import numpy as np

from ..shard.errors import NoSuchDocumentError
from ..shard.kernels.strings import Strings
from ..shard.requests import CountTerms
from ..shard.scoring.models import MODELS, query_weights, term_idfs, term_score, weigh
from ..shard.scoring.options import Scoring
from ..shard.scoring.queries import (
    ANY_FIELD,
    CLAUSE,
    MUST,
    MUST_NOT,
    OPEN,
    SHOULD,
    WHOLE,
    Compounds,
    Queries,
)
from ..shard.scoring.statistics import Statistics, add_up
from ..shard.search.restrictions import IdSets
from ..shard.search.term_counts import Counts
from .searcher import Searcher


@dataclass(frozen=True)
class FieldExplanation:
    field: str
    weight: float
    tf: int
    dl: int
    avgdl: float
    b: float


@dataclass(frozen=True)
class TermExplanation:
    """score = share * query_weight * idf * tf_factor"""

    term: str
    score: float
    share: float  # 1, unless dismax or a group that does not match takes some or all of it
    query_weight: float
    idf: float
    N: int
    df: int  # of a phrase, its rarest word's; of synonyms, the commonest's
    tf_factor: float
    tf: float
    dl: int
    avgdl: float
    k1: float
    b: float
    fields: list[FieldExplanation] = field(default_factory=list)  # under BM25F


@dataclass(frozen=True)
class Breakdown:
    score: float  # the sum of the terms' scores
    terms: list[TermExplanation]


@dataclass(frozen=True)
class Explanation:
    id: str
    shard: int
    model: str
    stats: str  # which of `by_stats` gave `score` and `terms`
    matches: bool  # whether it is a hit at all, the filter included
    score: float
    terms: list[TermExplanation]
    by_stats: dict[str, Breakdown]  # "global" and "local"


def explain(searcher: Searcher, text: Strings, doc_id: str, scoring: Scoring) -> Explanation:
    queries = searcher.prepare(text, scoring)
    local = searcher.gather(queries)
    by_stats, shard, ids = {}, None, Strings.of([doc_id])
    for name in "global", "local":
        statistics = add_up(local.values()) if shard is None else local[shard]
        request = CountTerms(ids, queries, weigh(queries, statistics, scoring), scoring.model)
        found = {n: counts for n, counts in searcher.ask_all(request).items() if counts is not None}
        if not found:
            raise NoSuchDocumentError(doc_id)
        ((shard, counts),) = found.items()
        by_stats[name] = _break_down(queries, counts, statistics, scoring)
    assert shard is not None
    alone = searcher.rank(text, 1, replace(scoring, algorithm="auto"), IdSets.of([[doc_id]]))
    matches, chosen = len(alone.shards) > 0, by_stats[scoring.stats]
    return Explanation(
        doc_id, shard, scoring.model, scoring.stats, matches, chosen.score, chosen.terms, by_stats
    )


def _break_down(
    queries: Queries, counts: Counts, statistics: Statistics, scoring: Scoring
) -> Breakdown:
    model, weights = MODELS[scoring.model], weigh(queries, statistics, scoring)
    idfs = term_idfs(queries, statistics, model)[queries.terms].tolist()
    multipliers, unit = query_weights(queries, scoring).tolist(), float(weights.units[0])
    scores = [
        term_score(weight, value, counts.length, weights.saturation) if value else None
        for weight, value in zip(weights.clauses.tolist(), counts.values.tolist(), strict=True)
    ]
    total, shares = _combine(queries, scores)
    fields = _fields(queries, counts, statistics, scoring)
    names, compounds, terms = queries.vocabulary.to_list(), queries.as_compounds(), []
    for clause, number in enumerate(queries.terms.tolist()):
        field, own = int(compounds.fields[number]), fields[clause]
        is_fielded = field != ANY_FIELD
        used = statistics.of_field(field) if is_fielded else statistics
        score, scale = (scores[clause] or 0) * unit, multipliers[clause] * idfs[clause]
        tf = sum(part.tf for part in own) if own else counts.values[clause].item()
        if is_fielded:
            tf, dl, avgdl, b = (part := own[field]).tf, part.dl, part.avgdl, part.b
        else:
            dl, avgdl, b = counts.length, model.average_length(statistics), scoring.b
        terms.append(
            TermExplanation(
                term=_label(compounds, number, names, queries.fields),
                score=score * shares[clause],
                share=shares[clause],
                query_weight=multipliers[clause],
                idf=idfs[clause],
                N=model.documents(used),
                df=max(int(used.doc_freqs[words].min()) for words in compounds.phrases_of(number)),
                tf_factor=score / scale if scale else 0.0,
                tf=int(tf) if queries.count_unit == 1 else tf * queries.count_unit,
                dl=dl,
                avgdl=avgdl,
                k1=scoring.k1,
                b=b,
                fields=own if scoring.is_bm25f and not is_fielded else [],
            )
        )
    return Breakdown(total * unit, terms)


def _fields(
    queries: Queries, counts: Counts, statistics: Statistics, scoring: Scoring
) -> list[list[FieldExplanation]]:
    weights, bs = scoring.field_weights(), scoring.field_bs()
    averages = statistics.field_averages()
    columns = list(
        zip(queries.fields, counts.field_counts, counts.field_lengths, averages, strict=True)
    )
    return [
        [
            FieldExplanation(
                name, weights.get(name, 1.0), int(tfs[clause]), dl, avgdl, bs.get(name, scoring.b)
            )
            for name, tfs, dl, avgdl in columns
        ]
        for clause in range(len(queries.terms))
    ]


def _label(compounds: Compounds, number: int, names: list[str], fields: tuple[str, ...]) -> str:
    field, slop = compounds.fields[number], compounds.slops[number]
    phrases = [
        f'"{" ".join(names[term] for term in words)}"{f"~{slop}" if slop else ""}'
        if len(words) > 1
        else names[words[0]]
        for words in compounds.phrases_of(number)
    ]
    label = f"({' | '.join(phrases)})" if len(phrases) > 1 else phrases[0]
    return label if field == ANY_FIELD else f"{fields[field]}:{label}"


def _combine(queries: Queries, scores: list[int | None]) -> tuple[int, list[float]]:
    """The total, and the share of each clause's score in it, by following the query's program."""
    shares = np.ones(len(scores))
    if not len(queries.structure.steps):
        return sum(score or 0 for score in scores), shares.tolist()
    # Each open group's first clause, and its matching members: their role, score and clauses.
    groups: list[tuple[int, list[tuple[int, int, slice]]]] = [(0, [])]
    clause = 0
    for kind, role, musts, shoulds, tie in queries.structure.steps.tolist():
        if kind == OPEN:
            groups.append((clause, []))
        elif kind == CLAUSE:
            if (score := scores[clause]) is not None:
                groups[-1][1].append((role, score, slice(clause, clause + 1)))
            clause += 1
        else:
            first, members = groups.pop()
            roles = [member[0] for member in members]
            if roles.count(MUST) < musts or roles.count(SHOULD) < shoulds or MUST_NOT in roles:
                shares[first:clause] = 0
                continue
            best, *others = sorted(members, key=lambda member: -member[1])
            for _, _, clauses in others:
                shares[clauses] *= tie / WHOLE
            total = best[1] + int(sum(member[1] for member in others) * (tie / WHOLE))
            groups[-1][1].append((role, total, slice(first, clause)))
    return sum(member[1] for member in groups[0][1]), shares.tolist()
