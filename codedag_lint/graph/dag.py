"""The nodes and edges of a run."""

from dataclasses import dataclass, field
from typing import Any

FUNCTION, VARIABLE, OPERATOR = "function_call", "variable", "operator"
NODE_TYPES = (FUNCTION, VARIABLE, OPERATOR)

#: From an operation that takes no array to its result.
CREATES = "creates"
#: From a variable to an operation that reads it.
USES = "uses"
#: From an operation to a result that it computes from arrays.
PRODUCES = "produces"
#: From a function to an operation in its body.
CALLS = "calls"
EDGE_TYPES = (CREATES, USES, PRODUCES, CALLS)

#: The source's id, the target's id and the type.
Edge = tuple[int, int, str]


@dataclass
class DAGNode:
    """`docs/graphs.md` lists the keys of `performance` and `attributes`. Any may be missing."""

    node_id: int
    name: str
    node_type: str
    performance: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass
class ExecutionDAG:
    nodes: dict[int, DAGNode] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
