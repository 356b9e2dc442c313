"""Checks parameters, and reads the weights and edges of a graph in which any may be missing."""

import math
from numbers import Integral, Real
from typing import Any

from codedag_lint.catalog.errors import shown
from codedag_lint.graph.dag import DAGNode, Edge, ExecutionDAG


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` must be a whole number from {least}, not {shown(value)}.")
    return int(value)


def amount(name: str, value: Any, most: float = math.inf) -> float:
    if not (_is_amount(value) and value <= most):
        limit = "" if most == math.inf else f" to {most}"
        raise ValueError(f"`{name}` must be a number from 0{limit}, not {shown(value)}.")
    return float(value)


def _is_amount(value: Any) -> bool:
    is_number = isinstance(value, float) or (
        not isinstance(value, bool) and isinstance(value, Real)
    )
    return is_number and 0 <= value < math.inf


def figure(node: DAGNode, key: str) -> Any:
    """A number of the node's `performance`, or None."""
    value = (node.performance or {}).get(key)
    # A call that frees memory has a negative usage.
    freed = key == "memory_usage" and isinstance(value, Real)
    if value is not None and not _is_amount(abs(value) if freed else value):
        raise ValueError(f"Node {node.node_id!r} has {shown(value)} as its `{key}`.")
    return value


def seconds(node: DAGNode) -> float:
    return float(figure(node, "execution_time") or (figure(node, "execution_time_ms") or 0) / 1000)


def memory(node: DAGNode) -> float:
    return float(figure(node, "memory_usage") or 0)


def attribute(node: DAGNode, key: str) -> Any:
    return (node.attributes or {}).get(key)


def loads(dag: ExecutionDAG) -> list[float]:
    """Each node's time. In a graph without times, each counts as one."""
    times = [seconds(node) for node in dag.nodes.values()]
    return times if any(times) else [1.0] * len(times)


def numbered_edges(dag: ExecutionDAG) -> list[Edge]:
    """The edges, with each end as its position in `dag.nodes`, since ids can be anything."""
    if not (isinstance(getattr(dag, "nodes", None), dict) and hasattr(dag, "edges")):
        raise ValueError(f"`dag` must be an ExecutionDAG, not {shown(dag)}.")
    position = {node_id: index for index, node_id in enumerate(dag.nodes)}
    try:
        return [(position[source], position[target], kind) for source, target, kind in dag.edges]
    except KeyError as error:
        raise ValueError(f"An edge names the node {error}, which the graph lacks.") from None
    except (TypeError, ValueError):
        raise ValueError("Each edge must be `(source_id, target_id, edge_type)`.") from None
