"""What was chosen when an index was built?"""

from collections.abc import Iterable

import msgspec

from ...shard.analysis.analyzers import Analyzer, analyzer_named
from ...shard.errors import InputError, ShardrankError


class Settings(msgspec.Struct, frozen=True):
    """What was chosen when the index was built, and holds for all later documents."""

    analyzer: str
    probe: list[str]
    auto_id: bool
    id_field: str | None  # None takes the usual names.
    fields: list[str] | None  # Likewise.
    store: list[str] | None  # None stores all.
    positions: bool
    route_field: str | None  # Its values are kept, even after a reshard to another routing.
    stop_words: tuple[str, ...] | None = None  # None takes the analyzer's own.
    filter_fields: tuple[str, ...] = ()
    vectors: bool = False  # Its one field then holds learned term weights.
    max_weight: float | None = None

    def get_analyzer(self) -> Analyzer:
        return analyzer_named(self.analyzer, self.stop_words)

    def stores(self, name: str) -> bool:
        return self.store is None or name in self.store

    def require_text(self, text_fields: Iterable[str], feature: str) -> None:
        if self.vectors or not all(map(self.stores, text_fields)):
            raise InputError(
                f"{feature} needs the documents' text; "
                "build the index with --store all, not --lean or --vectors"
            )

    def checked_analyzer(self) -> Analyzer:
        analyzer = self.get_analyzer()
        if analyzer.probe() != self.probe:
            changed = sorted(set(self.probe) ^ set(analyzer.probe()))
            raise ShardrankError(
                f"the {self.analyzer} analyzer no longer gives the terms it gave when this index "
                f"was built ({', '.join(changed)}), most likely because PyStemmer's stems changed; "
                "install the version that built it, or build it again"
            )
        return analyzer
