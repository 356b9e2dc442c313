"""A share of a graph's nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from codedag_lint.graph.dag import ExecutionDAG
from codedag_lint.optimizer.inputs import memory, seconds


@dataclass
class Partition:
    id: int
    #: The node that it was grown from or, if that has left it, its costliest.
    center: int
    nodes: set[int] = field(default_factory=set)
    #: Seconds.
    total_compute: float = 0.0
    #: Bytes.
    total_memory: float = 0.0


def gathered(
    dag: ExecutionDAG, sides: Sequence[int], heads: Sequence[tuple[int, int]]
) -> list[Partition]:
    """A partition for each id and center in `heads`. `sides` has each node's position in those."""
    members: list[list[int]] = [[] for _ in heads]
    for node_id, side in zip(dag.nodes, sides, strict=True):
        members[side].append(node_id)
    partitions = []
    for (number, center), ids in zip(heads, members, strict=True):
        times = {node_id: seconds(dag.nodes[node_id]) for node_id in ids}
        if times and center not in times:
            center = max(times, key=times.__getitem__)
        size = math.fsum(memory(dag.nodes[node_id]) for node_id in ids)
        partitions.append(Partition(number, center, set(ids), math.fsum(times.values()), size))
    return partitions


def owners(partitions: Sequence[Partition], dag: ExecutionDAG) -> dict[int, int]:
    """For each node that has a partition, the position of that in `partitions`."""
    found: dict[int, int] = {}
    for side, partition in enumerate(partitions):
        for node_id in partition.nodes:
            if node_id not in dag.nodes:
                raise ValueError(
                    f"Partition {partition.id} has the node {node_id!r}, which the graph lacks."
                )
            if found.setdefault(node_id, side) != side:
                raise ValueError(f"Node {node_id!r} is in two partitions.")
    return found


def sides_of(partitions: Sequence[Partition], dag: ExecutionDAG) -> list[int]:
    """The same for every node, in the graph's order."""
    found = owners(partitions, dag)
    try:
        return [found[node_id] for node_id in dag.nodes]
    except KeyError as error:
        raise ValueError(
            f"Node {error} is in no partition. Pass the graph that was partitioned."
        ) from None
