"""Moves single nodes between partitions, for even loads and a short critical path."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from codedag_lint.graph.dag import Edge, ExecutionDAG
from codedag_lint.optimizer.inputs import amount, loads, numbered_edges, whole
from codedag_lint.optimizer.partition import Partition, gathered, sides_of
from codedag_lint.optimizer.paths import CriticalPath, Indices

#: From the first time that the loads vary by no more than this, the cut may not grow.
_EVEN = 0.05
#: A smaller change of the objective is rounding.
_NOISE = 1e-12


class IterativeOptimizer:
    """Lowers `alpha * variation of the loads + beta * critical path`: see `docs/optimizer.md`."""

    def __init__(
        self,
        alpha: float = 0.4,
        beta: float = 0.6,
        max_iterations: int = 200,
        no_improvement_threshold: int = 20,
        recompute_cp_interval: int = 50,
        communication_overhead: float = 0.0001,
    ) -> None:
        self.alpha = amount("alpha", alpha)
        self.beta = amount("beta", beta)
        self.max_iterations = whole("max_iterations", max_iterations, 0)
        self.no_improvement_threshold = whole(
            "no_improvement_threshold", no_improvement_threshold, 1
        )
        self.recompute_cp_interval = whole("recompute_cp_interval", recompute_cp_interval, 1)
        self.communication_overhead = amount("communication_overhead", communication_overhead)
        self._stats = _stats(0, 0, 0.0, 0.0)

    def optimize(self, partitions: Sequence[Partition], dag: ExecutionDAG) -> list[Partition]:
        """New partitions with the same ids. None is emptied, and the objective never rises."""
        edges, start = numbered_edges(dag), np.array(sides_of(partitions, dag), dtype=np.intp)
        best, self._stats = start, _stats(0, 0, 0.0, 0.0)
        if dag.nodes:
            best = self._search(_Walk(self, loads(dag), edges, start.copy(), len(partitions)))
        return gathered(dag, best.tolist(), [(each.id, each.center) for each in partitions])

    def get_stats(self) -> dict[str, Any]:
        """Of the last `optimize`."""
        return dict(self._stats)

    def _search(self, walk: "_Walk") -> Indices:
        """Walks on estimates, uphill too, and keeps a division only after an exact look at it."""
        start = best = walk.sides.copy()
        initial = lowest = hoped = walk.objective
        hope: Indices | None = None
        iterations = improved_at = 0
        is_over = not self.max_iterations
        while not is_over:
            iterations += 1
            cut, is_moved = walk.cut, walk.step()
            if walk.objective < hoped + (_NOISE if walk.cut < cut else -_NOISE):
                hope, hoped, improved_at = walk.sides.copy(), walk.objective, iterations
            is_over = (
                not is_moved
                or iterations == self.max_iterations
                or iterations - improved_at == self.no_improvement_threshold
            )
            if is_over or iterations % self.recompute_cp_interval == 0:
                if hope is not None and (exact := walk.objective_of(hope)) <= lowest:
                    best, lowest = hope, exact
                walk.recompute()
                if walk.objective < lowest - _NOISE:
                    best, lowest = walk.sides.copy(), walk.objective
                hope, hoped = None, lowest
        self._stats = _stats(iterations, int((best != start).sum()), initial, lowest)
        return best


def _stats(iterations: int, moves: int, initial: float, final: float) -> dict[str, Any]:
    return {
        "iterations": iterations,
        "moves_executed": moves,
        "initial_objective": initial,
        "final_objective": final,
        "improvement": initial - final,
        "improvement_ratio": 100 * (initial - final) / initial if initial else 0.0,
    }


class _Walk:
    """A division that changes by one move at a time. No node moves twice."""

    def __init__(
        self,
        settings: IterativeOptimizer,
        times: list[float],
        edges: list[Edge],
        sides: Indices,
        count: int,
    ) -> None:
        self.sides, self._count, self._alpha = sides, count, settings.alpha
        self._nodes = np.arange(len(sides))
        self._shares = np.array(times) / math.fsum(times) * count
        self._path = CriticalPath(times, edges, settings.communication_overhead)
        #: The path counts as a share of what it would be if every edge were cut.
        self._per_second = settings.beta / self._path.length(self._nodes)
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
            (added <= 0) & (changes < np.where(added < 0, _NOISE, -_NOISE)),
            changes < -_NOISE,
            (self._pulls > 0) | (added <= 0),
        ):
            if (chosen := allowed & kind).any():
                prices = np.where(changes < 0, changes / np.maximum(added, 1), changes)
                best = np.where(chosen, prices + _NOISE * added, np.inf).argmin()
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
