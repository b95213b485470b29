"""Which scratch arrays does a search use? Each thread has its own, and reuses them."""

import threading
from typing import NamedTuple

import numpy as np

from ..kernels.intrinsics import LANES
from ..kernels.jit import Array
from ..scoring.queries import MAX_DEPTH, MAX_QUERY_TERMS
from .layout import WINDOW_DOCS

HISTOGRAM_SHIFT = 5
GROUP_DOCS = 2048
NO_SCORE = -(1 << 39)
TALLY, TOTAL, BEST = range(3)  # What is known of a doc in a group: see scoring/queries.py.
HELD, READ = range(2)  # Postings in the queries' lists, and those added or looked for.

# One of a query's lists, and below the line its part in the current window.
CURSOR = np.dtype(
    [
        ("slot", np.uint32),
        ("kind", np.uint32),  # MATCHES or REPEATS
        ("weight", np.float32),
        ("burden", np.float32),  # postings for each point that it can add
        ("bitmap", np.int32),
        ("required", np.int32),
        # ----
        ("start", np.uint32),
        ("stop", np.uint32),
        ("bound", np.int32),
    ]
)


class Workspace(NamedTuple):
    cursors: Array
    essential: Array  # indices of cursors
    deferred: Array
    histogram: Array  # of the candidates' estimates
    # By place in the window.
    accumulator: Array  # all zeros between windows
    places: Array
    gains: Array
    masks: Array
    # For the docs of a window that are still in the running.
    survivors: Array
    estimates: Array
    lengths: Array
    found: Array
    owners: Array
    counts: Array
    groups: Array  # [depth, doc, column]
    # For the docs of the segment that may be among the best.
    candidates: Array
    candidate_estimates: Array
    chosen: Array
    keys: Array
    effort: Array


_threads = threading.local()


def workspace(doc_count: int) -> Workspace:
    current: Workspace | None = getattr(_threads, "workspace", None)
    if current is None or len(current.candidates) <= doc_count:
        lists, window, segment = 2 * MAX_QUERY_TERMS, WINDOW_DOCS + LANES, doc_count + 1
        current = _threads.workspace = Workspace(
            cursors=np.empty(lists, CURSOR),
            essential=np.empty(lists, np.uint32),
            deferred=np.empty(lists, np.uint32),
            histogram=np.empty(1 << (16 - HISTOGRAM_SHIFT), np.uint32),
            accumulator=np.zeros(window, np.uint16),
            places=np.zeros(window, np.uint16),
            gains=np.empty(window, np.uint16),
            masks=np.empty((window // LANES + 1, 2), np.uint64),
            survivors=np.empty(window, np.uint16),
            estimates=np.empty(window, np.uint16),
            lengths=np.empty(window, np.int32),
            found=np.empty(window, np.uint16),
            owners=np.empty(window, np.uint32),
            counts=np.empty(window),
            groups=np.empty((MAX_DEPTH + 1, GROUP_DOCS, 3), np.int64),
            candidates=np.empty(segment, np.uint32),
            candidate_estimates=np.empty(segment, np.uint16),
            chosen=np.empty(segment, np.uint32),
            keys=np.empty(segment, np.int64),
            effort=np.zeros(2, np.int64),
        )
    return current
