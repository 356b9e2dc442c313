"""Divides a graph into partitions of even load, with few edges between them."""

import math
from collections.abc import Sequence
from typing import Any

from codedag_lint.graph.dag import ExecutionDAG
from codedag_lint.optimizer.cuts import Cut
from codedag_lint.optimizer.growth import Preferences, grown
from codedag_lint.optimizer.inputs import amount, loads, numbered_edges, whole
from codedag_lint.optimizer.levels import Level, hierarchy
from codedag_lint.optimizer.partition import Partition, gathered, sides_of

#: The smallest level has about this many vertices for each partition.
_VERTICES_EACH = 25
#: How far a load may be from the mean, as a share of it, when `gamma` is `_USUAL_GAMMA`.
_TOLERANCE = 0.02
_USUAL_GAMMA = 0.2
#: The most first divisions that are tried, and the edges that all of them together may visit.
_TRIALS = 12
_EFFORT = 12_000


class KWayPartitioner:
    """A multilevel partitioner. `docs/optimizer.md` describes the parameters."""

    def __init__(
        self,
        k: int = 4,
        lambda_weight: float = 0.5,
        alpha: float = 0.5,
        beta: float = 0.3,
        gamma: float = 0.2,
    ) -> None:
        self.k = whole("k", k, 1)
        self.lambda_weight = amount("lambda_weight", lambda_weight, 1)
        self.alpha = amount("alpha", alpha)
        self.beta = amount("beta", beta)
        self.gamma = amount("gamma", gamma)

    def partition(self, dag: ExecutionDAG) -> list[Partition]:
        """No partition is empty, so a graph of fewer than `k` nodes gets fewer."""
        edges = numbered_edges(dag)
        if not (count := min(self.k, len(dag.nodes))):
            return []
        links: list[dict[int, int]] = [{} for _ in dag.nodes]
        for source, target, _ in edges:
            if source != target:
                links[source][target] = links[target][source] = links[source].get(target, 0) + 1
        levels = hierarchy(Level(_capped(loads(dag), count), links), _VERTICES_EACH * count)
        sides, centers = self._first_division(levels, count)
        while len(levels) > 1:
            merged, level = levels.pop().merged, levels[-1]
            sides = [sides[vertex] for vertex in merged]
            by_load = sorted(range(len(level)), key=level.loads.__getitem__)
            heaviest = {merged[vertex]: vertex for vertex in by_load}
            centers = [heaviest[center] for center in centers]
            Cut(level, sides, count, self._slack(level, count)).improve()
        ids = list(dag.nodes)
        return gathered(dag, sides, [(side, ids[center]) for side, center in enumerate(centers)])

    def get_stats(self, partitions: Sequence[Partition]) -> dict[str, Any]:
        sizes = [len(partition.nodes) for partition in partitions]
        times = [partition.total_compute for partition in partitions]
        balanced: Sequence[float] = times if any(times) else sizes
        return {
            "partition_count": len(partitions),
            "partition_sizes": sizes,
            "partition_loads": times,
            "avg_load": math.fsum(times) / len(times) if times else 0.0,
            "max_load": max(times, default=0.0),
            "min_load": min(times, default=0.0),
            "load_balance": min(balanced) / max(balanced) if any(balanced) else 1.0,
            "total_nodes": sum(sizes),
        }

    def compute_edge_cut(
        self, partitions: Sequence[Partition], dag: ExecutionDAG
    ) -> dict[str, Any]:
        edges, sides = numbered_edges(dag), sides_of(partitions, dag)
        cut = sum(sides[source] != sides[target] for source, target, _ in edges)
        return {
            "total_edges": len(edges),
            "cut_edges": cut,
            "internal_edges": len(edges) - cut,
            "cut_ratio": cut / len(edges) if edges else 0.0,
        }

    def _slack(self, level: Level, count: int) -> float:
        """Loads cannot be much more even than a vertex is small."""
        total = sum(level.loads)
        grain = total / sum(map(bool, level.loads)) / 2
        usual, most = max(_TOLERANCE * total / count, grain), total / count / 2
        return min(usual * _USUAL_GAMMA / self.gamma, most) if self.gamma else most

    def _first_division(self, levels: list[Level], count: int) -> tuple[list[int], list[int]]:
        """The sides and centers of the best of several divisions of the smallest level."""
        level = levels[-1]
        preferences = Preferences(self.lambda_weight, self.alpha, self.beta)
        size = count * len(level) // 4 + sum(map(len, level.links))
        trials = max(1, min(_TRIALS, _EFFORT // (size + 1), len(level)))
        found = []
        for trial in range(trials):
            sides, centers = grown(level, count, trial * len(level) // trials, preferences)
            cut = Cut(level, sides, count, self._slack(level, count))
            cut.improve()
            found.append((cut.excess, cut.edges, trial, sides, centers))
        return min(found)[-2:]


def _capped(times: list[float], count: int) -> list[float]:
    """Loads that sum to about 1, in which a node that outweighs a share counts as one share.

    Such a node has a partition to itself, and the rest is then spread evenly over the others.
    """
    total = math.fsum(times)
    ordered = sorted((time / total for time in times if time), reverse=True)
    giants = 0
    while giants < min(count, len(ordered)) - 1:
        if ordered[giants] * (count - giants) <= math.fsum(ordered[giants:]):
            break
        giants += 1
    rest = math.fsum(ordered[giants:])
    share = 1 / min(count - giants, len(ordered) - giants)
    return [min(time / total / rest, share) if giants else time / total for time in times]
