"""Gives each move its device. With several, a k-way cut evens their loads."""

import networkx as nx

from codedag_lint.graph.dag import FUNCTION, USES, DAGNode, ExecutionDAG
from codedag_lint.optimizer.kway import KWayPartitioner
from codedag_lint.planning.choices import Move
from codedag_lint.tracing.trace import Trace


def device_names(device: str, count: int) -> list[str]:
    """They count up from the one that was named. There is only one CPU, and one MPS device."""
    kind, _, index = device.partition(":")
    if count == 1 or kind in ("cpu", "mps"):
        return [device] * count
    return [f"{kind}:{int(index or 0) + offset}" for offset in range(count)]


def spread(moves: list[Move], trace: Trace, devices: list[str]) -> dict[str, str]:
    """Returns each partition's device. A site has the same one on all its call paths."""
    joined = nx.Graph()
    joined.add_edges_from((move, site) for move in moves for site in move.sites)
    order = {move: number for number, move in enumerate(moves)}
    parts = nx.connected_components(joined)
    clusters = [sorted(filter(order.__contains__, part), key=order.__getitem__) for part in parts]
    dag = ExecutionDAG()
    owner: dict[int, int] = {}
    for number, cluster in enumerate(clusters):
        load = {"execution_time": max(move.after for move in cluster)}
        dag.nodes[number] = DAGNode(number, cluster[0].sites[0].name, FUNCTION, load)
        owner |= {stage.id: number for move in cluster for stage in move.stages}
    ends = ((owner.get(flow.producer), owner.get(flow.consumer)) for flow in trace.flows)
    dag.edges = [(a, b, USES) for a, b in ends if a is not None and b is not None and a != b]
    partitions = KWayPartitioner(k=len(devices)).partition(dag)
    for device, partition in zip(devices, partitions, strict=False):
        for move in (move for number in partition.nodes for move in clusters[number]):
            move.device = device
    return {str(number): devices[number] for number in range(len(partitions))}
