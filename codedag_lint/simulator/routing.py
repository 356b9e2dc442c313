"""Which rank's piece of data goes where, in each collective, and whether the calls agree.

A call gives pieces and takes pieces. With n ranks and k tensors (k > 1 in a coalesced call),
a side that has a piece for every rank holds k runs of n.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codedag_lint.simulator.messages import Call, Spec

#: A rank of the group, and the index of a piece that it gives.
Source = tuple[int, int]


class Clash(NamedTuple):
    """Why calls that met cannot be one operation."""

    #: `operation`, `root`, `reduce op`, `port`, `count`, `dtype`, `size`, `layout` or `rank`.
    what: str
    #: For a clash of tensors: the giver and its piece, then the taker and its.
    pieces: tuple[int, Spec, int, Spec] | None = None


def sources(call: Call, index: int) -> tuple[Source, ...]:
    """The pieces that make up one that the call takes. Several are reduced."""
    size, me = len(call.group.members), call.position
    match call.operation:
        case "all_reduce" | "reduce":
            return tuple((rank, index) for rank in range(size))
        case "reduce_scatter":
            return tuple((rank, index * size + me) for rank in range(size))
        case "all_gather" | "gather":
            return ((index % size, index // size),)
        case "all_to_all":
            return ((index, me),)
    assert call.root is not None
    return ((call.root, me if call.operation == "scatter" else index),)


def difference(given: Spec, taken: Spec) -> str | None:
    """A flat buffer may stand for any shape of its size, as it does on a real backend."""
    if given == taken:
        return None
    if given.dtype != taken.dtype:
        return "dtype"
    if given.numel != taken.numel:
        return "size"
    first, second = ([n for n in spec.shape if n != 1] for spec in (given, taken))
    scrambled = given.numel and len(first) == len(second) and first != second
    return "layout" if scrambled else None


def _count(call: Call) -> int:
    return len(call.takes if call.operation == "scatter" else call.gives or call.takes)


def clashes(calls: Sequence[Call]) -> Iterator[Clash]:
    """Of calls in the order of the group's ranks. Only `layout` leaves the data a way to go."""
    for what, values in (
        ("operation", {call.operation for call in calls}),
        ("root", {call.root for call in calls}),
        ("reduce op", {call.reduce_op for call in calls}),
        ("port", {call.tag for call in calls}),
        ("count", set(map(_count, calls))),
    ):
        if len(values) > 1:
            yield Clash(what)
            return
    for call in calls:
        for index, taken in enumerate(call.takes):
            for rank, piece in sources(call, index):
                given = calls[rank].gives[piece]
                if kind := difference(given, taken):
                    yield Clash(kind, (rank, given, call.position, taken))


def echo(call: Call, data: Sequence[bytearray]) -> list[bytearray] | None:
    """The result on the fake backend, where all data is the caller's own. None changes nothing."""
    if call.operation in ("all_reduce", "reduce", "broadcast", "recv") or not call.takes:
        return None
    pieces = []
    for index, taken in enumerate(call.takes):
        own = index if call.operation == "all_to_all" else sources(call, index)[0][1]
        piece = data[own] if data else bytearray()
        fits = len(piece) == taken.size
        pieces.append(piece if fits else piece[: taken.size].ljust(taken.size, b"\0"))
    return pieces
