"""Cuts a sketch down to what can be read and laid out quickly, and says what is left out."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import islice

from codedag_lint.graph.dag import CALLS, VARIABLE
from codedag_lint.reporting.folding import Box, Link, Sketch
from codedag_lint.reporting.units import percent

#: The type of a link that stands for a path through boxes that are left out.
BRIDGE = "bridge"

MAX_BOXES = 110
MAX_LINKS = 180
#: Where there are too many boxes, this many operations stay.
_MAX_OPERATIONS = 40
_MAX_BRIDGES = 2
_MAX_CALLEES = 4

_Neighbours = Mapping[Box, list[Box]]


def _flow(sketch: Sketch) -> tuple[_Neighbours, _Neighbours]:
    """For each box, where its data comes from and where it goes."""
    before, after = defaultdict(list), defaultdict(list)
    for source, target, kind in sketch.links:
        if kind != CALLS:
            before[target].append(source)
            after[source].append(target)
    return before, after


def _chosen(sketch: Sketch, before: _Neighbours, after: _Neighbours) -> set[Box]:
    """The costliest operations, of each partition too, and the variables between them."""
    operations = [box for box in sketch.boxes if box.kind != VARIABLE]
    operations.sort(key=lambda box: -box.seconds)
    leaders: dict[str | None, Box] = {}
    for box in operations:
        leaders.setdefault(box.group, box)
    kept = {*operations[:_MAX_OPERATIONS], *islice(leaders.values(), _MAX_OPERATIONS // 2)}
    ties = {
        box: sum(not kept.isdisjoint(side[box]) for side in (before, after))
        for box in sketch.boxes
        if box.kind == VARIABLE
    }
    wanted = [box for box in ties if ties[box] == 2 or len(kept) == len(operations)]
    wanted.sort(key=lambda box: (-ties[box], -box.bytes))
    return kept | set(wanted[: MAX_BOXES - len(kept)])


def _reached(start: Box, kept: set[Box], after: _Neighbours) -> Iterator[Box]:
    """The kept boxes that its data reaches only through others, the nearest first."""
    seen = {start, *after[start]}
    queue = deque(box for box in after[start] if box not in kept)
    while queue:
        for box in after[queue.popleft()]:
            if box not in seen:
                seen.add(box)
                if box in kept:
                    yield box
                else:
                    queue.append(box)


def _bridge(sketch: Sketch, kept: set[Box], after: _Neighbours) -> None:
    """Joins kept boxes across the others, unless lines that are drawn lead there anyway."""
    drawn = {box: [end for end in after[box] if end in kept] for box in kept}
    for box in reversed(sketch.boxes):
        for end in islice(_reached(box, kept, after), _MAX_BRIDGES):
            if end not in drawn[box] and not any(_reached(box, {end}, drawn)):
                drawn[box].append(end)
                sketch.links[box, end, BRIDGE] = 1


def _drop_boxes(sketch: Sketch) -> None:
    before, after = _flow(sketch)
    kept = _chosen(sketch, before, after)
    dropped = [box for box in sketch.boxes if box not in kept]
    sketch.boxes = [box for box in sketch.boxes if box in kept]
    sketch.links = Counter(
        {link: count for link, count in sketch.links.items() if kept.issuperset(link[:2])}
    )
    _bridge(sketch, kept, after)
    variables = sum(box.kind == VARIABLE for box in dropped)
    note = f"Left out: {len(dropped) - variables:,} operations and {variables:,} variables"
    if sketch.seconds:
        lost = percent(sum(box.seconds for box in dropped) / sketch.seconds)
        note = f"The costliest are shown. {note}, with {lost} of the time"
    sketch.notes.append(f"{note}.")
    if any(kind == BRIDGE for _, _, kind in sketch.links):
        sketch.notes.append("A dotted line passes through them.")


def _thin_calls(sketch: Sketch) -> None:
    """A function calls all of its body, and so many lines would bury the flow of data."""
    before, _ = _flow(sketch)
    bodies = defaultdict(list)
    for source, target, kind in sketch.links:
        if kind == CALLS:
            bodies[source].append(target)
    count = len(sketch.links)
    for function, body in bodies.items():
        if len(body) > _MAX_CALLEES:
            members = set(body)
            starts = [
                box
                for box in body
                if box in bodies
                or not any(members & {value, *before[value]} for value in before[box])
            ]
            starts.sort(key=lambda box: (box not in bodies, -box.seconds))
            for box in members.difference(starts[: 2 * _MAX_CALLEES] or body[:1]):
                del sketch.links[function, box, CALLS]
    if len(sketch.links) < count:
        sketch.notes.append("A long function points only to where its chains of work start.")


def _drop_links(sketch: Sketch) -> None:
    """Each box keeps its first link before any keeps its second."""
    degrees: Counter[Box] = Counter()
    turns: dict[Link, int] = {}
    for link in sorted(sketch.links, key=lambda link: -link[0].seconds - link[1].seconds):
        turns[link] = min(degrees[link[0]], degrees[link[1]])
        degrees.update(link[:2])
    surplus = sorted(turns, key=turns.__getitem__)[MAX_LINKS:]
    for link in surplus:
        del sketch.links[link]
    sketch.notes.append(f"Edges left out between the nodes shown: {len(surplus):,}.")


def prune(sketch: Sketch) -> None:
    if len(sketch.boxes) > MAX_BOXES:
        _drop_boxes(sketch)
    _thin_calls(sketch)
    if len(sketch.links) > MAX_LINKS:
        _drop_links(sketch)
