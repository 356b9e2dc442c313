"""The images at one place in every sample of a batch: stacked on the host, or sent to a device."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from .._array import _CONSTANT_BYTES, constant
from . import memory, mixes
from .images import Image
from .probes import Layout

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TURNS = ("rows_reversed", "columns_reversed", "transposed")
#: An array can be viewed in a buffer only at a multiple of its element's size.
_ALIGNMENT = 8


def can_stack(images: list[Image]) -> bool:
    """Whether `default_collate` would give one contiguous tensor of them."""
    traits = {(each.shape, each.tables.dtype, type(each.levels)) for each in images}
    first = images[0]
    if len(traits) > 1 or len(first.shape) > 3:
        return False
    # torch refuses an array with a negative stride, and so must we.
    arrays = [each.levels for each in images if type(each.levels) is np.ndarray]
    return all(min(array.strides) >= 0 for array in arrays)


def stacked(images: list[Image], pool: memory.Pool) -> torch.Tensor:
    first = images[0]
    batch = pool.empty((len(images), *first.shape), first.tables.dtype)
    for image, result in zip(images, batch.numpy(), strict=True):
        image.write(result)
    return batch


def can_pack(images: list[Image]) -> bool:
    return len({(i.planes.shape, i.layout.channels, i.layout.interleaved) for i in images}) == 1


class Span(NamedTuple):
    """An array in a buffer of bytes."""

    start: int
    end: int
    dtype: torch.dtype

    def within(self, buffer: torch.Tensor) -> torch.Tensor:
        return buffer.view(-1)[self.start : self.end].view(self.dtype)


class Group(NamedTuple):
    """The samples that take one kind of step at the same point."""

    kind: tuple[str, ...]
    #: None stands for all of them.
    members: Span | None
    parameters: Span


class _Extras:
    """What follows the pixels in a buffer."""

    def __init__(self, start: int) -> None:
        self._start, self.content = start, bytearray()

    def add(self, array: NDArray[Any]) -> Span:
        dtype = torch.from_numpy(array).dtype
        if not array.size:
            return Span(0, 0, dtype)
        self.content += bytes(-(self._start + len(self.content)) % _ALIGNMENT) + array.tobytes()
        end = self._start + len(self.content)
        return Span(end - array.nbytes, end, dtype)


def _groups(images: list[Image], extras: _Extras) -> Iterator[Group]:
    drawn = [[(mix.kind, mix.parameters) for mix in image.mixes] for image in images]
    stages = [
        {index: steps[stage] for index, steps in enumerate(drawn) if stage < len(steps)}
        for stage in range(max(map(len, drawn)))
    ]
    stages += [
        {index: ((turn,), ()) for index, each in enumerate(images) if getattr(each.layout, turn)}
        for turn in _TURNS
    ]
    for stage in stages:
        for kind in dict.fromkeys(kind for kind, _ in stage.values()):
            chosen = {index: values for index, (own, values) in stage.items() if own == kind}
            members = (
                None if len(chosen) == len(images) else extras.add(np.array(list(chosen), "i8"))
            )
            yield Group(kind, members, extras.add(np.array(list(chosen.values()), np.float32)))


@dataclass(frozen=True)
class Packed:
    """What a device needs to finish a column, in one tensor of uint8."""

    #: The pixels, and then all that differs from sample to sample.
    buffer: torch.Tensor
    #: The samples, channels, rows and columns of the pixels.
    extent: tuple[int, ...]
    groups: tuple[Group, ...]
    #: Those that the samples share, or where each one's own are.
    tables: NDArray[Any] | Span
    #: That of the first sample.
    layout: Layout
    #: That of the finished batch.
    shape: tuple[int, ...]
    #: For the self-check: samples by the user's own steps, each with the error that is allowed.
    references: tuple[tuple[int, torch.Tensor, float], ...] = ()

    @classmethod
    def of(cls, images: list[Image]) -> Packed:
        first = images[0]
        extent = (len(images), *first.planes.shape)
        size = math.prod(extent)
        extras = _Extras(size)
        groups = tuple(_groups(images, extras))
        is_shared = len({each.tables.tobytes() for each in images}) == 1
        tables: NDArray[Any] | Span = first.tables
        if not is_shared or first.tables.nbytes > _CONSTANT_BYTES:
            tables = extras.add(
                np.stack([each.tables for each in images[: 1 if is_shared else None]])
            )
        buffer = memory.empty(
            (size + len(extras.content),) if extras.content else extent, torch.uint8
        )
        flat = buffer.numpy().reshape(-1)
        flat[size:] = np.frombuffer(extras.content, np.uint8)
        for image, planes in zip(images, flat[:size].reshape(extent), strict=True):
            planes[...] = image.planes
        return cls(buffer, extent, groups, tables, first.layout, (len(images), *first.shape))

    def pin_memory(self) -> Packed:
        return replace(self, buffer=self.buffer.pin_memory())

    def finished(self, device: torch.device) -> torch.Tensor:
        """The batch on the device. Its values are looked up there, so no rounding can differ."""
        buffer = _uploaded(self.buffer, device)
        planes = buffer.view(-1)[: math.prod(self.extent)].view(self.extent)
        for kind, members, span in self.groups:
            parameters = buffer.new_empty(0) if span.start == span.end else span.within(buffer)
            if members is None:
                planes = mixes.run(kind, planes, parameters)
            else:
                index = members.within(buffer)
                changed = mixes.run(kind, planes.index_select(0, index), parameters)
                planes = planes.index_copy(0, index, changed)
        if self.layout.channels != tuple(range(planes.shape[1])):
            planes = torch.stack([planes[:, channel] for channel in self.layout.channels], 1)
        own = self.tables
        tables = own.within(buffer) if isinstance(own, Span) else constant(own, device).view(-1)
        starts = torch.arange(0, len(tables), 256, dtype=torch.int32, device=device)
        index = planes + starts.view(-1, planes.shape[1], 1, 1)
        index = index.permute(0, 2, 3, 1) if self.layout.interleaved else index
        return tables.index_select(0, index.reshape(-1)).view(self.shape)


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
