"""Why does this document get this score, under global statistics and under its shard's own?"""

from dataclasses import dataclass

from ..shard.errors import InputError
from ..shard.kernels.strings import Strings
from ..shard.requests import CountTerms
from ..shard.scoring.models import MODELS, term_score, weigh
from ..shard.scoring.options import Scoring
from ..shard.scoring.queries import Queries
from ..shard.scoring.statistics import Statistics, add_up
from ..shard.shard import TermCounts
from .searcher import Searcher


@dataclass(frozen=True)
class TermExplanation:
    term: str
    score: float
    query_count: int
    idf: float
    N: int
    df: int
    tf_factor: float
    tf: int
    dl: int
    avgdl: float
    k1: float
    b: float


@dataclass(frozen=True)
class Breakdown:
    score: float  # exactly the sum of the terms' scores
    terms: list[TermExplanation]


@dataclass(frozen=True)
class Explanation:
    id: str
    shard: int
    model: str
    stats: str  # which of `by_stats` gave `score` and `terms`
    score: float
    terms: list[TermExplanation]
    by_stats: dict[str, Breakdown]  # "global" and "local"


def explain(searcher: Searcher, query: str, doc_id: str, scoring: Scoring) -> Explanation:
    queries = Queries.parse(Strings.of([query]), searcher.analyzer)
    found = searcher.ask_all(CountTerms(doc_id, queries.vocabulary, scoring.model))
    shard = next((number for number, counts in enumerate(found) if counts is not None), None)
    if shard is None:
        raise InputError(f"there is no document with the id {doc_id!r}")
    local = searcher.shard_statistics(queries.vocabulary)
    statistics = {"global": add_up(local, queries.vocabulary.size), "local": local[shard]}
    by_stats = {
        name: _break_down(queries, found[shard], used, scoring) for name, used in statistics.items()
    }
    chosen = by_stats[scoring.stats]
    return Explanation(
        doc_id, shard, scoring.model, scoring.stats, chosen.score, chosen.terms, by_stats
    )


def _break_down(
    queries: Queries, document: TermCounts, statistics: Statistics, scoring: Scoring
) -> Breakdown:
    model, weights = MODELS[scoring.model], weigh(queries, statistics, scoring)
    names, idfs, terms = queries.vocabulary.to_list(), model.idf(statistics).tolist(), []
    clauses = zip(queries.terms, queries.counts.tolist(), weights.clauses.tolist(), strict=True)
    for term, query_count, weight in clauses:
        tf = int(document.counts[term])
        units = term_score(weight, tf, document.length, weights.saturation) if tf else 0
        score = units * float(weights.units[0])
        terms.append(
            TermExplanation(
                term=names[term],
                score=score,
                query_count=query_count,
                idf=idfs[term],
                N=model.documents(statistics),
                df=int(statistics.doc_freqs[term]),
                tf_factor=score / (query_count * idfs[term]) if tf else 0.0,
                tf=tf,
                dl=document.length,
                avgdl=model.average_length(statistics),
                k1=scoring.k1,
                b=scoring.b,
            )
        )
    return Breakdown(sum((term.score for term in terms), 0.0), terms)
