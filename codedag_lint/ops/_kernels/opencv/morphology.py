"""OpenCV's erosion and dilation, and the operations made of them."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, is_plain_array
from ..._reasons import require
from ..values import require_finite, require_ordered
from .borders import border_type, shifts, surround
from .images import COLUMNS, ROWS, anchor_in, colour_of, dimensions, image, integer, pixels


def _footprint(kernel: Any) -> NDArray[np.bool_]:
    if kernel is None:
        return np.ones((3, 3), bool)
    require(is_plain_array(kernel) and kernel.ndim == 2 and kernel.any())
    # OpenCV takes other types only for a full rectangle.
    require(kernel.dtype == "uint8" or (kernel.dtype in ("float32", "float64") and kernel.all()))
    footprint: NDArray[np.bool_] = kernel != 0
    return footprint


def _running(pick: Any, tensor: torch.Tensor, axis: int, size: int) -> torch.Tensor:
    """The extreme of every run of `size` values, in about log2(size) steps."""
    covered = 1
    while covered < size:
        step = min(covered, size - covered)
        length = tensor.shape[axis] - step
        tensor = pick(tensor.narrow(axis, 0, length), tensor.narrow(axis, step, length))
        covered += step
    return tensor


class _Element:
    """A structuring element, with the other arguments that say how to apply it."""

    def __init__(
        self, src: Array, kernel: Any, anchor: Any, iterations: Any, border: Any, value: Any
    ) -> None:
        *_, channels = dimensions(src)
        self.dtype = src.dtype
        self.footprint = _footprint(kernel)
        height, width = self.footprint.shape
        x, y = anchor_in(anchor, width, height)
        require(kernel is not None or (x, y) == (1, 1))
        self.passes = integer(iterations)
        require(0 <= self.passes <= 1024)
        self.is_rectangle = bool(self.footprint.all())
        if self.is_rectangle:
            # OpenCV makes one pass with a larger rectangle, which differs at a reflected border.
            width, height = (width - 1) * self.passes + 1, (height - 1) * self.passes + 1
            x, y, self.passes = x * self.passes, y * self.passes, 1
        self.size, self.anchor = (width, height), (x, y)
        self.border = border_type(border)
        self.colour = None if value is ... else colour_of(value, src.dtype, channels)
        # Given a colour, some builds use its first number for every channel.
        require(len(set(self.colour or [0])) == 1)
        require(channels <= 4, _reasons.SHAPE)

    def erode(self, tensor: torch.Tensor) -> torch.Tensor:
        return self._apply(tensor, torch.minimum, self._limits().max)

    def dilate(self, tensor: torch.Tensor) -> torch.Tensor:
        return self._apply(tensor, torch.maximum, self._limits().min)

    def subtract(self, larger: torch.Tensor, smaller: torch.Tensor) -> torch.Tensor:
        if self.dtype.kind == "f":
            difference = larger - smaller
            require_finite(difference)
            return difference
        limits = self._limits()
        return (larger.int() - smaller.int()).clamp(limits.min, limits.max).to(larger.dtype)

    def _limits(self) -> Any:
        return np.finfo(self.dtype) if self.dtype.kind == "f" else np.iinfo(self.dtype)

    def _apply(self, tensor: torch.Tensor, pick: Any, neutral: float) -> torch.Tensor:
        width, height = self.size
        for _ in range(self.passes):
            wide = surround(tensor, self.size, self.anchor, self.border, self.colour or [neutral])
            if self.is_rectangle:
                tensor = _running(pick, _running(pick, wide, COLUMNS, width), ROWS, height)
            else:
                views = [shifts(row, COLUMNS, width) for row in shifts(wide, ROWS, height)]
                tensor = reduce(pick, (views[y][x] for y, x in np.argwhere(self.footprint)))
        return tensor


def morphologyEx(
    src: Array,
    op: Any,
    kernel: Any,
    dst: None = None,
    anchor: Any = (-1, -1),
    iterations: Any = 1,
    borderType: Any = cv2.BORDER_CONSTANT,
    borderValue: Any = ...,
) -> Array:
    element = _Element(src, kernel, anchor, iterations, borderType, borderValue)
    tensor = pixels(src)
    require_ordered(tensor)
    if op == cv2.MORPH_ERODE:
        result = element.erode(tensor)
    elif op == cv2.MORPH_DILATE:
        result = element.dilate(tensor)
    elif op == cv2.MORPH_GRADIENT:
        result = element.subtract(element.dilate(tensor), element.erode(tensor))
    elif op in (cv2.MORPH_OPEN, cv2.MORPH_TOPHAT):
        opened = element.dilate(element.erode(tensor))
        result = opened if op == cv2.MORPH_OPEN else element.subtract(tensor, opened)
    else:
        closed = element.erode(element.dilate(tensor))
        result = closed if op == cv2.MORPH_CLOSE else element.subtract(closed, tensor)
    return image(result, src.dtype)


def _single(op: int) -> Callable[..., Array]:
    def apply(
        src: Array,
        kernel: Any,
        dst: None = None,
        anchor: Any = (-1, -1),
        iterations: Any = 1,
        borderType: Any = cv2.BORDER_CONSTANT,
        borderValue: Any = ...,
    ) -> Array:
        return morphologyEx(src, op, kernel, dst, anchor, iterations, borderType, borderValue)

    return apply


erode = _single(cv2.MORPH_ERODE)
dilate = _single(cv2.MORPH_DILATE)
