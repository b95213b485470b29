"""On which virtual shard does each document lie?"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...coordinator.routing import MAX_SHARDS, Routing
from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.kernels.arrays import inverse
from ...shard.kernels.interner import Interner
from ...shard.kernels.jit import Array
from ...shard.kernels.strings import Strings, hash_into
from ..api.progress import Reporter
from ..evaluation.columns import Columns
from ..formats.names import ID_NAMES
from .corpus import Corpus
from .options import Choice, SkewOptions
from .topics import cluster_topics

_ASSIGNMENTS = Columns(
    names=[ID_NAMES, ("shard", "shard_id", "cluster", "group")],
    places=(0, -1),
    widths=(2,),
    example="an id and a shard on every line",
)


class Layout(NamedTuple):
    route: Choice
    shards: int
    seed: int
    modes: list[Choice]  # the statistics to try on it


class Placements:
    """Plans a study's layouts. Whatever can be refused is read before any long work."""

    def __init__(self, corpus: Corpus, options: SkewOptions) -> None:
        self._corpus, routing = corpus, corpus.commit.routing
        own_route = Choice.parse(str(routing) if options.shard_counts else "actual")
        routes = options.routes or [own_route]
        self._fields = {
            r: corpus.values(field_key(r.argument)) for r in routes if r.kind == "field"
        }
        self._fixed = {
            r: read_assignments(Path(r.argument), corpus.ids) for r in routes if r.kind == "file"
        }
        self._topics: dict[int, dict[int, Array]] = {}
        self.layouts: list[Layout] = []
        for route in routes:
            counts = options.shard_counts or [routing.shards]
            if route.kind in ("actual", "file"):
                counts = [int(self._fixed[route].max()) + 1 if route.argument else routing.shards]
            for count in counts:
                for repeat in range(options.repeats):
                    modes = [
                        m for m in options.modes if not repeat or route.is_random or m.is_random
                    ]
                    if modes:
                        self.layouts.append(Layout(route, count, options.seed + repeat, modes))

    def find_topics(self, reporter: Reporter) -> None:
        topical = [layout for layout in self.layouts if layout.route.kind in ("topic", "mix")]
        seeds = sorted({layout.seed for layout in topical})
        counts = sorted({layout.shards for layout in topical})
        tasks = (partial(cluster_topics, self._corpus.source, seed, counts) for seed in seeds)
        with reporter.progress("Clustering", len(seeds)) as advance:
            for seed, clusters in zip(seeds, self._corpus.budget.run(tasks), strict=True):
                self._topics[seed] = clusters
                advance(1)

    def assign(self, layout: Layout) -> Array:
        """uint16, by number."""
        return self._assign(layout).astype(np.uint16)

    def _assign(self, layout: Layout) -> Array:
        corpus, (route, shards, seed, _) = self._corpus, layout
        random = np.random.default_rng([seed, shards])
        match route.kind:
            case "actual":
                return corpus.actual_shards
            case "file":
                return self._fixed[route]
            case "hash":
                hashes = np.empty(corpus.size, np.uint64)
                hash_into(corpus.ids, seed, hashes)  # Seed 0 is real routing.
                return hashes % np.uint64(shards)
            case "range":
                return _equal_runs(corpus.arrivals, shards)
            case "length":
                return _equal_runs(inverse(np.argsort(corpus.lengths, kind="stable")), shards)
            case "field":
                values, distinct = self._fields[route], Interner()
                distinct.number(values.take(np.argsort(corpus.arrivals)))
                firsts = distinct.strings.between(0, min(shards, distinct.size)).to_list()
                routing = Routing("field", shards).with_values(firsts)
                return routing.assign(corpus.ids, corpus.arrivals, values)
            case "uneven":
                sizes = np.arange(1.0, shards + 1) ** -(route.number if route.argument else 1)
                return random.choice(shards, corpus.size, p=sizes / sizes.sum())
            case "topic":
                return self._topics[seed][shards]
            case _:  # mix: some documents trade places, so the shards keep their sizes.
                owners = self._topics[seed][shards].copy()
                moved = np.flatnonzero(random.random(corpus.size) < route.number)
                owners[moved] = random.permutation(owners[moved])
                return owners


def _equal_runs(keys: Array, shards: int) -> Array:
    routing = Routing("range", shards).with_equal_ranges(
        np.sort(keys), np.ones(len(keys), np.int64)
    )
    return routing.assign(Strings.of([]), keys, None)


def read_assignments(path: Path, ids: Strings) -> Array:
    """Lines of a document's id and its shard's name. Ids that the index lacks are ignored."""
    names: dict[str, str] = {}
    for where, (doc, name) in _ASSIGNMENTS.read(path):
        if not doc or not name:
            raise InputError(f"{where}: the {'shard' if doc else 'id'} is empty")
        if names.setdefault(doc, name) != name:
            raise InputError(f"{where}: the document {doc!r} is on two shards")
    numbers, owners = ids.find(Strings.of(list(names))), np.full(ids.size, -1)
    used = [
        name for name, number in zip(names.values(), numbers.tolist(), strict=True) if number >= 0
    ]
    # Shorter names first, so that shards named 0 to n - 1 keep their numbers.
    shards = {name: at for at, name in enumerate(sorted(set(used), key=lambda n: (len(n), n)))}
    if len(shards) > MAX_SHARDS:
        raise InputError(f"{path} names {len(shards):,} shards; the limit is {MAX_SHARDS:,}")
    owners[numbers[numbers >= 0]] = [shards[name] for name in used]
    if len(missing := np.flatnonzero(owners < 0)):
        raise InputError(
            f"{path} gives no shard for {len(missing):,} document(s), such as "
            f"{ids.bytes_at(missing[0]).decode()!r}"
        )
    return owners
