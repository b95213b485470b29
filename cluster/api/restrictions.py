"""Which ids may each query of a batch return, and which not?"""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...coordinator.selection import Selection
from ...shard.kernels.strings import Strings
from ...shard.search.restrictions import IdSets
from .results import id_list
from .search_options import BatchOptions


class Restrictions:
    def __init__(self, options: BatchOptions) -> None:
        self._exclude, self._allow = _by_query(options.exclude), _by_query(options.allow)
        self._exclude_self = options.exclude_self
        self._for_all = Selection(
            IdSets.of([self._allow]) if isinstance(self._allow, list) else None,
            (IdSets.of([self._exclude]),) if isinstance(self._exclude, list) else (),
        )

    def of(self, query_ids: Strings) -> Selection:
        allowed, excluded, *_ = self._for_all
        if isinstance(self._allow, dict):
            allowed = IdSets.of(self._allow.get(name, ()) for name in query_ids.to_list())
        if isinstance(self._exclude, dict):
            excluded = (IdSets.of(self._exclude.get(name, ()) for name in query_ids.to_list()),)
        if self._exclude_self:
            excluded = (*excluded, IdSets(np.arange(query_ids.size + 1), query_ids))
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
    from ..evaluation.pairs import listed, read_pairs

    if isinstance(given, Mapping):
        return {
            str(query): id_list(listed(ids) if isinstance(ids, Mapping) else ids)
            for query, ids in given.items()
        }
    if isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        return read_pairs(given)
    return id_list(given)
