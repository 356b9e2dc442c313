"""Moves single nodes between partitions, for even loads and a short critical path."""

from collections.abc import Sequence
from typing import Any

from codedag_lint.devices.extras import remedy
from codedag_lint.graph.dag import Edge, ExecutionDAG
from codedag_lint.optimizer.inputs import amount, loads, numbered_edges, whole
from codedag_lint.optimizer.partition import Partition, gathered, sides_of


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
        edges, sides = numbered_edges(dag), sides_of(partitions, dag)
        self._stats = _stats(0, 0, 0.0, 0.0)
        if dag.nodes:
            sides = self._search(loads(dag), edges, sides, len(partitions))
        return gathered(dag, sides, [(each.id, each.center) for each in partitions])

    def get_stats(self) -> dict[str, Any]:
        """Of the last `optimize`."""
        return dict(self._stats)

    def _search(
        self, times: list[float], edges: list[Edge], sides: list[int], count: int
    ) -> list[int]:
        """Walks on estimates, uphill too, and keeps a division only after an exact look at it."""
        # These need the `runtime` extra, and the public names can be imported without it.
        try:
            from codedag_lint.optimizer.paths import Indices
            from codedag_lint.optimizer.walk import NOISE, Walk
        except ModuleNotFoundError as error:
            raise ImportError(f"Refining needs {error.name}.{remedy(error)}") from None

        walk = Walk(
            (self.alpha, self.beta), self.communication_overhead, times, edges, sides, count
        )
        start = best = walk.sides.copy()
        initial = lowest = hoped = walk.objective
        hope: Indices | None = None
        iterations = improved_at = 0
        is_over = not self.max_iterations
        while not is_over:
            iterations += 1
            cut, is_moved = walk.cut, walk.step()
            if walk.objective < hoped + (NOISE if walk.cut < cut else -NOISE):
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
                if walk.objective < lowest - NOISE:
                    best, lowest = walk.sides.copy(), walk.objective
                hope, hoped = None, lowest
        self._stats = _stats(iterations, int((best != start).sum()), initial, lowest)
        return [int(side) for side in best]


def _stats(iterations: int, moves: int, initial: float, final: float) -> dict[str, Any]:
    return {
        "iterations": iterations,
        "moves_executed": moves,
        "initial_objective": initial,
        "final_objective": final,
        "improvement": initial - final,
        "improvement_ratio": 100 * (initial - final) / initial if initial else 0.0,
    }
