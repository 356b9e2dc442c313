"""A NumPy array as kernels see it, and its transfer to and from a device."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _reasons
from ._reasons import require

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray

# torch has almost no kernels for uint16, so such values are held as int32.
_HELD_AS = {
    "b1": "bool",
    "u1": "uint8",
    "i1": "int8",
    "u2": "int32",
    "i2": "int16",
    "i4": "int32",
    "i8": "int64",
    "f2": "float16",
    "f4": "float32",
    "f8": "float64",
}
#: Arrays up to this many bytes, such as a mean or a lookup table, are uploaded once.
_CONSTANT_BYTES = 4096


def is_plain_array(value: object) -> bool:
    """Subclasses give operations other meanings, so they are left to the original."""
    return type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)


def torch_dtype(dtype: np.dtype[Any], device: torch.device) -> torch.dtype:
    """The type that holds `dtype` on `device`. Declines if there is none."""
    import torch

    code = dtype.str[1:]
    require(code in _HELD_AS and dtype.isnative and dtype.metadata is None, _reasons.DTYPE)
    require(code != "f8" or device.type != "mps", _reasons.DTYPE)
    held: torch.dtype = getattr(torch, _HELD_AS[code])
    return held


def dense_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def upload(host: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A tensor that shares no memory with `host`, even on the CPU."""
    import torch

    held = torch_dtype(host.dtype, device)
    steps_suit_torch = all(step >= 0 and step % host.itemsize == 0 for step in host.strides)
    shareable = steps_suit_torch and host.flags.writeable and host.flags.aligned
    if not shareable:
        host = host.copy(order="K")
    if host.dtype == "uint16":
        return torch.from_numpy(host.view("int16")).to(device).to(held) & 0xFFFF
    # By name, because two C types can have one size and torch knows only one of them.
    return torch.from_numpy(host.view(host.dtype.str)).to(device, copy=shareable)


def constant(host: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Like `upload`, but a small array is cached by its content. Never write to the result."""
    if host.nbytes > _CONSTANT_BYTES:
        return upload(host, device)
    torch_dtype(host.dtype, device)
    return _cached_constant(host.tobytes(), host.dtype.str, host.shape, device)


@lru_cache(maxsize=256)
def _cached_constant(
    content: bytes, dtype: str, shape: tuple[int, ...], device: torch.device
) -> torch.Tensor:
    import numpy as np

    return upload(np.frombuffer(content, dtype).reshape(shape), device)


class Array:
    """An input or a result of a kernel. Its values never change.

    `dtype`, `shape` and `strides` are those of the NumPy array that it stands for, whatever the
    tensor's own are. A host input is uploaded when `tensor` is first read, so a kernel that
    declines before then has cost no copy.
    """

    __slots__ = ("_tensor", "device", "dtype", "host", "shape", "strides")
    _tensor: torch.Tensor | None
    device: torch.device
    host: NDArray[Any] | None

    def __init__(
        self, tensor: torch.Tensor, dtype: np.dtype[Any], strides: tuple[int, ...] | None = None
    ) -> None:
        self._tensor = tensor
        self.host = None
        self.device = tensor.device
        self.dtype = dtype
        self.shape = tuple(tensor.shape)
        self.strides = strides or dense_strides(self.shape, dtype.itemsize)

    @classmethod
    def on_host(cls, host: NDArray[Any]) -> Array:
        """An input whose `device` is still to be set."""
        array = cls.__new__(cls)
        array._tensor = None
        array.host = host
        array.dtype, array.shape, array.strides = host.dtype, host.shape, host.strides
        return array

    def share(self) -> Array:
        """The same values, in an object whose `device` can be set without affecting this one."""
        return Array(self.tensor, self.dtype, self.strides)

    def transpose(self, axes: tuple[int, ...]) -> Array:
        strides = tuple(self.strides[axis] for axis in axes)
        return Array(self.tensor.permute(axes), self.dtype, strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def tensor(self) -> torch.Tensor:
        if self._tensor is None:
            assert self.host is not None
            self._tensor = constant(self.host, self.device)
        elif self._tensor.device != self.device:
            self._tensor = self._tensor.to(self.device)
        return self._tensor

    def download(self) -> NDArray[Any]:
        """A new, writable NumPy array that owns its memory."""
        import numpy as np
        import torch

        host: NDArray[Any] = np.ndarray(self.shape, self.dtype, strides=self.strides)
        if self.dtype == "uint16":
            torch.from_numpy(host.view("int16")).copy_(self.tensor.to(torch.int16))
        else:
            torch.from_numpy(host.view(self.dtype.str)).copy_(self.tensor)
        return host

    def copy_to_host(self) -> NDArray[Any]:
        return self.download() if self.host is None else self.host.copy(order="K")


class Alias(NamedTuple):
    """A kernel's result where the original returns its first input, or a view of it.

    That input must be a kept value. It holds these `values` from then on.
    """

    values: Array
    #: How the view is transposed. None stands for the input itself.
    axes: tuple[int, ...] | None = None
