"""The copies and allocations that most of a batch's time on the host goes into."""

from __future__ import annotations

import math
import operator
import sys
import weakref
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import _process
from . import probes

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The allocator keeps smaller blocks for reuse by itself.
_SMALLEST_POOLED = 1 << 20
#: Two batches are alive at once in a loop, each of which may have several images.
_MOST_POOLED = 8
#: From this many pixels on, `cv2.LUT` uses its thread pool.
_THREADED = 1 << 18


def empty(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    """In a worker it is made in shared memory, as `default_collate` does, to save a copy."""
    if not _process.in_loader_worker():
        return torch.empty(shape, dtype=dtype, device="cpu")
    storage = torch.UntypedStorage._new_shared(math.prod(shape) * dtype.itemsize)  # type: ignore[no-untyped-call]
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage).view(shape)


class Pool:
    """Reuses the memory of batches that are gone: faulting in new pages can cost more than a tail.

    A batch's storage holds a view of a block, so the block is free when that view has died.
    """

    def __init__(self) -> None:
        self._blocks: list[tuple[NDArray[Any], weakref.ref[Any]]] = []

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> torch.Tensor:
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALLEST_POOLED or _process.in_loader_worker():
            return empty(shape, torch.from_numpy(np.empty(0, dtype)).dtype)
        free = (b for b, user in self._blocks if user() is None and b.size == size)
        block = next(free, None)
        if block is None:
            # From torch: it has the usual alignment, and NumPy's huge pages can be slow to come by.
            block = empty((size,), torch.uint8).numpy()
        view = np.ndarray(shape, dtype, block)
        others = [each for each in self._blocks if each[0] is not block]
        self._blocks = [(block, weakref.ref(view)), *others][:_MOST_POOLED]
        return torch.from_numpy(view)


def _opencv(name: str) -> Any:
    """OpenCV's function, if the program has loaded it. It is several times faster than NumPy."""
    function = getattr(sys.modules.get("cv2"), name, None)
    return function if type(function) is BuiltinFunctionType and function.__name__ == name else None


def snapshot(source: NDArray[Any]) -> NDArray[Any]:
    """A copy of an image with the same axes, in whose memory each plane is whole."""
    if source.ndim == 2 or source.shape[2] > probes.MAX_CHANNELS:
        return source.copy()
    planes = np.empty(probes.source_planes(source).shape, np.uint8)
    split = _opencv("split") if source.strides[1:] == (source.shape[2], 1) else None
    targets = list(planes)
    # The self-check starts from this copy, so it cannot tell if OpenCV wrote somewhere else.
    if split is None or not all(map(operator.is_, split(source, targets), targets)):
        planes[...] = probes.source_planes(source)
    return planes.transpose(1, 2, 0)


def pillow_snapshot(image: Any) -> NDArray[Any]:
    """As `snapshot`, for the array of a Pillow image. It is read-only."""
    content = b"".join(image.tobytes("raw", band) for band in image.mode)
    planes = np.frombuffer(content, np.uint8).reshape(-1, image.height, image.width)
    return planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)


def look_up(table: NDArray[Any], levels: NDArray[Any], target: NDArray[Any]) -> None:
    is_dense = target.flags.c_contiguous
    if is_dense and table.dtype in (np.float32, np.float64) and (function := _opencv("LUT")):
        _in_bands(function, np.ascontiguousarray(levels), table, target)
    elif is_dense:
        table.take(levels, out=target, mode="wrap")
    else:
        target[...] = table.take(levels, mode="wrap")


def look_up_interleaved(
    tables: NDArray[Any], planes: list[NDArray[Any]], target: NDArray[Any]
) -> bool:
    """Fills a target whose channels are last in memory, if OpenCV can. NumPy is slow at that."""
    merge, function = _opencv("merge"), _opencv("LUT")
    suits = target.flags.c_contiguous and tables.dtype in (np.float32, np.float64)
    if not (suits and merge and function and len(planes) > 1):
        return False
    levels = merge([np.ascontiguousarray(plane) for plane in planes])
    _in_bands(function, levels, np.ascontiguousarray(tables.T)[None], target)
    return True


def _in_bands(lut: Any, levels: NDArray[Any], table: NDArray[Any], target: NDArray[Any]) -> None:
    """Each is too small for OpenCV's threads, which can hang after a fork."""
    rows = max(1, (_THREADED - 1) // levels.shape[1])
    for start in range(0, len(levels), rows):
        lut(levels[start : start + rows], table, target[start : start + rows])
