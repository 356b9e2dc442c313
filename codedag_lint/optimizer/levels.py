"""Shrinks a graph by joining neighbours, so that a partitioner can move whole regions at once."""

import random
from dataclasses import dataclass, field


@dataclass
class Level:
    """An undirected graph of the vertices 0, 1, 2..."""

    loads: list[float]
    #: For each vertex, the number of edges to each neighbour.
    links: list[dict[int, int]]
    #: For each vertex of the level below, the one that it has become here.
    merged: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.loads)


def hierarchy(finest: Level, size: int) -> list[Level]:
    """Ever smaller levels, down to about `size` vertices."""
    levels = [finest]
    total = sum(finest.loads)
    draw = random.Random(0)
    while len(level := levels[-1]) > size:
        # Shrinking in small steps leaves a level at which each scale of the cut can be improved.
        limit = total * min(6 / len(level), 2 / size)
        coarser = _contracted(level, _clusters(level, limit, draw))
        if len(coarser) > 0.95 * len(level):
            break
        levels.append(coarser)
    return levels


def _clusters(level: Level, limit: float, draw: random.Random) -> list[int]:
    """Each vertex joins the cluster that it has most edges to for its size, within a load limit."""
    count = len(level)
    cluster, loads, sizes = list(range(count)), list(level.loads), [1] * count
    #: By favourite neighbour, a cluster of those that found no room: a hub's leaves, and islands.
    waiting: dict[int, int] = {}
    for vertex in sorted(range(count), key=lambda _: draw.random()):
        if sizes[vertex] > 1:
            continue
        links, room = level.links[vertex], limit - loads[vertex]
        pulls: dict[int, int] = {}
        for neighbour, edges in links.items():
            other = cluster[neighbour]
            pulls[other] = pulls.get(other, 0) + edges
        chosen, strongest = vertex, 0.0
        for other, edges in pulls.items():
            if loads[other] <= room and sizes[other] < 8 and edges / sizes[other] > strongest:
                chosen, strongest = other, edges / sizes[other]
        if chosen == vertex:
            favourite = max(links, key=links.__getitem__, default=-1)
            chosen = waiting.get(favourite, vertex)
            if chosen == vertex or loads[chosen] > room or sizes[chosen] >= 8:
                waiting[favourite] = vertex
                continue
        cluster[vertex] = chosen
        loads[chosen] += loads[vertex]
        sizes[chosen] += 1
    return cluster


def _contracted(level: Level, cluster: list[int]) -> Level:
    numbers: dict[int, int] = {}
    merged = [numbers.setdefault(leader, len(numbers)) for leader in cluster]
    coarser = Level([0.0] * len(numbers), [{} for _ in numbers], merged)
    for vertex, load, links in zip(merged, level.loads, level.links, strict=True):
        coarser.loads[vertex] += load
        joined = coarser.links[vertex]
        for neighbour, edges in links.items():
            other = merged[neighbour]
            joined[other] = joined.get(other, 0) + edges
        joined.pop(vertex, None)
    return coarser
