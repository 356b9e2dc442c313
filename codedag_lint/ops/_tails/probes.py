"""Tiny stand-ins for an image, on which a tail's steps show what they would do to it."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from .steps import MAX_CHANNELS as MAX_CHANNELS
from .steps import Kind, Step

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Rows and columns of the probe that holds every level. Primes, so that they show in its strides.
ROWS, COLUMNS = 13, 23
#: Those of the probe whose values are their own positions, which must fit in a byte.
_MAP_ROWS, _MAP_COLUMNS = 5, 7
#: The name of the step that gives a Pillow image back its type.
TO_PILLOW = "pillow"


class Layout(NamedTuple):
    """Where the values of a result come from."""

    #: For each channel of the result, that of the source.
    channels: tuple[int, ...]
    #: The result's channels are its last axis, and not its first.
    interleaved: bool
    rows_reversed: bool
    columns_reversed: bool
    #: The source's columns come before its rows.
    transposed: bool

    def arranged(self, planes: NDArray[Any]) -> NDArray[Any]:
        """Planes of the source, turned as the result's are."""
        down, across = (-1 if flag else 1 for flag in (self.rows_reversed, self.columns_reversed))
        planes = planes[..., ::down, ::across]
        return planes.swapaxes(-1, -2) if self.transposed else planes


class Probe(NamedTuple):
    #: What has become of the image of every level: an array, a tensor or a Pillow image.
    levels: Any
    #: What has become of the positions.
    positions: NDArray[Any]

    def after(self, step: Step) -> Probe:
        """Raises whatever the step does, and ValueError if it is not what its kind says."""
        positions, is_tensor = self.positions, isinstance(self.levels, torch.Tensor)
        if step.name == TO_PILLOW:
            return Probe(step.run(self.levels), positions)
        if step.name.startswith("cv2.") and min(positions.shape[:2]) <= MAX_CHANNELS:
            raise ValueError("OpenCV would take columns for channels")
        # A level that the image lacks must not warn, and one that it has must.
        with np.errstate(all="raise"):
            levels = step.run(self.levels)
        if step.kind is Kind.LAYOUT and is_tensor:
            positions = as_array(step.run(torch.from_numpy(positions.copy())))
        elif step.kind is Kind.LAYOUT:
            positions = step.run(positions)
        elif step.kind is Kind.CHANNELS_FIRST and not is_tensor:
            positions = np.atleast_3d(positions).transpose(2, 0, 1)
        expected = resized(positions.shape, {_MAP_ROWS: ROWS, _MAP_COLUMNS: COLUMNS})
        long = sorted(length for length in expected if length > MAX_CHANNELS)
        if as_array(levels).shape != expected or long != [ROWS, COLUMNS]:
            raise ValueError("the step does not keep the image whole")
        if step.kind is not Kind.VALUES:
            layout_of(positions)
        if as_array(levels).dtype.kind in "iu" and not _fits(self.levels, as_array(levels).dtype):
            raise ValueError("a float that does not fit is cast differently by vector code")
        return Probe(levels, positions)

    def tables(self, layout: Layout) -> NDArray[Any]:
        """For each channel of the result, its value for each level."""
        planes = planes_of(as_array(self.levels), layout)
        planes = planes.swapaxes(1, 2) if layout.transposed else planes
        planes = layout._replace(transposed=False).arranged(planes)
        return np.ascontiguousarray(planes.reshape(len(planes), -1)[:, :256])


def _fits(before: Any, integer: np.dtype[Any]) -> bool:
    if not isinstance(before, np.ndarray | torch.Tensor) or as_array(before).dtype.kind != "f":
        return True
    values, limits = as_array(before), np.iinfo(integer)
    return bool(limits.min - 1 < float(values.min()) and float(values.max()) < limits.max + 1)


def as_array(value: Any) -> NDArray[Any]:
    """Raises if it is not an array or a tensor that NumPy can see."""
    array = value.numpy() if isinstance(value, torch.Tensor) else value
    if type(array) is not np.ndarray or array.dtype.kind not in "biuf" or not array.dtype.isnative:
        raise ValueError("not an array of numbers")
    return array


def resized(shape: tuple[int, ...], lengths: dict[int, int]) -> tuple[int, ...]:
    return tuple(lengths.get(length, length) for length in shape)


def planes_of(result: NDArray[Any], layout: Layout) -> NDArray[Any]:
    """A view of a result, or of its probe, with three axes and the channels first."""
    planes = result.squeeze()
    if planes.ndim == 2:
        return planes[None]
    return planes.transpose(2, 0, 1) if layout.interleaved else planes


def source_planes(source: NDArray[Any]) -> NDArray[Any]:
    if source.ndim == 2:
        return source[None]
    return source.transpose(2, 0, 1) if source.shape[2] <= MAX_CHANNELS else source


def is_image(source: NDArray[Any]) -> bool:
    if source.dtype != np.uint8 or source.ndim not in (2, 3) or 0 in source.strides:
        return False
    channels, rows, columns = source_planes(source).shape
    return bool(0 < channels <= MAX_CHANNELS < min(rows, columns))


class Traits(NamedTuple):
    """All that the steps of a tail can tell of a source, but for its size and its values."""

    channels: int
    channels_last: bool
    #: The axes by their strides, the longest first.
    order: tuple[int, ...]
    #: A crop is not, and `ascontiguousarray` copies it.
    is_dense: bool

    @classmethod
    def of(cls, source: NDArray[Any]) -> Traits:
        strides = source.strides
        order = tuple(sorted(range(source.ndim), key=lambda axis: -strides[axis]))
        is_dense = source.transpose(order).flags.c_contiguous
        return cls(len(source_planes(source)), source.shape[-1] <= MAX_CHANNELS, order, is_dense)

    @classmethod
    def of_new(cls, shape: tuple[int, ...]) -> Traits:
        """Those of an image as OpenCV and Pillow make it."""
        return cls((*shape, 1)[2], len(shape) == 3, tuple(range(len(shape))), is_dense=True)


def blank(traits: Traits, shape: tuple[int, ...]) -> NDArray[Any]:
    margin = 0 if traits.is_dense else 1
    memory = np.empty([shape[axis] + margin for axis in traits.order], np.uint8)
    return memory.transpose(np.argsort(traits.order))[tuple(map(slice, shape))]


def probe_of(traits: Traits) -> Probe:
    levels, positions = _blanks(len(traits.order), traits.channels, traits.channels_last)
    like = blank(traits, levels.shape)
    like[...] = levels
    return Probe(like, positions)


@cache
def _blanks(ndim: int, channels: int, last: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    levels = np.tile(np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS), (channels, 1, 1))
    positions = np.arange(channels * _MAP_ROWS * _MAP_COLUMNS).reshape(-1, _MAP_ROWS, _MAP_COLUMNS)

    def shaped(planes: NDArray[Any]) -> NDArray[Any]:
        moved = planes[0] if ndim == 2 else planes.transpose(1, 2, 0) if last else planes
        return moved.astype(np.uint8, order="C")

    return shaped(levels), shaped(positions)


def layout_of(positions: NDArray[Any]) -> Layout:
    """Raises ValueError unless each plane is a whole plane of the source, turned the same way."""
    return _layout(positions.shape, positions.tobytes())


@cache
def _layout(shape: tuple[int, ...], content: bytes) -> Layout:
    positions = np.frombuffer(content, np.uint8).reshape(shape)
    long = [length for length in shape if length > 1]
    layout = Layout((), long[-1] <= MAX_CHANNELS, False, False, False)
    planes = planes_of(positions, layout)
    channels, corner = np.divmod(planes[:, 0, 0], _MAP_ROWS * _MAP_COLUMNS)
    row, column = divmod(int(corner[0]), _MAP_COLUMNS)
    is_transposed = planes.shape[1] == _MAP_COLUMNS
    layout = Layout(
        tuple(channels.tolist()), layout.interleaved, row > 0, column > 0, is_transposed
    )
    whole = _blanks(3, MAX_CHANNELS, False)[1]
    if not np.array_equal(planes, layout.arranged(whole[channels])):
        raise ValueError("the channels are between the rows and the columns, or a plane is cut")
    return layout
