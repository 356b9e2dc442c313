"""A division of a graph that changes by one move at a time."""

import math
from collections.abc import Sequence

import numpy as np

from codedag_lint.graph.dag import Edge
from codedag_lint.optimizer.paths import CriticalPath, Indices

#: From the first time that the loads vary by no more than this, the cut may not grow.
_EVEN = 0.05
#: A smaller change of the objective is rounding.
NOISE = 1e-12


class Walk:
    """No node moves twice. `weights` are those of the loads and of the critical path."""

    def __init__(
        self,
        weights: tuple[float, float],
        delay: float,
        times: list[float],
        edges: list[Edge],
        start: Sequence[int],
        count: int,
    ) -> None:
        self.sides = sides = np.array(start, dtype=np.intp)
        self._count, (self._alpha, beta) = count, weights
        self._nodes = np.arange(len(sides))
        self._shares = np.array(times) / math.fsum(times) * count
        self._path = CriticalPath(times, edges, delay)
        #: The path counts as a share of what it would be if every edge were cut.
        self._per_second = beta / self._path.length(self._nodes)
        ends = np.array([edge[:2] for edge in edges if edge[0] != edge[1]], dtype=np.intp)
        self._near, self._far = np.vstack([ends.reshape(-1, 2), ends.reshape(-1, 2)[:, ::-1]]).T
        #: For each node, its edges to each side.
        self._pulls = np.zeros((len(sides), count), dtype=np.intp)
        np.add.at(self._pulls, (self._near, sides[self._far]), 1)
        self.cut = int((sides[self._near] != sides[self._far]).sum()) // 2
        self._first_cut, self._ceiling = self.cut, math.inf
        self._unmoved = np.ones(len(sides), dtype=bool)
        self.recompute()

    @property
    def objective(self) -> float:
        """Exact after `recompute`, and an estimate after a move."""
        return self._objective(self.sides, self._length)

    def objective_of(self, sides: Indices) -> float:
        return self._objective(sides, self._path.length(sides))

    def recompute(self) -> None:
        self._length = self._path.recompute(self.sides)
        self._through = self._path.through(self._nodes, self.sides, self._count)

    def _objective(self, sides: Indices, length: float) -> float:
        variation = np.bincount(sides, self._shares, self._count).std()
        return float(self._alpha * variation + self._per_second * length)

    def step(self) -> bool:
        """Makes the most promising move, if any is allowed."""
        sides, own = self.sides, (self._nodes, self.sides)
        totals, shares = np.bincount(sides, self._shares, self._count), self._shares[:, None]
        variation = totals.std()
        if variation <= _EVEN and self._ceiling == math.inf:
            self._ceiling = max(self.cut, self._first_cut)
        squares = variation**2 + 2 * shares * (totals - totals[sides, None] + shares) / self._count
        is_critical = self._through[own][:, None] >= self._length * (1 - 1e-9)
        lengths = np.where(is_critical, self._through, np.maximum(self._through, self._length))
        changes = self._alpha * (np.sqrt(np.maximum(squares, 0)) - variation)
        changes += self._per_second * (lengths - self._length)
        added = self._pulls[own][:, None] - self._pulls
        may_leave = self._unmoved & (np.bincount(sides, minlength=self._count)[sides] > 1)
        allowed = may_leave[:, None] & (self.cut + added <= self._ceiling)
        allowed[own] = False
        # First what costs no edge, then the best gain for each edge, then a shift of the border.
        for kind in (
            (added <= 0) & (changes < np.where(added < 0, NOISE, -NOISE)),
            changes < -NOISE,
            (self._pulls > 0) | (added <= 0),
        ):
            if (chosen := allowed & kind).any():
                prices = np.where(changes < 0, changes / np.maximum(added, 1), changes)
                best = np.where(chosen, prices + NOISE * added, np.inf).argmin()
                node, target = divmod(int(best), self._count)
                self._length = float(lengths[node, target])
                self.cut += int(added[node, target])
                self._move(node, target)
                return True
        return False

    def _move(self, node: int, target: int) -> None:
        neighbours, edges = np.unique(self._far[self._near == node], return_counts=True)
        self._pulls[neighbours, self.sides[node]] -= edges
        self._pulls[neighbours, target] += edges
        self.sides[node], self._unmoved[node] = target, False
        self._through[neighbours] = self._path.through(neighbours, self.sides, self._count)
