"""Coarsens, partitions and refines a graph, and makes a plan of the result."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from codedag_lint.graph.dag import ExecutionDAG
from codedag_lint.optimizer.coarsening import GraphCoarsening
from codedag_lint.optimizer.devices import migration_plan
from codedag_lint.optimizer.inputs import amount, whole
from codedag_lint.optimizer.kway import KWayPartitioner
from codedag_lint.optimizer.partition import Partition
from codedag_lint.optimizer.refinement import IterativeOptimizer


class OptimizerManager:
    """`docs/optimizer.md` describes the parameters and the results."""

    def __init__(
        self,
        k: int = 4,
        coarsen_max_depth: int = 5,
        anchor_patterns: Iterable[str] | None = None,
        lambda_weight: float = 0.5,
        alpha: float = 0.5,
        beta: float = 0.3,
        gamma: float = 0.2,
        iter_alpha: float = 0.4,
        iter_beta: float = 0.6,
        max_iterations: int = 200,
        no_improvement_threshold: int = 20,
    ) -> None:
        # What is renamed here is checked here, so that a message has the caller's name for it.
        depth = whole("coarsen_max_depth", coarsen_max_depth, 0)
        weights = amount("iter_alpha", iter_alpha), amount("iter_beta", iter_beta)
        self.coarsener = GraphCoarsening(depth, anchor_patterns)
        self.partitioner = KWayPartitioner(k, lambda_weight, alpha, beta, gamma)
        self.refiner = IterativeOptimizer(*weights, max_iterations, no_improvement_threshold)
        self._last: tuple[list[Partition], ExecutionDAG] | None = None

    def optimize(
        self, dag: ExecutionDAG, export_dir: str | os.PathLike[str] | None = None
    ) -> dict[str, Any]:
        coarse = self.coarsener.coarsen(dag)
        first = self.partitioner.partition(coarse)
        refined = self.refiner.optimize(first, coarse)
        self._last = refined, coarse
        result = {
            "coarsened_dag": coarse,
            "kway_partitions": first,
            "optimized_partitions": refined,
            "dag": coarse,
            "partitions": refined,
            "statistics": {
                "original_nodes": len(dag.nodes),
                "original_edges": len(dag.edges),
                "coarsened_nodes": len(coarse.nodes),
                "coarsened_edges": len(coarse.edges),
                "coarsening": self.coarsener.get_stats(),
                "partitioning": self.partitioner.get_stats(refined),
                "edge_cut": self.partitioner.compute_edge_cut(refined, coarse),
                "iteration": self.refiner.get_stats(),
            },
        }
        if export_dir is not None:
            from codedag_lint.optimizer.export import export

            export(result, self.get_migration_plan(), Path(export_dir))
        return result

    def get_migration_plan(
        self,
        partitions: Sequence[Partition] | None = None,
        dag: ExecutionDAG | None = None,
        gpu_count: int = 1,
    ) -> dict[str, Any]:
        """What is left out comes from the last `optimize`. A `dag` alone is optimised first."""
        count = whole("gpu_count", gpu_count, 0)
        if partitions is None or dag is None:
            if dag is not None and not (self._last and dag is self._last[1]):
                self.optimize(dag)
            if self._last is None:
                raise ValueError("Call `optimize` first, or pass `partitions` and `dag`.")
            partitions, dag = self._last[0] if partitions is None else partitions, self._last[1]
        return migration_plan(partitions, dag, count)
