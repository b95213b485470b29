"""What was chosen when an index was built?"""

import msgspec

from ...shard.analysis.analyzers import Analyzer, analyzer_named
from ...shard.errors import ShardrankError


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

    def checked_analyzer(self) -> Analyzer:
        analyzer = analyzer_named(self.analyzer)
        if analyzer.probe() != self.probe:
            changed = sorted(set(self.probe) ^ set(analyzer.probe()))
            raise ShardrankError(
                f"the {self.analyzer} analyzer no longer gives the terms it gave when this index "
                f"was built ({', '.join(changed)}), most likely because PyStemmer's stems changed; "
                "install the version that built it, or build it again"
            )
        return analyzer
