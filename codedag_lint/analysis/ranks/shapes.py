"""Which differences of shape between ranks harm a collective.

Backends pass a pointer and a count. So a flat buffer may stand for any shape of its size, and axes
of length 1 do not matter. A length of None is not known.
"""

from itertools import combinations
from math import prod

from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.worlds import GLOBAL, WORLDS, Lanes

Shape = tuple[int | None, ...]


def clash(shapes: Lanes | None, among: int) -> str:
    """What is wrong, in words that follow the name of the collective. Empty if nothing is."""
    if shapes is None or not worlds.differ(shapes, among):
        return ""
    for world in reversed(WORLDS):
        lanes = ((GLOBAL[lane], shapes[lane]) for lane in worlds.lanes_of(among & world))
        known = [(rank, shape) for rank, shape in lanes if isinstance(shape, tuple)]
        for (rank, shape), (other_rank, other) in combinations(known, 2):
            if found := _difference(shape, other):
                start, one, two = found
                return f"{start} {one} on rank {rank} and {two} on rank {other_rank}"
    return ""


def _difference(one: Shape, other: Shape) -> tuple[str, object, object] | None:
    counts = [prod(n for n in each if n is not None) for each in (one, other)]
    if None not in one and None not in other:
        if counts[0] != counts[1]:
            return "needs the same number of elements on all ranks, but has", counts[0], counts[1]
        first, second = ([n for n in each if n != 1] for each in (one, other))
        if counts[0] and len(first) == len(second) and first != second:
            return "pairs elements by their order in memory, but the shape is", one, other
        return None
    if len(one) == len(other):
        differs = any(None not in (a, b) and a != b for a, b in zip(one, other, strict=True))
    else:
        # What is known of the one has to divide the size of the other.
        whole, part = counts if None in other else reversed(counts)
        differs = (None not in one or None not in other) and bool(part and whole % part)
    shown = [str(each).replace("None", "?") for each in (one, other)]
    return ("needs one shape on all ranks, but has", shown[0], shown[1]) if differs else None
