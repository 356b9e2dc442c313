"""The images at one place in every sample of a batch: stacked on the host, or sent to a device."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import _process
from .._array import _CONSTANT_BYTES, constant
from .images import Image
from .probes import Layout

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TURNS = ("rows_reversed", "columns_reversed", "transposed")
#: A table can be viewed in a buffer only at a multiple of its element's size.
_ALIGNMENT = 8


def _empty(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """In a worker it is made in shared memory, as `default_collate` does, to save a copy."""
    if not _process.in_loader_worker():
        return torch.empty(shape, dtype=dtype, device="cpu")
    storage = torch.UntypedStorage._new_shared(math.prod(shape) * dtype.itemsize)  # type: ignore[no-untyped-call]
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage).view(shape)


def can_stack(images: list[Image]) -> bool:
    """Whether `default_collate` would give one contiguous tensor of them."""
    traits = {(each.shape, each.tables.dtype, type(each.levels)) for each in images}
    first = images[0]
    if len(traits) > 1 or len(first.shape) > 3:
        return False
    # torch refuses an array with a negative stride, and so must we.
    arrays = [each.levels for each in images if type(each.levels) is np.ndarray]
    return all(min(array.strides) >= 0 for array in arrays)


def stacked(images: list[Image]) -> torch.Tensor:
    first = images[0]
    batch = _empty((len(images), *first.shape), torch.from_numpy(first.tables).dtype)
    for image, result in zip(images, batch.numpy(), strict=True):
        image.write(result)
    return batch


def can_pack(images: list[Image]) -> bool:
    return len({(i.planes.shape, i.layout.channels, i.layout.interleaved) for i in images}) == 1


@dataclass(frozen=True)
class Packed:
    """What a device needs to finish a column, in one tensor of uint8."""

    #: The pixels. Then, if the samples differ in them, each one's tables and each one's turns.
    buffer: torch.Tensor
    #: The samples, channels, rows and columns of the pixels, whose channels may be last in memory.
    extent: tuple[int, ...]
    channels_last: bool
    #: Those of the first sample.
    tables: NDArray[Any]
    layout: Layout
    #: That of the finished batch.
    shape: tuple[int, ...]

    @classmethod
    def of(cls, images: list[Image]) -> Packed:
        first = images[0]
        extent = (len(images), *first.planes.shape)
        channels_last = first.planes.strides[0] < first.planes.strides[2]
        traits = [(each.tables.tobytes(), each.layout) for each in images]
        if traits.count(traits[0]) == len(images) and first.tables.nbytes <= _CONSTANT_BYTES:
            order = (0, 2, 3, 1) if channels_last else (0, 1, 2, 3)
            buffer = _empty(tuple(extent[axis] for axis in order), torch.uint8)
        else:
            turns = bytes(getattr(each.layout, name) for name in _TURNS for each in images)
            extra = b"".join([*(tables for tables, _ in traits), turns])
            buffer = _empty((_aligned(math.prod(extent)) + len(extra),), torch.uint8)
            buffer.numpy()[-len(extra) :] = np.frombuffer(extra, np.uint8)
        shape = (len(images), *first.shape)
        packed = cls(buffer, extent, channels_last, first.tables, first.layout, shape)
        for image, planes in zip(images, packed._planes(buffer).numpy(), strict=True):
            planes[...] = image.planes
        return packed

    def pin_memory(self) -> Packed:
        return replace(self, buffer=self.buffer.pin_memory())

    def _planes(self, buffer: torch.Tensor) -> torch.Tensor:
        count, channels, rows, columns = self.extent
        pixels = buffer.view(-1)[: math.prod(self.extent)]
        if self.channels_last:
            return pixels.view(count, rows, columns, channels).permute(0, 3, 1, 2)
        return pixels.view(self.extent)

    def finished(self, device: torch.device, count: int | None = None) -> torch.Tensor:
        """The batch on the device, or its first `count` samples. Nothing is calculated there."""
        buffer = _uploaded(self.buffer, device)
        planes, layout = self._planes(buffer)[:count], self.layout
        if layout.channels != tuple(range(planes.shape[1])):
            planes = torch.stack([planes[:, channel] for channel in layout.channels], 1)
        if buffer.ndim > 1:
            tables = constant(self.tables, device)
            for name in _TURNS:
                planes = _turned(planes, name) if getattr(layout, name) else planes
        else:
            flags = len(_TURNS) * self.extent[0]
            extra = buffer[_aligned(math.prod(self.extent)) : -flags]
            tables = extra.view(torch.from_numpy(self.tables).dtype)
            known = self.buffer[-flags:].view(len(_TURNS), -1).tolist()
            for name, wanted, on_host in zip(
                _TURNS, buffer[-flags:].view(3, -1), known, strict=True
            ):
                if all(on_host):
                    planes = _turned(planes, name)
                elif any(on_host):
                    chosen = wanted[:count].bool().view(-1, 1, 1, 1)
                    planes = torch.where(chosen, _turned(planes, name), planes)
        rows = planes.shape[1] * (1 if buffer.ndim > 1 else len(planes))
        starts = torch.arange(0, 256 * rows, 256, dtype=torch.int32, device=device)
        index = planes + starts.view(-1, planes.shape[1], 1, 1)
        index = index.permute(0, 2, 3, 1) if layout.interleaved else index
        return tables.view(-1).index_select(0, index.reshape(-1)).view(-1, *self.shape[1:])


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _turned(planes: torch.Tensor, turn: str) -> torch.Tensor:
    if turn == "transposed":
        return planes.transpose(2, 3)
    return planes.flip(2 if turn == "rows_reversed" else 3)


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def _uploaded(host: torch.Tensor, device: torch.device) -> torch.Tensor:
    """On CUDA, the copy runs beside whatever the last step has left in the current stream."""
    if device.type != "cuda":
        return host.to(device)
    pinned = host if host.is_pinned() else host.pin_memory()
    side, current = _side_stream(device), torch.cuda.current_stream(device)
    with torch.cuda.stream(side):
        uploaded = pinned.to(device, non_blocking=True)
    current.wait_stream(side)
    # It was allocated for the side stream, which could otherwise reuse it while it is being read.
    uploaded.record_stream(current)
    return uploaded
