"""The graph of a trace, and the conventions that the nodes of every traced graph follow."""

from collections import Counter
from typing import Any

from codedag_lint.catalog.plan import ARROW
from codedag_lint.graph.builder import DAGBuilder
from codedag_lint.graph.dag import (
    CALLS,
    CREATES,
    FUNCTION,
    OPERATOR,
    PRODUCES,
    USES,
    ExecutionDAG,
)
from codedag_lint.tracing.events import Span
from codedag_lint.tracing.trace import Stage, Trace, Value

#: The name of a result that is assigned to no variable.
TEMPORARY = "temp"


def node_type(kind: str) -> str:
    return OPERATOR if kind == "operator" else FUNCTION


def performance(own: float, total: float | None, memory: int, calls: int) -> dict[str, Any]:
    return {
        "execution_time": own,
        "execution_time_ms": own * 1000,
        "memory_usage": memory,
        "peak_memory_mb": memory / (1 << 20),
        "call_count": calls,
        **({} if total is None else {"total_time": total}),
    }


def attributes(
    path: tuple[str, ...], name: str, at: Span | Stage, process: str, in_loader: bool
) -> dict[str, Any]:
    where = {"filename": at.filename, "row": at.row, "column": at.column}
    return {
        "context": ARROW.join((*path, name)),
        **where,
        "process": process,
        "in_loader": in_loader,
    }


def snapshot(value: Value) -> dict[str, Any] | None:
    if not value.dtype:
        return None
    return {"shape": list(value.shape), "dtype": value.dtype, "bytes": value.bytes}


def _add_stage(builder: DAGBuilder, stage: Stage) -> int:
    total = None if stage.kind == "operator" else stage.total_seconds
    where = stage, stage.process, stage.in_loader
    return builder.add_node(
        stage.name,
        node_type(stage.kind),
        performance(stage.own_seconds, total, stage.memory_bytes, stage.calls),
        attributes(stage.path, stage.name, *where) | {"stage": stage.id, "kind": stage.kind},
    )


def graph_of(trace: Trace) -> ExecutionDAG:
    """A node for each stage and for each of its results. A loop in the program can make a cycle."""
    builder, stages = DAGBuilder(), {stage.id: stage for stage in trace.stages}
    nodes = {stage.id: _add_stage(builder, stage) for stage in trace.stages}
    readers = {flow.consumer for flow in trace.flows}
    variables: dict[tuple[int, int], int] = {}
    versions: Counter[tuple[int | None, str]] = Counter()
    for stage in trace.stages:
        # A loader reads what its samples are made of, so it cannot also lead to them.
        parent = stage.parent
        while parent is not None and stages[parent].kind == "loader":
            parent = stages[parent].parent
        if parent is not None:
            builder.add_edge(nodes[parent], nodes[stage.id], CALLS)
        names = stage.target.split(", ")
        for index, value in enumerate(stage.outputs):
            name = names[index if len(names) == len(stage.outputs) else -1]
            name = name or ("batch" if stage.kind == "loader" else TEMPORARY)
            node = builder.add_variable_node(name, versions[stage.parent, name], snapshot(value))
            builder.dag.nodes[node].attributes["producer"] = stage.id
            versions[stage.parent, name] += 1
            variables[stage.id, index] = node
            reads = stage.inputs or stage.id in readers
            builder.add_edge(nodes[stage.id], node, PRODUCES if reads else CREATES)
    for flow in trace.flows:
        if (flow.producer, flow.output) in variables:
            builder.add_edge(variables[flow.producer, flow.output], nodes[flow.consumer], USES)
    return builder.dag
