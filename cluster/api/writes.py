"""What happens in a build, a compaction and a reshard, from the options to the commit?"""

import os
import time
from functools import partial
from typing import Any

import msgspec

from ...coordinator.commits.manifest import latest_number
from ...coordinator.routing import Routing, default_shard_count
from ...coordinator.writing import rewrite
from ...coordinator.writing.changes import commit_first
from ...coordinator.writing.merge_policy import full_merges
from ...shard.errors import ConflictError, InputError
from ...shard.field_names import field_key
from ..formats.schema import field_of_records
from .connection import Connection
from .ingest import Ingest
from .options import BuildOptions
from .settings import settings_of


def parse_routing(route: str, shards: int | None) -> Routing:
    routing = Routing.parse(route, 1 if shards is None else shards)
    return msgspec.structs.replace(routing, field=routing.field and field_key(routing.field))


def build(connection: Connection, data: Any, options: BuildOptions) -> None:
    storage, say, started = connection.storage, connection.reporter.say, time.monotonic()
    routing = parse_routing(options.route, options.shards)
    settings = settings_of(options, routing)
    if os.path.isfile(storage.root):
        raise InputError(
            f"{storage.root} is a file; the index's folder comes first, then the input"
        )
    if latest_number(storage) and not options.overwrite:
        raise InputError(f"there is an index at {storage.root}; give --overwrite to replace it")

    with connection.session(options.resume) as session:
        ingest = Ingest(session, settings, options, connection.reporter, data)
        connection.announce()
        budget = connection.write_budget(session, options.memory_bytes)
        batches = ingest.read(budget, options.skip_bad, first_build=True)
        batches = ingest.without_duplicates(batches, budget, options.skip_bad)
        ingest.report_skipped()
        documents = sum(len(batch.kept) for batch in batches)
        if options.shards is None:
            shards = default_shard_count(documents, connection.runtime.capacity().cores)
            routing = msgspec.structs.replace(routing, shards=shards)
        commit = commit_first(session, budget, settings, routing, batches, options.overwrite)
    say(
        f"Indexed {documents:,} documents into {routing.shards} shard(s) by {routing} in "
        f"{time.monotonic() - started:.1f} s. Id: {', '.join(sorted(ingest.id_names)) or 'generated'}. "
        f"Text: {', '.join(commit.text_fields) or 'none yet'}."
    )


def compact(connection: Connection, memory: int | None) -> None:
    with connection.session() as session:
        budget = connection.write_budget(session, memory)
        if not rewrite.merge(session, connection.snapshots, budget, full_merges):
            raise ConflictError(
                "other writers kept changing the index; it is only partly compacted"
            )


def reshard(connection: Connection, shards: int, route: str | None, memory: int | None) -> None:
    snapshots = connection.snapshots
    with connection.session() as session, snapshots.newest() as base:
        routing, store, read_routes = (
            parse_routing(route or str(base.routing), shards),
            base.settings.store,
            None,
        )
        if routing.field not in (None, base.settings.route_field):
            if store is not None and routing.field not in store:
                raise InputError(
                    f"the index does not store {routing.field}, so it cannot be routed by it; "
                    f"build it with --route {routing} or --store {routing.field}"
                )
            read_routes = partial(field_of_records, routing.field)
        budget = connection.write_budget(session, memory)
        rewrite.reshard(session, snapshots, budget, base, routing, read_routes)
