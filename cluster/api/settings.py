"""What will an index hold, given the options it is built with?"""

from ...coordinator.commits.manifest import Settings
from ...coordinator.routing import Routing
from ...shard.analysis.analyzers import analyzer_named
from ...shard.errors import InputError
from ...shard.segment.postings import MAX_FIELDS
from ..formats.names import field_key
from .content_options import field_keys
from .options import BuildOptions


def settings_of(options: BuildOptions, routing: Routing) -> Settings:
    store = field_keys(
        options.store if options.store is not None else "none" if options.lean else "all"
    )
    if options.lean and store not in (["none"], []):
        raise InputError("--lean stores no fields; to keep some, give --store with --no-positions")
    fields = None if options.fields is None else field_keys(options.fields)
    if fields is not None and not 1 <= len(fields) <= MAX_FIELDS:
        raise InputError(f"fields names {len(fields)} fields; name 1 to {MAX_FIELDS}")
    return Settings(
        analyzer=options.analyzer,
        probe=analyzer_named(options.analyzer).probe(),
        auto_id=options.auto_id,
        id_field=options.id_field and field_key(options.id_field),
        fields=fields,
        store=None if store == ["all"] else [] if store == ["none"] else store,
        positions=not (options.lean or options.no_positions),
        route_field=routing.field,
    )
