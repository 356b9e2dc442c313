"""Writes the result of an optimisation into a folder."""

import json
from pathlib import Path
from typing import Any

from codedag_lint.catalog import plan as plans
from codedag_lint.graph.dag import ExecutionDAG
from codedag_lint.optimizer.partition import Partition
from codedag_lint.reporting.dataflow import GraphvizDataflowVisualizer

VERSION = 1
_FORMAT = "codedag-optimization"
_RESULT, _PLAN, _PICTURE = "optimization.json", "migration_plan.json", "partitions.svg"


def export(result: dict[str, Any], plan: dict[str, Any], folder: Path) -> None:
    _check_ours(folder)
    dag, partitions = result["coarsened_dag"], result["optimized_partitions"]
    document = {
        "format": _FORMAT,
        "version": VERSION,
        "statistics": result["statistics"],
        "kway_partitions": _partitions(result["kway_partitions"], dag),
        "optimized_partitions": _partitions(partitions, dag),
        "coarsened_dag": _graph(dag),
    }
    files = {_RESULT: document, _PLAN: {"version": plans.VERSION, **plan}}
    texts = {
        name: json.dumps(each, indent=2, skipkeys=True, default=str) for name, each in files.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(f"{text}\n", encoding="utf-8")
    # If the picture fails, that of an earlier graph must not pass for it.
    (folder / _PICTURE).unlink(missing_ok=True)
    owners = {node_id: partition.id for partition in partitions for node_id in partition.nodes}
    GraphvizDataflowVisualizer().generate_dataflow_svg(
        dag.nodes.values(), dag.edges, folder / _PICTURE, "Partitions", partitions=owners
    )


def _check_ours(folder: Path) -> None:
    """Only the files of an earlier export are replaced."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"`export_dir` must be a folder, and {folder} is a file.")
    taken = [name for name in (_RESULT, _PLAN, _PICTURE) if (folder / name).exists()]
    if not taken:
        return
    try:
        earlier = json.loads((folder / _RESULT).read_bytes())
    except (OSError, ValueError):
        earlier = None
    if not isinstance(earlier, dict) or earlier.get("format") != _FORMAT:
        raise ValueError(
            f"{folder / taken[0]} is not from an earlier export. Choose another `export_dir`."
        )
    if earlier.get("version") != VERSION:
        raise ValueError(
            f"{folder / _RESULT} is from a newer codedag-lint. Choose another `export_dir`."
        )


def _partitions(partitions: list[Partition], dag: ExecutionDAG) -> list[dict[str, Any]]:
    return [
        vars(partition)
        | {"nodes": [node_id for node_id in dag.nodes if node_id in partition.nodes]}
        for partition in partitions
    ]


def _graph(dag: ExecutionDAG) -> dict[str, Any]:
    return {
        "nodes": [
            {
                "id": node_id,
                "name": node.name,
                "type": node.node_type,
                "performance": node.performance,
                "attributes": node.attributes,
            }
            for node_id, node in dag.nodes.items()
        ],
        "edges": [
            {"source": source, "target": target, "type": kind} for source, target, kind in dag.edges
        ],
    }
