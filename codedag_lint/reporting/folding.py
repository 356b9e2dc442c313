"""A graph as it is shown: a box for each node, or for all its repeats."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

from codedag_lint.graph.dag import CALLS, VARIABLE, DAGNode, Edge

#: A graph of up to this many nodes is shown node by node.
MAX_UNFOLDED = 60
_PLACE = ("context", "filename", "row", "column", "process")


def _number(table: object, key: str) -> float:
    """Graphs are also made by hand, so a figure may be missing or be no figure at all."""
    value = table.get(key) if isinstance(table, Mapping) else None
    return float(value) if isinstance(value, Real) and 0 < float(value) < math.inf else 0.0


def _seconds(node: DAGNode) -> float:
    given = node.performance
    return _number(given, "execution_time") or _number(given, "execution_time_ms") / 1000


def _calls(node: DAGNode) -> int:
    instances = _number(_attribute(node, "cluster_info"), "instance_count")
    return int(_number(node.performance, "call_count") or instances or 1)


def _attribute(node: DAGNode, key: str) -> Any:
    return (node.attributes or {}).get(key)


@dataclass(eq=False)
class Box:
    nodes: list[DAGNode]
    #: The label of its partition.
    group: str | None

    @property
    def name(self) -> str:
        return str(self.nodes[0].name)

    @property
    def kind(self) -> str:
        return self.nodes[0].node_type

    @cached_property
    def seconds(self) -> float:
        return sum(map(_seconds, self.nodes))

    @cached_property
    def calls(self) -> int:
        return sum(map(_calls, self.nodes))

    @cached_property
    def bytes(self) -> float:
        """Of its largest array."""
        return max(_number(_attribute(node, "variable_snapshot"), "bytes") for node in self.nodes)

    def shared(self, key: str) -> str:
        """The attribute as text, if all its nodes agree on it."""
        values = {str(_attribute(node, key) or "") for node in self.nodes}
        return values.pop() if len(values) == 1 else ""

    def position(self, *, short: bool) -> str:
        name = os.path.basename(self.shared("filename")) if short else self.shared("filename")
        return ":".join(filter(None, [name, self.shared("row")])) if name else ""

    def array(self) -> tuple[list[str], str]:
        """The shape and the dtype, with `*` for what differs between the repeats."""
        snapshots = [_attribute(node, "variable_snapshot") for node in self.nodes]
        tables = [snapshot for snapshot in snapshots if isinstance(snapshot, Mapping)]
        shapes = [t["shape"] for t in tables if isinstance(t.get("shape"), list | tuple)]
        shape = ["*"]
        if len({len(lengths) for lengths in shapes}) <= 1:
            shape = [_agreed(lengths) for lengths in zip(*shapes, strict=True)]
        return shape, _agreed(table.get("dtype") or "" for table in tables)


def _agreed(values: Iterable[object]) -> str:
    texts = set(map(str, values))
    return "*" if len(texts) > 1 else "".join(texts)


#: The source, the target and the type.
Link = tuple[Box, Box, str]


@dataclass
class Sketch:
    boxes: list[Box]
    #: With the number of edges that each stands for.
    links: Counter[Link]
    #: The time of the whole graph, and that of each partition, whatever is left out.
    seconds: float
    groups: dict[str, float]
    #: How it differs from the graph, as sentences.
    notes: list[str] = field(default_factory=list)


def _groups(
    nodes: Mapping[int, DAGNode], edges: Sequence[Edge], partitions: Mapping[int, object]
) -> dict[int, str]:
    """A variable without a partition goes with its neighbours, if they agree."""
    groups = {
        number: f"Partition {value}" if isinstance(value, Real) else str(value)
        for number, value in partitions.items()
        if value is not None
    }
    around: defaultdict[int, set[str | None]] = defaultdict(set)
    for source, target, _ in edges if groups else ():
        for one, other in ((source, target), (target, source)):
            if one not in groups and nodes[one].node_type == VARIABLE:
                around[one].add(groups.get(other))
    for number, (group, *others) in around.items():
        if group is not None and not others:
            groups[number] = group
    return groups


def _identities(nodes: Mapping[int, DAGNode], edges: Sequence[Edge]) -> dict[int, Hashable]:
    """Equal for repeats. One name serves many values, so a variable is also known by its maker."""
    places = {
        number: (node.node_type, str(node.name), *(str(_attribute(node, key)) for key in _PLACE))
        for number, node in nodes.items()
    }
    makers = defaultdict(set)
    for source, target, kind in edges:
        if kind != CALLS and nodes[target].node_type == VARIABLE:
            makers[target].add(places[source])
    return {number: (place, frozenset(makers.get(number, ()))) for number, place in places.items()}


def fold(
    nodes: Iterable[DAGNode], edges: Iterable[Edge], partitions: Mapping[int, object]
) -> Sketch:
    """Edges to nodes that are not given are ignored, so that part of a graph can be drawn."""
    by_id = {node.node_id: node for node in nodes}
    inner = [edge for edge in edges if edge[0] in by_id and edge[1] in by_id]
    groups = _groups(by_id, inner, partitions)
    identities = _identities(by_id, inner) if len(by_id) > MAX_UNFOLDED else {}
    boxes: dict[Hashable, Box] = {}
    box_of = {}
    for number, node in by_id.items():
        key = identities.get(number, number), groups.get(number)
        box_of[number] = boxes.setdefault(key, Box([], groups.get(number)))
        box_of[number].nodes.append(node)
    links = Counter((box_of[source], box_of[target], kind) for source, target, kind in inner)
    sketch = Sketch(list(boxes.values()), links, sum(box.seconds for box in boxes.values()), {})
    for box in sketch.boxes:
        if box.group is not None:
            sketch.groups[box.group] = sketch.groups.get(box.group, 0) + box.seconds
    if len(boxes) < len(by_id):
        sketch.notes.append(f"Repeats are folded: {len(by_id):,} nodes become {len(boxes):,}.")
    return sketch
