"""The pretended GPUs of one node: which are visible, which is current, and what is on each."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from typing import Any

import torch
from torch.utils.data import get_worker_info

from codedag_lint.simulator.cluster.events import DATA, HIDDEN, LISTED, SET_DEVICE
from codedag_lint.simulator.internals import disguise

VISIBLE = "CUDA_VISIBLE_DEVICES"
#: An attribute of a storage, which views share. A tensor's own would be saved in checkpoints, and
#: a weak reference to it would stop `Module.to` from swapping it.
_LABEL = "_codedag_device"
_DEVICE = torch.device


class _Current(threading.local):
    index = 0


class Node:
    def __init__(self) -> None:
        self.devices = 0
        self.chosen: Callable[[int, str], None] = lambda _index, _how: None
        self.current = _Current()
        #: The device that data was last put on.
        self.latest: int | None = None
        #: The device of each DTensor, once a mesh of GPUs is made.
        self.mesh: int | None = None
        self.sharded: tuple[type, ...] = ()
        self._visible: list[int] | None = None
        self._told: set[tuple[int, str]] = set()
        self._pid = os.getpid()

    @property
    def is_initialized(self) -> bool:
        return self._pid == os.getpid() and self._visible is not None

    def visible(self) -> list[int]:
        """The node's own index of each device that the script can name."""
        if self._visible is not None and (self.is_initialized or get_worker_info()):
            return self._visible
        if VISIBLE not in os.environ:
            return list(range(self.devices))
        listed = []
        for word in os.environ[VISIBLE].split(","):
            if not word.strip().isdecimal():  # CUDA too stops at the first entry that is invalid.
                break
            listed.append(int(word))
        return listed

    def claim(self, index: int, how: str) -> None:
        """Records a use of a device. As in CUDA, the first use settles which are visible."""
        if ((index, how) in self._told and self.is_initialized) or get_worker_info():
            return
        visible = self.visible()
        if not self.is_initialized:
            self._pid, self._visible, self._told = os.getpid(), visible, set()
            for listed in visible if VISIBLE in os.environ else ():
                self.chosen(listed, LISTED)
        self._told.add((index, how))
        if index < len(visible):
            self.chosen(visible[index], how)
        else:
            self.chosen(index, HIDDEN if VISIBLE in os.environ else how)

    def select(self, index: int) -> None:
        if index >= 0:
            self.claim(index, SET_DEVICE)
            self.current.index = index

    def index_of(self, device: object) -> int | None:
        """The index that an argument names, or None if it names no GPU."""
        if isinstance(device, str) and device.startswith("cuda"):
            device = _DEVICE(device)
        if isinstance(device, _DEVICE):
            if device.type != "cuda":
                return None
            return self.current.index if device.index is None else device.index
        if isinstance(device, bool) or not isinstance(device, Integral):
            return None
        if (index := int(device)) < 0:
            raise RuntimeError("Device index must not be negative")
        return index

    def gpu(self, device: object) -> int:
        """For an argument that must name a GPU. None is the current one."""
        if device is None:
            return self.current.index
        index = self.index_of(getattr(device, "idx", device))
        if index is None:
            raise ValueError(f"Expected a cuda device, but got: {device}")
        return index

    def receive(self, index: int) -> None:
        self.claim(index, DATA)
        self.latest = index


node = Node()


def storage_of(tensor: torch.Tensor) -> Any:
    """None where it has none that holds data. Call it with overrides off."""
    with suppress(RuntimeError):
        if not tensor.is_meta:
            return (
                disguise.sparse_values(tensor) if tensor.is_sparse else tensor
            ).untyped_storage()
    return None


def label_of(storage: object) -> int | None:
    return getattr(storage, _LABEL, None)


def set_label(storage: object, index: int | None) -> None:
    if storage is not None:
        setattr(storage, _LABEL, index)


def label(tensor: torch.Tensor, index: int | None) -> None:
    with disguise.without_overrides():
        set_label(storage_of(tensor), index)


def device_of(tensor: torch.Tensor) -> int | None:
    """The index of the GPU that the script believes it is on."""
    if node.latest is None:
        return None
    with disguise.without_overrides():
        storage = storage_of(tensor)
    if storage is not None and isinstance(tensor, node.sharded) and not hasattr(storage, _LABEL):
        return node.mesh
    return label_of(storage)
