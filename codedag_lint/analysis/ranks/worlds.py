"""The two model jobs: 2 ranks on one node, and 8 ranks on two.

Each rank of either job is a *lane*. A value is a tuple with an entry for each lane, and a set of
lanes is a *mask*: the bits of an integer.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache, reduce
from itertools import zip_longest
from operator import or_

Lanes = tuple[object, ...]


class _Unsure(Enum):
    UNSURE = "?"
    __hash__ = object.__hash__


#: A lane's entry where its value is not known.
UNSURE = _Unsure.UNSURE

GLOBAL = (0, 1, 0, 1, 2, 3, 4, 5, 6, 7)
LOCAL = (0, 1, 0, 1, 2, 3, 0, 1, 2, 3)
NODE = (0, 0, 0, 0, 0, 0, 1, 1, 1, 1)
SIZE = (2, 2, 8, 8, 8, 8, 8, 8, 8, 8)
NODE_SIZE = (2, 2, 4, 4, 4, 4, 4, 4, 4, 4)
COUNT = len(GLOBAL)

SMALL, LARGE = 0b11, 0b1111111100
WORLDS = (SMALL, LARGE)
ALL = SMALL | LARGE


def mask_of(flags: Iterable[object]) -> int:
    return sum(1 << lane for lane, flag in enumerate(flags) if flag)


def lanes_of(mask: int) -> Iterator[int]:
    return (lane for lane in range(COUNT) if mask >> lane & 1)


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


def is_for_two(masks: list[int]) -> bool:
    """Branches for rank 0 and rank 1, with or without the rest, may be a program for two ranks."""
    return union(masks) & SMALL == SMALL and all(each & SMALL != SMALL for each in masks)


@cache
def splits(mask: int, among: int = ALL) -> bool:
    """Whether, in some job, the mask holds some of these lanes and not all."""
    return any(mask & among & world not in (0, among & world) for world in WORLDS)


def differ(lanes: Lanes | None, among: int = ALL) -> bool:
    """Whether the ranks of one job have different entries."""
    if lanes is None or lanes.count(lanes[0]) == COUNT:
        return False
    return any(len({lanes[lane] for lane in lanes_of(among & world)}) > 1 for world in WORLDS)


def certainly_differ(lanes: Lanes | None, among: int = ALL) -> bool:
    if lanes is None:
        return False
    return differ(lanes, among & mask_of(each is not UNSURE for each in lanes))


def shapes_differ(shapes: Lanes | None, among: int = ALL) -> bool:
    """Whether two ranks of one job certainly have different lengths on some axis."""
    if shapes is None or shapes.count(shapes[0]) == COUNT:
        return False
    known = [each if isinstance(each, tuple) else () for each in shapes]
    axes = zip_longest(*known)
    return any(certainly_differ(tuple(UNSURE if n is None else n for n in e), among) for e in axes)


def leaders(mask: int) -> int:
    """The first lane that the mask has of each job."""
    return sum(mask & world & -(mask & world) for world in WORLDS)


def describe(mask: int) -> str:
    """Which ranks these are, in words that hold for a job of any size where possible."""
    ranks = [GLOBAL[lane] for lane in lanes_of(mask & LARGE)]
    others = [rank for rank in range(8) if rank not in ranks]
    for chosen, prefix in ((ranks, ""), (others, "every rank but ")):
        if chosen == [7]:
            return f"{prefix}the last rank" if not prefix else f"{prefix}the last"
        if len(chosen) == 1:
            return f"{prefix}rank {chosen[0]}" if not prefix else f"{prefix}{chosen[0]}"
        if chosen == [0, 4]:
            return f"{prefix}local rank 0"
    if ranks in ([0, 2, 4, 6], [1, 3, 5, 7]):
        return "each odd rank" if ranks[0] else "each even rank"
    return "only a part of the ranks" if ranks and others else "every rank"
