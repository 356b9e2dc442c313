"""Turns partitions into a plan: a GPU for each partition, and a key for each call that can move."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.operations import all_operations
from codedag_lint.catalog.opspec import Parity, StrategyType
from codedag_lint.catalog.plan import ARROW, parse_plan, split_key
from codedag_lint.graph.dag import VARIABLE, DAGNode, ExecutionDAG
from codedag_lint.optimizer.inputs import attribute, seconds
from codedag_lint.optimizer.partition import Partition, owners

#: Python cannot patch operators, or the methods of types that are written in C.
UNPATCHABLE = ("operator.", "numpy.ndarray.", "cv2.CLAHE.")
#: The suffix of a row that stands for the objects of a class, such as a `Compose`.
OBJECT_CALL = ".__call__"
#: Frames of their own before Python 3.12, and never part of a key.
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")


def migration_plan(
    partitions: Sequence[Partition], dag: ExecutionDAG, gpu_count: int
) -> dict[str, Any]:
    if len({partition.id for partition in partitions}) < len(partitions):
        raise ValueError("Two partitions have the same id.")
    sides = owners(partitions, dag)
    #: The time of each key in each partition.
    times: defaultdict[str, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for node_id, node in dag.nodes.items():
        if gpu_count and node_id in sides and (key := _key(node)):
            times[key][sides[node_id]] += seconds(node)
    # A key has one device, so all its calls go with the partition that has most of their time.
    homes = {key: max(shares, key=shares.__getitem__) for key, shares in times.items()}
    moving = [0.0] * len(partitions)
    for key, side in homes.items():
        moving[side] += sum(times[key].values())
    loads = [(time, each.total_compute) for time, each in zip(moving, partitions, strict=True)]
    devices = _spread(loads, gpu_count) if gpu_count else ["cpu"] * len(partitions)
    return {
        "context_device_map": {key: devices[side] for key, side in homes.items()},
        "gpu_count": gpu_count,
        "partition_device_map": {
            partition.id: device for partition, device in zip(partitions, devices, strict=True)
        },
    }


def _spread(loads: list[tuple[float, float]], gpu_count: int) -> list[str]:
    """The heaviest first, each to the least busy GPU. A load is the time that moves, then all."""
    busy = [(0.0, 0.0, 0)] * min(gpu_count, len(loads))
    devices = [""] * len(loads)
    for side in sorted(range(len(loads)), key=loads.__getitem__, reverse=True):
        gpu = busy.index(min(busy))
        moving, total, count = busy[gpu]
        busy[gpu] = moving + loads[side][0], total + loads[side][1], count + 1
        devices[side] = f"cuda:{gpu}"
    return devices


def _key(node: DAGNode) -> str | None:
    """The node's key in a plan, if a plan can move it."""
    if node.node_type == VARIABLE or attribute(node, "process") == "forked":
        return None
    function = str(node.name)
    callers, last = split_key(str(attribute(node, "context") or ""))
    if f".{last.removesuffix(OBJECT_CALL)}".endswith(f".{function.removesuffix(OBJECT_CALL)}"):
        function = last
    elif last:
        callers += (last,)
    if not _moves(function):
        return None
    path = [caller for caller in callers if not caller.endswith(_COMPREHENSIONS)]
    # A key matches the innermost callers, so it holds without those that it cannot spell.
    keys = (ARROW.join([*path[start:], function]) for start in range(len(path) + 1))
    return next(filter(_is_well_formed, keys), None)


def _is_well_formed(key: str) -> bool:
    try:
        parse_plan({"context_device_map": {key: "cpu"}})
    except PlanError:
        return False
    return True


def _moves(function: str) -> bool:
    """Whether a redirected call would run on the device, and be worth a trip there on its own."""
    source, table = function.removesuffix(OBJECT_CALL), all_operations()
    module, _, name = source.rpartition(".")
    spec = table.get(source) or (None if name.startswith("_") else table.get(f"{module}.*"))
    if spec is None or spec.follower or name == "*" or source.startswith(UNPATCHABLE):
        return False
    parities = {parity for each in spec.variants for parity in (each.integer, each.floating)}
    is_faithful = bool(spec.kernel and parities & {Parity.EXACT, Parity.CLOSE})
    return is_faithful or spec.strategy is StrategyType.MOVE_ONLY
