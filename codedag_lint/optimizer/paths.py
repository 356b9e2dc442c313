"""The critical path of a graph whose edges between partitions each cost a delay."""

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from codedag_lint.graph.dag import Edge

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


class CriticalPath:
    """A path goes once through a cycle: the edge that closes it belongs to the loop's next turn."""

    def __init__(self, times: list[float], edges: list[Edge], delay: float) -> None:
        self._times, self._delay = times, delay
        network: nx.DiGraph[int] = nx.DiGraph()
        network.add_nodes_from(range(len(times)))
        network.add_edges_from(edge[:2] for edge in edges)
        finished = {node: turn for turn, node in enumerate(nx.dfs_postorder_nodes(network))}
        #: Each edge comes after those that lead to its source.
        self._edges = [
            (source, target)
            for source in reversed(finished)
            for target in network[source]
            if finished[source] > finished[target]
        ]
        self._sources, self._targets = np.array(self._edges, dtype=np.intp).reshape(-1, 2).T
        self._own = np.array(times)
        #: The longest paths that end and that start at each node, as of the last `recompute`.
        self._ending = self._starting = self._own

    def length(self, sides: Indices) -> float:
        return max(self._longest(self._edges, sides))

    def recompute(self, sides: Indices) -> float:
        self._ending = np.array(self._longest(self._edges, sides))
        self._starting = np.array(self._longest([e[::-1] for e in reversed(self._edges)], sides))
        return float(self._ending.max())

    def through(self, nodes: Indices, sides: Indices, count: int) -> Floats:
        """For each of the nodes on each side, an estimate of the longest path through it."""
        rows = np.full(len(sides), -1)
        rows[nodes] = np.arange(len(nodes))
        lengths = np.repeat(self._own[nodes, None], count, axis=1)
        for near, far, reach in (
            (self._targets, self._sources, self._ending),
            (self._sources, self._targets, self._starting),
        ):
            chosen = rows[near] >= 0
            others = far[chosen, None]
            delays = self._delay * (sides[others] != np.arange(count))
            longest = np.zeros_like(lengths)
            np.maximum.at(longest, rows[near[chosen]], reach[others] + delays)
            lengths += longest
        return lengths

    def _longest(self, edges: list[tuple[int, int]], sides: Indices) -> list[float]:
        times, delay, side = self._times, self._delay, sides.tolist()
        lengths = list(times)
        for source, target in edges:
            length = lengths[source] + times[target] + delay * (side[source] != side[target])
            if length > lengths[target]:
                lengths[target] = length
        return lengths
