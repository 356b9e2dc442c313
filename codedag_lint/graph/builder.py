"""Builds a graph node by node."""

from collections.abc import Mapping
from typing import Any

from codedag_lint.graph.dag import (
    EDGE_TYPES,
    FUNCTION,
    NODE_TYPES,
    OPERATOR,
    VARIABLE,
    DAGNode,
    ExecutionDAG,
)


class DAGBuilder:
    def __init__(self) -> None:
        self.dag = ExecutionDAG()
        #: The id of the next node.
        self.node_counter = 0

    def add_node(
        self,
        name: str | DAGNode,
        node_type: str = FUNCTION,
        performance: Mapping[str, Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> int:
        """Adds a node by its fields, or a ready one under its own id. Returns the id."""
        if isinstance(name, DAGNode):
            node = name
        else:
            while self.node_counter in self.dag.nodes:
                self.node_counter += 1
            details = dict(performance or {}), dict(attributes or {})
            node = DAGNode(self.node_counter, name, node_type, *details)
        if node.node_type not in NODE_TYPES:
            raise ValueError(f"{node.node_type!r} is not one of the node types {NODE_TYPES}.")
        if node.node_id in self.dag.nodes:
            raise ValueError(f"The graph has a node {node.node_id} already.")
        self.dag.nodes[node.node_id] = node
        self.node_counter = max(self.node_counter, node.node_id + 1)
        return node.node_id

    def add_function_node(
        self, name: str, context: str, performance: Mapping[str, Any] | None = None
    ) -> int:
        """`context` is the call path, such as `main->process` or `main->process->cv2.resize`."""
        return self.add_node(name, FUNCTION, performance, {"context": context})

    def add_operator_node(
        self, name: str, context: str, performance: Mapping[str, Any] | None = None
    ) -> int:
        return self.add_node(name, OPERATOR, performance, {"context": context})

    def add_variable_node(self, name: str, version: int = 0, snapshot: Any = None) -> int:
        """Of an array given as `snapshot`, only the shape, dtype and size are kept."""
        attributes: dict[str, Any] = {"version": version}
        if snapshot is not None:
            attributes["variable_snapshot"] = _described(snapshot)
        return self.add_node(name, VARIABLE, None, attributes)

    def add_edge(self, source_id: int, target_id: int, edge_type: str) -> None:
        if edge_type not in EDGE_TYPES:
            raise ValueError(f"{edge_type!r} is not one of the edge types {EDGE_TYPES}.")
        for end in (source_id, target_id):
            if end not in self.dag.nodes:
                raise ValueError(f"The graph has no node {end!r}.")
        self.dag.edges.append((source_id, target_id, edge_type))

    def build(self) -> ExecutionDAG:
        return self.dag


def _described(value: Any) -> Any:
    if not all(hasattr(value, name) for name in ("shape", "dtype", "nbytes")):
        return value
    dtype = str(value.dtype).removeprefix("torch.")
    return {"shape": list(value.shape), "dtype": dtype, "bytes": int(value.nbytes)}
