"""What do kernels know about one query?"""

from typing import NamedTuple

from ..kernels.jit import Array
from ..scoring.models import Saturation


class Query(NamedTuple):
    slots: Array  # of each clause's term in the lists, or -1
    weights: Array
    steps: Array  # its program, or none for a plain OR
    required: Array  # for each clause, or empty
    saturation: Saturation
    k: int
    floor: int  # a score that k documents elsewhere are known to reach
    prune: bool
