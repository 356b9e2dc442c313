"""Evens out a division of one level, and shortens its cut by Fiduccia-Mattheyses passes."""

from collections.abc import Iterable
from heapq import heapify, heappop, heappush

from codedag_lint.optimizer.levels import Level

_PASSES = 4
#: A pass gives up after this many moves in a row that do not beat its best cut.
_PATIENCE = 60


class Cut:
    """`sides` is changed in place. Loads should end within `slack` of their mean."""

    def __init__(self, level: Level, sides: list[int], count: int, slack: float) -> None:
        self.level, self.sides = level, sides
        self.loads, self._sizes = [0.0] * count, [0] * count
        #: For each vertex, its edges to each side that it touches.
        self._pulls: list[dict[int, int]] = []
        self._border: set[int] = set()
        ends = 0
        for vertex, (side, links) in enumerate(zip(sides, level.links, strict=True)):
            self.loads[side] += level.loads[vertex]
            self._sizes[side] += 1
            pulls: dict[int, int] = {}
            for neighbour, edges in links.items():
                other = sides[neighbour]
                pulls[other] = pulls.get(other, 0) + edges
            self._pulls.append(pulls)
            if len(pulls) > (side in pulls):
                self._border.add(vertex)
                ends += sum(pulls.values()) - pulls.get(side, 0)
        self.edges = ends // 2
        self._mean = sum(self.loads) / count
        # The margin keeps rounding from deciding whether a load on the limit is within it.
        self._slack = slack + 1e-9 * self._mean

    @property
    def excess(self) -> float:
        """Zero if every load is within the slack."""
        return sum(map(self._excess, self.loads))

    def improve(self) -> None:
        self._even_out()
        for _ in range(_PASSES):
            before = self.edges
            self._shorten()
            if self.edges >= 0.99 * before:
                break

    def _excess(self, load: float) -> float:
        """Squared, so that a surplus can flow through a side that is full."""
        beyond = abs(load - self._mean) - self._slack
        return beyond * beyond if beyond > 0 else 0.0

    def _relief(self, vertex: int, target: int) -> float:
        """What the move takes off the excess. It is negative for a side's last vertex."""
        side, load, excess = self.sides[vertex], self.level.loads[vertex], self._excess
        if self._sizes[side] == 1:
            return -1.0
        here, there = self.loads[side], self.loads[target]
        return excess(here) + excess(there) - excess(here - load) - excess(there + load)

    def _move(self, vertex: int, target: int) -> None:
        side, load, own = self.sides[vertex], self.level.loads[vertex], self._pulls[vertex]
        self.edges += own.get(side, 0) - own.get(target, 0)
        self.sides[vertex] = target
        self.loads[side] -= load
        self.loads[target] += load
        self._sizes[side] -= 1
        self._sizes[target] += 1
        self._border.add(vertex)
        self._border.update(self.level.links[vertex])
        for neighbour, edges in self.level.links[vertex].items():
            pulls = self._pulls[neighbour]
            pulls[target] = pulls.get(target, 0) + edges
            if left := pulls.pop(side) - edges:
                pulls[side] = left

    def _offers(self, vertices: Iterable[int]) -> list[tuple[int, int, int]]:
        """Each move to a side that a vertex touches: the edges it adds, the vertex and the side."""
        found = []
        for vertex in vertices:
            side, pulls = self.sides[vertex], self._pulls[vertex]
            kept = pulls.get(side, 0)
            for target, edges in pulls.items():
                if target != side:
                    found.append((kept - edges, vertex, target))
        return found

    def _stands(self, loss: int, vertex: int, target: int) -> bool:
        side, pulls = self.sides[vertex], self._pulls[vertex]
        return side != target and loss == pulls.get(side, 0) - pulls.get(target, 0)

    def _even_out(self) -> None:
        """Shifts the borders and, where that is not enough, sends vertices to the lightest side."""
        for _ in range(8 * len(self.loads)):
            if not (before := self.excess):
                return
            self._relieve(self._offers(self._border))
            if self.excess > 0.9 * before:
                lightest = self.loads.index(min(self.loads))
                self._relieve(
                    (pulls.get(side, 0) - pulls.get(lightest, 0), vertex, lightest)
                    for vertex, (side, pulls) in enumerate(
                        zip(self.sides, self._pulls, strict=True)
                    )
                )
                if self.excess >= before and not self._swap():
                    return

    def _relieve(self, offers: Iterable[tuple[int, int, int]]) -> None:
        """Takes the offers that reduce the excess, the cheapest for their load first."""
        loads, least = self.level.loads, 1e-18 * self._mean**2

        def priced(offer: tuple[int, int, int]) -> tuple[float, tuple[int, int, int]]:
            return offer[0] / (loads[offer[1]] + 1e-9 * self._mean), offer

        heap = [priced(offer) for offer in offers]
        heapify(heap)
        while heap:
            _, (loss, vertex, target) = heappop(heap)
            if not self._stands(loss, vertex, target):
                continue
            # A vertex without load relieves nothing, but may be in the way of one that does.
            downhill = self.loads[self.sides[vertex]] > self.loads[target] + self._slack
            relief = self._relief(vertex, target)
            if relief > least or (not loads[vertex] and downhill and loss <= 0 <= relief):
                self._move(vertex, target)
                if not self.excess:
                    return
                for offer in self._offers(self.level.links[vertex]):
                    heappush(heap, priced(offer))

    def _swap(self) -> bool:
        """Where every vertex is too heavy to move alone, two may change places."""
        high, low = (self.loads.index(extreme(self.loads)) for extreme in (max, min))
        gap, loads = self.loads[high] - self.loads[low], self.level.loads
        members = [
            [vertex for vertex, side in enumerate(self.sides) if side == each and loads[vertex]]
            for each in (high, low)
        ]
        pairs = [
            (abs(gap - 2 * (loads[first] - loads[second])), first, second)
            for first in members[0][:50]
            for second in members[1][:50]
        ]
        left, first, second = min(pairs, default=(gap, 0, 0))
        if left >= 0.9 * gap:
            return False
        self._move(first, low)
        self._move(second, high)
        return True

    def _shorten(self) -> None:
        """Moves each vertex at most once, uphill too, and goes back to the best cut that it met."""
        heap = self._offers(self._border)
        heapify(heap)
        origins: dict[int, int] = {}
        best, kept = self.edges, 0
        while heap and len(origins) - kept < _PATIENCE:
            loss, vertex, target = heappop(heap)
            if vertex in origins or not self._stands(loss, vertex, target):
                continue
            if self._relief(vertex, target) < 0:
                continue
            origins[vertex] = self.sides[vertex]
            self._move(vertex, target)
            if self.edges < best:
                best, kept = self.edges, len(origins)
            for offer in self._offers(self.level.links[vertex]):
                heappush(heap, offer)
        while len(origins) > kept:
            self._move(*origins.popitem())
