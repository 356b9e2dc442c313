"""OpenCV's ways of extending an image."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch

from ..._array import constant, upload
from ..._reasons import require
from .images import COLUMNS, ROWS, integer

_FILTER_BORDERS = (
    cv2.BORDER_CONSTANT,
    cv2.BORDER_REPLICATE,
    cv2.BORDER_REFLECT,
    cv2.BORDER_REFLECT_101,
)


def border_type(value: Any, *, wrap: bool = False) -> int:
    # An array from NumPy is never a region of a larger image, so isolating it changes nothing.
    border = integer(value) & ~cv2.BORDER_ISOLATED
    require(border in _FILTER_BORDERS or (wrap and border == cv2.BORDER_WRAP))
    return border


@lru_cache(maxsize=512)
def _sources(
    length: int, before: int, after: int, border: int, device: torch.device
) -> torch.Tensor:
    positions = np.arange(-before, length + after, dtype=np.int64)
    if border == cv2.BORDER_REPLICATE or length == 1:
        return upload(positions.clip(0, length - 1), device)
    if border == cv2.BORDER_WRAP:
        return upload(positions % length, device)
    repeats_edge = int(border == cv2.BORDER_REFLECT)
    period = 2 * (length - 1 + repeats_edge)
    positions %= period
    return upload(
        np.where(positions < length, positions, period - repeats_edge - positions), device
    )


def gather(tensor: torch.Tensor, axis: int, index: torch.Tensor) -> torch.Tensor:
    """The rows or the columns at `index`."""
    if axis == ROWS:
        return tensor.index_select(ROWS, index)
    # On the CPU, this is several times faster than selecting pixels a few bytes at a time.
    return tensor.gather(
        COLUMNS, index[:, None].expand(*tensor.shape[:COLUMNS], -1, tensor.shape[-1])
    )


def extend(
    tensor: torch.Tensor,
    rows: tuple[int, int],
    columns: tuple[int, int],
    border: int,
    colour: Sequence[float] = (0,),
) -> torch.Tensor:
    """Add so many rows and columns before and after."""
    if border != cv2.BORDER_CONSTANT:
        for axis, (before, after) in ((COLUMNS, columns), (ROWS, rows)):
            if before or after:
                index = _sources(tensor.shape[axis], before, after, border, tensor.device)
                tensor = gather(tensor, axis, index)
        return tensor
    *batch, height, width, channels = tensor.shape
    result = tensor.new_empty((*batch, height + sum(rows), width + sum(columns), channels))
    fill = np.array(colour, str(tensor.dtype).removeprefix("torch."))
    result.copy_(constant(fill, tensor.device))
    result.narrow(ROWS, rows[0], height).narrow(COLUMNS, columns[0], width).copy_(tensor)
    return result


def surround(
    tensor: torch.Tensor,
    size: tuple[int, int],
    anchor: tuple[int, int],
    border: int,
    colour: Sequence[float] = (0,),
) -> torch.Tensor:
    """Extend by as much as a window of `size` (width, height) reaches beyond the image."""
    (width, height), (x, y) = size, anchor
    return extend(tensor, (y, height - 1 - y), (x, width - 1 - x), border, colour)


def shifts(tensor: torch.Tensor, axis: int, count: int) -> list[torch.Tensor]:
    """The views that a window of `count` sees along `axis`, one for each of its positions."""
    length = tensor.shape[axis] - count + 1
    return [tensor.narrow(axis, start, length) for start in range(count)]
