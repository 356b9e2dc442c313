"""The arguments of torch.distributed that name a GPU, or that default to one."""

import inspect
from functools import wraps
from typing import Any

import torch.distributed as dist

from codedag_lint.simulator.cluster import events
from codedag_lint.simulator.cluster.node import node
from codedag_lint.simulator.cluster.patching import Function, wrap
from codedag_lint.simulator.internals import disguise, groups


def _amend(name: str, amend: Function) -> None:
    """`amend` may change the arguments, which it is given by name."""
    original = getattr(dist, name)
    signature = inspect.signature(original)

    @wraps(original)
    def amended(*values: Any, **options: Any) -> Any:
        try:
            given = signature.bind(*values, **options).arguments
        except TypeError:  # torch words it better.
            return original(*values, **options)
        amend(given)
        return original(**given)

    groups.replace(name, amended)


def _bind(given: dict[str, Any]) -> None:
    device = given.get("device_id")
    if (index := node.index_of(device)) is not None:
        if getattr(device, "index", index) is None:
            raise ValueError("Please use a device_id with index.")
        node.claim(index, events.BOUND)
        given["device_id"] = None


def _start(given: dict[str, Any]) -> None:
    if given.get("backend") is None and node.index_of(given.get("device_id")) is not None:
        given["backend"] = "nccl"
    _bind(given)


def _by_node(given: dict[str, Any]) -> None:
    if given.get("group_size") is None:
        given["group_size"] = len(node.visible())


def install() -> None:
    _amend("init_process_group", _start)
    _amend("new_group", _bind)
    _amend("new_subgroups", _by_node)

    @wrap(*disguise.object_device())
    def for_objects(original: Function, group: Any = None) -> Any:
        if node.is_initialized and dist.get_backend(group) == "nccl":
            node.claim(node.current.index, events.OBJECTS)
        return original(group)
