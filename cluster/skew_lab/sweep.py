"""How are all layouts and queries cut into tasks, and the answers put together again?"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np

from ...shard.errors import InputError
from ...shard.kernels.arrays import cut_by_weight, sizes_of
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings
from ...shard.scoring.queries import Queries
from ...shard.search.virtual import Ranked
from ..api.progress import Reporter
from ..evaluation.judgements import Qrels
from ..formats.queries import QueryBlock
from .corpus import Corpus
from .lab import Setup
from .placements import Layout, Placements
from .results import Trial, Values
from .trials import Chunk, Outcome, Tally, run_trials

_LAYOUTS_A_TASK = 6
_CELLS_A_TASK = 1 << 22  # of its tables by clause and shard, and by clause and rank


class Workload:
    """The queries, in the terms that tasks use."""

    def __init__(
        self, corpus: Corpus, queries: QueryBlock, qrels: Qrels | None, exclude_self: bool
    ) -> None:
        self.ids, self.texts = queries
        self.own_numbers = corpus.ids.find(self.ids)
        excludes = exclude_self & (self.own_numbers >= 0)
        self._excluded = np.where(excludes, corpus.positions[self.own_numbers], -1)
        self._qrels = [] if qrels is None else _by_number(qrels, corpus.ids)

    def chunk(self, queries: Array) -> Chunk:
        qrels = {str(n): self._qrels[query] for n, query in enumerate(queries) if self._qrels}
        return Chunk(self.texts.take(queries), self._excluded[queries], qrels or None)


def sweep(
    setup: Setup, corpus: Corpus, placements: Placements, workload: Workload, reporter: Reporter,
    save_run: Callable[[Trial | None, Ranked], None] | None,
) -> tuple[Values, list[Trial]]:  # fmt: skip
    """What global statistics give, and every trial. `save_run` gets None for the global ranking."""
    layouts, budget = placements.layouts, corpus.budget
    lots = [layouts[run] for run in cut_by_weight(np.ones(len(layouts)), _LAYOUTS_A_TASK)]
    clauses = sizes_of(Queries.parse(workload.texts, setup.settings.get_analyzer()).offsets) + 1

    def chunks_of(lot: Sequence[Layout]) -> list[slice]:
        most = _CELLS_A_TASK / max(setup.depth, *(layout.shards for layout in lot))
        for_every_core = clauses.sum() / -(-budget.tasks_at_once // len(lots))
        return cut_by_weight(clauses, min(most, for_every_core))

    def tasks() -> Iterator[partial[tuple[Outcome, list[Outcome]]]]:
        for lot in lots:
            placed = [(layout, placements.assign(layout)) for layout in lot]
            for run in chunks_of(lot):
                chunk = workload.chunk(np.arange(run.start, run.stop))
                yield partial(run_trials, setup, chunk, placed, save_run is not None)

    baseline, trials = {}, []
    with (
        closing(budget.run(tasks())) as answers,
        reporter.progress("Scoring layouts", sum(len(chunks_of(lot)) for lot in lots)) as advance,
    ):
        for lot in lots:
            parts = []
            for answer in islice(answers, len(chunks_of(lot))):
                parts.append(answer)
                advance(1)
            if not baseline:
                whole = _joined([part[0] for part in parts])
                baseline = whole.values
                if not baseline["hits"].any():
                    raise InputError("no query has a hit, so there is no ranking to study")
                if save_run and whole.ranked:
                    save_run(None, whole.ranked)
            alone = [layout._replace(modes=[mode]) for layout in lot for mode in layout.modes]
            for place, layout in enumerate(alone):
                values, ranked, tally, sizes = _joined([part[1][place] for part in parts])
                assert tally and sizes
                trials.append(Trial(layout, values, tally, *sizes))
                if save_run and ranked:
                    save_run(trials[-1], ranked)
    return baseline, trials


def _joined(parts: Sequence[Outcome]) -> Outcome:
    first = parts[0]
    values = {name: np.concatenate([part.values[name] for part in parts]) for name in first.values}
    ranked = zip(*(part.ranked for part in parts if part.ranked), strict=True)
    tallies = zip(*(part.tally for part in parts if part.tally), strict=True)
    return Outcome(
        values,
        first.ranked and Ranked(*map(np.concatenate, ranked)),
        first.tally and Tally(*(np.sum(column, axis=0) for column in tallies)),
        first.sizes,
    )


def _by_number(qrels: Qrels, ids: Strings) -> list[dict[str, int]]:
    """A judged document that the index lacks still counts against recall."""
    docs = list({doc: None for grades in qrels.values() for doc in grades})
    numbers = ids.find(Strings.of(docs)).tolist()
    if max(numbers) < 0:
        raise InputError(
            f"the index and the judgements share no document ids: the index has "
            f"{ids.bytes_at(0).decode()!r}, the judgements {docs[0]!r}"
        )
    names = {
        doc: str(n) if n >= 0 else f"absent {doc}" for doc, n in zip(docs, numbers, strict=True)
    }
    return [{names[doc]: grade for doc, grade in grades.items()} for grades in qrels.values()]
