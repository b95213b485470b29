"""Which ids may each query of a batch return, and which not?"""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any

from ...coordinator.selection import Selection
from ...shard.kernels.strings import Strings
from ...shard.search.id_sets import IdSets
from ..formats.pairs import read_pairs
from .results import id_list
from .search_options import BatchOptions


class Restrictions:
    def __init__(self, options: BatchOptions) -> None:
        self._exclude, self._allow = _by_query(options.exclude), _by_query(options.allow)
        self._exclude_self = options.exclude_self
        self._shared = IdSets.of([self._allow]) if isinstance(self._allow, list) else None

    def of(self, query_ids: Strings) -> Selection:
        exclude, allow = self._exclude, self._allow
        if exclude is None and not self._exclude_self and not isinstance(allow, dict):
            return Selection(self._shared)
        names, allowed, excluded = query_ids.to_list(), self._shared, None
        if isinstance(allow, dict):
            allowed = IdSets.of(allow.get(name, ()) for name in names)
        if exclude is not None or self._exclude_self:
            sets = [
                exclude.get(name, []) if isinstance(exclude, dict) else exclude or []
                for name in names
            ]
            if self._exclude_self:
                sets = [[*ids, name] for ids, name in zip(sets, names, strict=True)]
            excluded = IdSets.of(sets)
        return Selection(allowed, excluded)

    def digest(self) -> str | None:
        if self._exclude is None and self._allow is None:
            return None
        ordered = [
            {query: sorted(ids) for query, ids in given.items()}
            if isinstance(given, dict)
            else given and sorted(given)
            for given in (self._exclude, self._allow)
        ]
        return hashlib.sha256(json.dumps(ordered, sort_keys=True).encode()).hexdigest()


def _by_query(given: Any) -> dict[str, list[str]] | list[str] | None:
    """A list stands for all queries."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        return {str(query): id_list(ids) for query, ids in given.items()}
    if isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        return read_pairs(given)
    return id_list(given)
