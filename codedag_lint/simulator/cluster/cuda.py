"""Shows a script a node with GPUs, while torch does all the work on the CPU."""

import os
from collections.abc import Callable, Iterable

import torch

from codedag_lint.simulator.cluster import binding, events, features, moving, parallel, runtime
from codedag_lint.simulator.cluster.node import VISIBLE, device_of, node
from codedag_lint.simulator.internals import disguise


def pretend(devices: int, chosen: Callable[[int, str], None]) -> None:
    """It lasts as long as the process, and its forks start with no device chosen.

    `chosen` is given the node's own index of a device, and one of the ways that `events` lists,
    the first time that the process uses that device in that way.
    """
    is_first = not node.devices
    node.devices, node.chosen = devices, chosen
    if is_first:
        os.environ.pop(VISIBLE, None)  # It speaks of this machine, and not of the cluster.
        disguise.hide_accelerators()
        for part in (runtime, moving, features, parallel, binding):
            part.install()


def communicates(tensors: Iterable[torch.Tensor]) -> None:
    """Call it with the tensors of each collective."""
    for index in {device_of(tensor) for tensor in tensors}:
        if index is not None:
            node.claim(index, events.COLLECTIVE)
