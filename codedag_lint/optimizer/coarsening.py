"""Folds the repeated subgraphs of a graph, such as the turns of a loop, into one each."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any

from codedag_lint.catalog.errors import shown
from codedag_lint.graph.dag import VARIABLE, DAGNode, Edge, ExecutionDAG
from codedag_lint.optimizer.inputs import attribute, figure, numbered_edges, seconds, whole
from codedag_lint.optimizer.repeats import Pattern, Repeats, signature


class GraphCoarsening:
    """`docs/optimizer.md` says what counts as a repeat."""

    def __init__(self, max_depth: int = 5, anchor_patterns: Iterable[str] | None = None) -> None:
        self.max_depth = whole("max_depth", max_depth, 0)
        self.anchor_patterns = _patterns(anchor_patterns)
        self._details: list[dict[str, Any]] = []

    def coarsen(self, dag: ExecutionDAG) -> ExecutionDAG:
        """A new graph, in which a folded node has the id of its first instance."""
        edges, ids, nodes = numbered_edges(dag), list(dag.nodes), list(dag.nodes.values())
        anchors = [index for index, node in enumerate(nodes) if self._is_anchor(node)]
        patterns = Repeats(nodes, edges, self.max_depth).around(anchors)
        columns = [column for pattern in patterns for column in zip(*pattern, strict=True)]
        clusters = {member: column for column in columns for member in column}
        coarse = ExecutionDAG()
        for index, node_id in enumerate(ids):
            if (members := clusters.get(index, (index,)))[0] == index:
                coarse.nodes[node_id] = _folded({ids[each]: nodes[each] for each in members})
        seen: set[Edge] = set()
        for source, target, kind in edges:
            first, second = (ids[clusters.get(end, (end,))[0]] for end in (source, target))
            if source in clusters or target in clusters:
                if (first, second, kind) in seen or (first == second and source != target):
                    continue
                seen.add((first, second, kind))
            coarse.edges.append((first, second, kind))
        self._details = _details(patterns, nodes, edges)
        return coarse

    def get_stats(self) -> dict[str, Any]:
        """Of the last `coarsen`."""
        return {
            "pattern_count": len(self._details),
            "total_instances": sum(each["instance_count"] for each in self._details),
            "nodes_saved": sum(each["nodes_saved"] for each in self._details),
            "pattern_details": deepcopy(self._details),
        }

    def _is_anchor(self, node: DAGNode) -> bool:
        name, patterns = str(node.name), self.anchor_patterns
        is_named = not patterns or any(each in name or fnmatchcase(name, each) for each in patterns)
        return is_named and node.node_type != VARIABLE


def _patterns(given: Any) -> list[str]:
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str):
        patterns = list(given)
        if all(isinstance(pattern, str) for pattern in patterns):
            return patterns
    raise ValueError(f"`anchor_patterns` must be a list of strings, not {shown(given)}.")


def _folded(members: dict[int, DAGNode]) -> DAGNode:
    node_id, first = next(iter(members.items()))
    nodes = list(members.values())
    originals = [
        original
        for key, node in members.items()
        for original in (attribute(node, "cluster_info") or {}).get("original_ids", [key])
    ]
    attributes = _copied(first.attributes or {})
    attributes["cluster_info"] = {
        "is_clustered": len(originals) > 1,
        "instance_count": len(originals),
        "original_ids": originals,
        "representative_id": node_id,
    }
    performance = _summed(nodes) if len(nodes) > 1 else _copied(first.performance or {})
    return DAGNode(node_id, first.name, first.node_type, performance, attributes)


def _copied(value: Any) -> Any:
    """Only containers: a snapshot may hold an object that is large, or that refuses a copy."""
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value


def _summed(nodes: Sequence[DAGNode]) -> dict[str, Any]:
    """Other figures are left out, since one instance's would be false for all."""

    def given(key: str) -> list[Any]:
        return [value for node in nodes if (value := figure(node, key)) is not None]

    counts = given("call_count")
    performance: dict[str, Any] = {"call_count": sum(counts) + len(nodes) - len(counts)}
    if given("execution_time") or given("execution_time_ms"):
        total = math.fsum(map(seconds, nodes))
        performance |= {"execution_time": total, "execution_time_ms": total * 1000}
    if totals := given("total_time"):
        performance["total_time"] = math.fsum(totals)
    if sizes := given("memory_usage"):
        performance["memory_usage"] = sum(sizes)
    if peaks := given("peak_memory_mb"):
        performance["peak_memory_mb"] = max(peaks)
    return performance


def _details(
    patterns: list[Pattern], nodes: Sequence[DAGNode], edges: Sequence[Edge]
) -> list[dict[str, Any]]:
    places = {
        node: (index, column)
        for index, pattern in enumerate(patterns)
        for column, node in enumerate(pattern[0])
    }
    wiring: list[set[tuple[int, int, str]]] = [set() for _ in patterns]
    for source, target, kind in edges:
        if source in places and target in places and places[source][0] == places[target][0]:
            wiring[places[source][0]].add((places[source][1], places[target][1], str(kind)))
    details = []
    for (first, *others), inner in zip(patterns, wiring, strict=True):
        shape = ascii(([signature(nodes[node]) for node in first], sorted(inner)))
        details.append(
            {
                "hash": hashlib.sha256(shape.encode()).hexdigest()[:16],
                "instance_count": 1 + len(others),
                "nodes_per_instance": len(first),
                "nodes_saved": len(others) * len(first),
            }
        )
    return details
