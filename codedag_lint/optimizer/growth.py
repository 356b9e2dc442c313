"""The first division of a small graph: each side grows from a center until it has its share."""

from collections import deque
from collections.abc import Iterable
from heapq import heappop, heappush
from typing import NamedTuple

from codedag_lint.optimizer.levels import Level

_FREE = -1


class Preferences(NamedTuple):
    #: From 0 to 1: how much a center's distance from the others counts beside its load.
    spread: float
    #: For the next vertex of a side: the edges that it takes out of the cut, and its distance.
    saving: float
    nearness: float


def grown(
    level: Level, count: int, origin: int, preferences: Preferences
) -> tuple[list[int], list[int]]:
    """Each vertex's side, and each side's center. The first center is sought far from `origin`."""
    sides, free = [_FREE] * len(level), len(level)
    centers: list[int] = []
    away = _distances(level, [origin])
    left = sum(level.loads)
    for side in range(count):
        center = _center(level, sides, away, preferences.spread)
        distances = _distances(level, [center])
        away = list(map(min, away, distances)) if centers else distances
        centers.append(center)
        later = count - side - 1
        if not later:
            break
        share, load = left / (later + 1), 0.0
        for vertex in _nearest_first(level, sides, center, distances, preferences):
            if vertex != center and (load >= share or free == later):
                break
            if vertex == center or load + level.loads[vertex] / 2 <= share:
                sides[vertex] = side
                load += level.loads[vertex]
                free -= 1
            elif load > 0.75 * share:
                break
        left -= load
    return [count - 1 if side == _FREE else side for side in sides], centers


def _distances(level: Level, starts: Iterable[int]) -> list[float]:
    """From 0 to 1, which is the distance of what cannot be reached."""
    steps = dict.fromkeys(starts, 0)
    queue = deque(steps)
    while queue:
        vertex = queue.popleft()
        for neighbour in level.links[vertex]:
            if neighbour not in steps:
                steps[neighbour] = steps[vertex] + 1
                queue.append(neighbour)
    beyond = max(steps.values()) + 1
    return [steps.get(vertex, beyond) / beyond for vertex in range(len(level))]


def _center(level: Level, sides: list[int], away: list[float], spread: float) -> int:
    heaviest = max(level.loads)
    return max(
        (vertex for vertex, side in enumerate(sides) if side == _FREE),
        key=lambda vertex: (1 - spread) * level.loads[vertex] / heaviest + spread * away[vertex],
    )


def _nearest_first(
    level: Level, sides: list[int], center: int, distances: list[float], preferences: Preferences
) -> Iterable[int]:
    """Offers each free vertex once. The caller takes it by setting its side."""
    inside: dict[int, int] = {}
    offered: set[int] = set()
    for seed in (center, *sorted(range(len(level)), key=distances.__getitem__)):
        heap = [(0.0, seed)]
        while heap:
            _, vertex = heappop(heap)
            if sides[vertex] != _FREE or vertex in offered:
                continue
            offered.add(vertex)
            yield vertex
            if sides[vertex] == _FREE:
                continue
            for neighbour, edges in level.links[vertex].items():
                if sides[neighbour] == _FREE:
                    inside[neighbour] = inside.get(neighbour, 0) + edges
                    saved = inside[neighbour] / sum(level.links[neighbour].values())
                    price = preferences.nearness * distances[neighbour] - preferences.saving * saved
                    heappush(heap, (price, neighbour))
