"""On which node does the next actor go, and which copy should move?"""

from collections import Counter
from collections.abc import Collection, Sequence

from .session import Node


def choose_node(
    nodes: Sequence[Node],
    load: Counter[str],
    siblings: Sequence[str],
    distrusted: Collection[str],
) -> Node:
    """Away from trouble, then from the shard's other copies, then where cores are least shared."""
    return min(
        nodes, key=lambda n: (n.id in distrusted, siblings.count(n.id), (load[n.id] + 1) / n.cores)
    )


def can_spread(nodes: Sequence[Node], siblings: Sequence[str], distrusted: Collection[str]) -> bool:
    """Whether copies of a shard share a node while a sound node has none."""
    is_free = (node.id not in siblings and node.id not in distrusted for node in nodes)
    return len(set(siblings)) < len(siblings) and any(is_free)
