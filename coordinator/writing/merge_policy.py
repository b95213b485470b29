"""Which of a shard's segments should be merged?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...shard.requests import Segments
from ...shard.segment.live import SegmentRef
from .segments import MAX_SEGMENT_COST, MAX_SEGMENT_DOCUMENTS

FAN_IN = 4
_LOWEST_TIER_DOCUMENTS = 1000
_MOST_DELETED = 1 / 3


def tiered_merges(segments: Segments, memory: int) -> list[Segments]:
    """Merge FAN_IN segments of like size, and rewrite any that is a third deleted.

    At most FAN_IN - 1 stay in a tier and each tier is FAN_IN times the one below, so the count,
    and how often a document is rewritten, are logarithmic up to the size that memory allows.
    """
    tiers = defaultdict(list)
    for ref in segments:
        if 2 * _live_cost(ref) <= min(memory, MAX_SEGMENT_COST):
            tiers[(ref.live // _LOWEST_TIER_DOCUMENTS).bit_length() + 1 >> 1].append(ref)
    crowded = [tier for tier in tiers.values() if len(tier) >= FAN_IN]
    merges = [group for tier in crowded for group in _fitting(tier, memory) if len(group) > 1]
    taken = {ref for group in merges for ref in group}
    thinned = [ref for ref in segments if ref.deleted > _MOST_DELETED * ref.documents]
    return merges + [(ref,) for ref in thinned if ref not in taken and _live_cost(ref) <= memory]


def full_merges(segments: Segments, memory: int) -> list[Segments]:
    """As few segments as the memory allows, with nothing deleted in them."""
    groups = _fitting(segments, memory)
    return [group for group in groups if len(group) > 1 or any(ref.deleted for ref in group)]


def _live_cost(ref: SegmentRef) -> float:
    return ref.cost * ref.live / ref.documents


def _fitting(refs: Iterable[SegmentRef], memory: int) -> Iterator[Segments]:
    group: Segments = ()
    for ref in sorted(refs, key=_live_cost):
        larger = (*group, ref)
        too_costly = sum(map(_live_cost, larger)) > min(memory, MAX_SEGMENT_COST)
        if group and (too_costly or sum(ref.live for ref in larger) > MAX_SEGMENT_DOCUMENTS):
            yield group
            larger = (ref,)
        group = larger
    if group:
        yield group
