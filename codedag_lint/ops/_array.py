"""A NumPy array as kernels see it, and its transfer to and from a device."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _reasons
from ._reasons import require

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray

    from ._forms import Form

#: What a creator's kernel is given first. It gives the device for so many elements, or declines.
Place = Callable[[int], "torch.device"]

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
    "c8": "complex64",
    "c16": "complex128",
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
    require(code not in ("f8", "c16") or device.type != "mps", _reasons.DTYPE)
    held: torch.dtype = getattr(torch, _HELD_AS[code])
    return held


def dense_strides(shape: Sequence[int], itemsize: int, order: str = "C") -> tuple[int, ...]:
    if order == "F":
        return dense_strides(shape[::-1], itemsize)[::-1]
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def upload(host: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A tensor that shares no memory with `host`, even on the CPU."""
    import torch

    held = torch_dtype(host.dtype, device)
    # Pillow's mode 1 gives booleans whose bytes are 255. Only 0 and 1 are defined on a device.
    require(held != torch.bool or host.view("uint8").max(initial=0) <= 1, _reasons.VALUES)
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

    host = np.frombuffer(content, dtype).reshape(shape)
    # Widened here, it is complete when the copy returns, and so any stream may read it.
    return upload(host.astype(np.int32) if host.dtype == np.uint16 else host, device)


def _copy(target: torch.Tensor, source: torch.Tensor) -> None:
    is_large = source.device.type == "cpu" and source.ndim == 3 and source.nbytes > 1 << 24
    if is_large and source[0].nbytes > 1 << 18 and source.stride(1) == target.stride(2) == 1:
        # A transpose is slow from main memory, so each matrix is first read in its own order.
        for index in range(len(source)):
            target[index : index + 1].copy_(source[index : index + 1].clone())
    else:
        target.copy_(source)


def _as_it_lies(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor on the CPU, by one plain copy, which takes no memory of its device."""
    steps = tensor.stride()
    span = 1 + sum(step * (length - 1) for step, length in zip(steps, tensor.shape, strict=True))
    return tensor.as_strided((span,), (1,)).cpu().as_strided(tensor.shape, steps)


class Array:
    """An input or a result of a kernel. Its values never change.

    `dtype`, `shape` and `strides` are those of the NumPy array that it stands for, whatever the
    tensor's own are, and `form` says if the host sees something else, such as a Pillow image. A
    result without axes is a NumPy scalar. A host input is uploaded when `tensor` is first read, so
    a kernel that declines before then has cost no copy.

    Where `batch` is set, the input describes one item and its tensor holds that many, along an
    extra first axis. A result then has that axis too, and its `strides` may leave it out.
    """

    __slots__ = ("_tensor", "batch", "device", "dtype", "form", "host", "load", "shape", "strides")
    _tensor: torch.Tensor | None
    device: torch.device
    host: NDArray[Any] | None
    #: Gives the tensor, where that is part of a larger transfer.
    load: Callable[[torch.device], torch.Tensor] | None

    def __init__(
        self,
        tensor: torch.Tensor,
        dtype: np.dtype[Any],
        strides: tuple[int, ...] | None = None,
        form: Form | None = None,
    ) -> None:
        shape = tuple(tensor.shape)
        dense = dense_strides(shape, dtype.itemsize)
        strides = dense if strides is None else dense[: len(shape) - len(strides)] + strides
        self._describe(dtype, shape, strides, form, None)
        self._tensor, self.device = tensor, tensor.device

    def _describe(
        self,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        form: Form | None,
        host: NDArray[Any] | None,
    ) -> Array:
        self.dtype, self.shape, self.strides = dtype, shape, strides
        self.form, self.host = form, host
        self._tensor = self.load = None
        self.batch = 0
        return self

    @classmethod
    def on_host(cls, host: NDArray[Any], form: Form | None = None) -> Array:
        """An input whose `device` is still to be set."""
        return cls.__new__(cls)._describe(host.dtype, host.shape, host.strides, form, host)

    def share(self) -> Array:
        """The same values, in an object whose `device` can be set without affecting this one."""
        return Array(self.tensor, self.dtype, self.strides, self.form)

    def view(self, view: View) -> Array:
        return Array(view.on_device(self.tensor), self.dtype, view.strides, self.form)

    def item(self, index: int, form: Form | None) -> Array:
        """One entry along the first axis. Reading it uploads them all."""
        host = None if self.host is None else self.host[index]
        item = Array.__new__(Array)
        item._describe(self.dtype, self.shape[1:], self.strides[1:], form, host)
        item.load = lambda device: self.on(device)[index]
        if host is None:
            item.device = self.device
        return item

    def standing_for(self, batch: int, load: Callable[[torch.device], torch.Tensor]) -> Array:
        """An input for a whole batch of items like this one."""
        whole = Array.__new__(Array)
        whole._describe(self.dtype, self.shape, self.strides, self.form, self.host)
        whole.batch, whole.load = batch, load
        return whole

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def kind(self) -> str:
        return "array" if self.form is None else self.form.kind

    @property
    def tensor(self) -> torch.Tensor:
        if self._tensor is None and self.load is not None:
            self._tensor = self.load(self.device)
        elif self._tensor is None:
            assert self.host is not None
            self._tensor = constant(self.host, self.device)
        elif self._tensor.device != self.device:
            self._tensor = self._tensor.to(self.device)
        return self._tensor

    def on(self, device: torch.device) -> torch.Tensor:
        self.device = device
        return self.tensor

    def blank(self) -> NDArray[Any]:
        """A NumPy array of this shape, type and strides, whose memory is not initialised."""
        import numpy as np

        if not self.size:
            return np.empty(self.shape, self.dtype)
        reach = [step * (length - 1) for step, length in zip(self.strides, self.shape, strict=True)]
        extent = sum(map(abs, reach)) + self.dtype.itemsize
        if extent == self.size * self.dtype.itemsize and min(self.strides, default=0) >= 0:
            return np.ndarray(self.shape, self.dtype, strides=self.strides)
        start = -sum(step for step in reach if step < 0)
        return np.ndarray(self.shape, self.dtype, np.empty(extent, np.uint8), start, self.strides)

    def download(self) -> NDArray[Any]:
        """A new, writable NumPy array."""
        try:
            return self._filled_from(self.tensor)
        except RuntimeError:  # torch reorders and converts on the device, which may be full.
            return self._filled_from(_as_it_lies(self.tensor))

    def _filled_from(self, tensor: torch.Tensor) -> NDArray[Any]:
        import numpy as np
        import torch

        host = self.blank()
        dense = host if host.flags.owndata else np.empty(self.shape, self.dtype)
        if self.dtype == "uint16":
            torch.from_numpy(dense.view("int16")).copy_(tensor.to(torch.int16))
        else:
            _copy(torch.from_numpy(dense.view(self.dtype.str)), tensor)
        if dense is not host:
            host[...] = dense
        return host

    def wrap(self, values: NDArray[Any]) -> Any:
        """The host object that holds these values."""
        if self.form is not None:
            return self.form.wrap(values)
        return values if self.shape else values[()]

    def to_host(self) -> Any:
        """A new host object that shares memory with nothing."""
        return self.wrap(self.download() if self.host is None else self.host.copy(order="K"))


class View(NamedTuple):
    """The same rearrangement of an array and of a tensor, and the layout that it gives."""

    on_host: Callable[[NDArray[Any]], NDArray[Any]]
    #: It is also given tensors of indices, so it must suit any element type.
    on_device: Callable[[torch.Tensor], torch.Tensor]
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Alias(NamedTuple):
    """A kernel's result where the original returns its first input, or a view of it.

    That input must be a kept value.
    """

    values: Array
    #: None stands for the input itself.
    view: View | None = None
    #: The original has written these `values` to its input, which holds them from then on.
    written: bool = False
