"""What will an index hold, given the options it is built with?"""

import os
import re
from pathlib import Path
from typing import Any

from ...coordinator.commits.settings import Settings
from ...coordinator.routing import Routing
from ...shard.analysis.analyzers import analyzer_named
from ...shard.errors import InputError
from ...shard.field_names import field_key
from ...shard.segment.postings import MAX_FIELDS
from ..formats.paths import read_lines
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
    analyzer, stop_words = options.analyzer, stop_words_of(options.stopwords)
    if options.vectors:  # A model's tokens are matched as they are.
        analyzer, fields = "whitespace", fields or ["vector"]
        if len(fields) > 1 or stop_words:
            raise InputError("--vectors indexes a single field of weights, without stop words")
    if options.max_weight is not None and not (options.vectors and 0 < options.max_weight <= 1e6):
        raise InputError(
            f"max_weight is {options.max_weight!r}; it goes with --vectors, and is above 0"
        )
    return Settings(
        analyzer=analyzer,
        probe=analyzer_named(analyzer, stop_words).probe(),
        stop_words=stop_words,
        filter_fields=tuple(field_keys(options.filter_fields or ())),
        vectors=options.vectors,
        max_weight=options.max_weight and float(options.max_weight),
        auto_id=options.auto_id,
        id_field=options.id_field and field_key(options.id_field),
        fields=fields,
        store=None if store == ["all"] else [] if store == ["none"] else store,
        positions=not (options.lean or options.no_positions or options.vectors),
        route_field=routing.field,
    )


def stop_words_of(given: Any) -> tuple[str, ...] | None:
    """In a file, # and Snowball's | start a comment."""
    if given is None:
        return None
    if isinstance(given, str | os.PathLike):
        lines = () if given == "none" else read_lines(Path(given))
        given = (
            word for line in lines for word in re.split("[#|]", line)[0].replace(",", " ").split()
        )
    return tuple(sorted(set(given)))
