"""OpenCV's Gaussian, box and median filters."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import cv2
import torch

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from ..values import require_little_cancellation, require_ordered
from .borders import border_type, shifts, surround
from .images import (
    COLUMNS,
    COMMON_DTYPES,
    ROWS,
    anchor_in,
    descale,
    dimensions,
    image,
    integer,
    pair,
    pixels,
    real,
    require_default_hint,
    to_bytes,
)

_DTYPES = ("uint8", "float32", "float64")
#: Each tap is a pass over the image.
_MAX_SIDE = 255
_MAX_MEDIAN_SIDE = 31


def _correlate(tensor: torch.Tensor, axis: int, weights: Sequence[float]) -> torch.Tensor:
    first, *others = shifts(tensor, axis, len(weights))
    total = first * weights[0]
    for view, weight in zip(others, weights[1:], strict=True):
        if weight:
            total.add_(view, alpha=weight)
    return total


def _separable(
    src: Array,
    across: Sequence[float],
    down: Sequence[float],
    anchor: tuple[int, int],
    border: int,
) -> torch.Tensor:
    """Filter in int32 for bytes, and otherwise in the image's own type."""
    tensor = pixels(src)
    tensor = surround(tensor, (len(across), len(down)), anchor, border)
    tensor = tensor if tensor.is_floating_point() else tensor.int()
    result = _correlate(_correlate(tensor, COLUMNS, across), ROWS, down)
    require_little_cancellation(result, pixels(src))
    return result


@lru_cache(maxsize=256)
def _gaussian(size: int, sigma: float, fixed_point: bool) -> tuple[float, ...]:
    weights: list[float] = cv2.getGaussianKernel(size, sigma, cv2.CV_64F).ravel().tolist()
    if not fixed_point:
        return tuple(weights)
    # Each weight's rounding error is carried inwards, and the centre makes the sum 256.
    side, error = [], 0.0
    for weight in weights[: size // 2]:
        wanted = weight * 256 + error
        side.append(round(wanted))
        error = wanted - side[-1]
    return (*side, 256 - 2 * sum(side), *reversed(side))


def GaussianBlur(
    src: Array,
    ksize: Any,
    sigmaX: Any,
    dst: None = None,
    sigmaY: Any = 0,
    borderType: Any = cv2.BORDER_DEFAULT,
    hint: Any = ...,
) -> Array:
    height, width, _ = dimensions(src, _DTYPES)
    require_default_hint(hint)
    border = border_type(borderType)
    is_bytes = src.dtype.kind != "f"
    sigmas = real(sigmaX), real(sigmaY) if real(sigmaY) > 0 else real(sigmaX)
    filters = []
    sizes = (0, 0) if ksize is None else pair(ksize)
    for size, sigma, length in zip(sizes, sigmas, (width, height), strict=True):
        if length == 1 and border != cv2.BORDER_CONSTANT:
            size = 1
        if size <= 0 < sigma:
            size = round(sigma * (3 if is_bytes else 4) * 2 + 1) | 1
        require(0 < size <= _MAX_SIDE and size % 2)
        filters.append(_gaussian(size, max(sigma, 0), is_bytes))
    across, down = filters
    result = _separable(src, across, down, (len(across) // 2, len(down) // 2), border)
    return image(to_bytes(descale(result, 16)) if is_bytes else result, src.dtype)


def _mean_of_bytes(total: torch.Tensor, area: int) -> torch.Tensor:
    if area % 2:
        return (total + area // 2).div(total.new_full((), area), rounding_mode="trunc")
    # An even area has ties, and OpenCV's fixed-point reciprocal decides them.
    reciprocal, remainder = divmod(1 << 23, area)
    rounds_up = 2 * remainder >= area
    return ((total.long() + (area // 2 + (not rounds_up))) * (reciprocal + rounds_up)) >> 23


def blur(
    src: Array,
    ksize: Any,
    dst: None = None,
    anchor: Any = (-1, -1),
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    dimensions(src, _DTYPES)
    width, height = pair(ksize)
    require(0 < width <= _MAX_SIDE and 0 < height <= _MAX_SIDE)
    point, border = anchor_in(anchor, width, height), border_type(borderType)
    require(borderType == border or min(src.shape[:2]) > 1, _reasons.SHAPE)
    if src.dtype.kind == "f":
        result = _separable(src, [1 / width] * width, [1 / height] * height, point, border)
        return image(result, src.dtype)
    # Past 256, OpenCV divides in float32 or float64 by column, and they can round differently.
    area = width * height
    require(area <= 256 or (area % 2 and area < 1 << 13))
    # At the end of a row, OpenCV's mean of two white pixels overflows to black.
    require(area != 2)
    total = _separable(src, [1] * width, [1] * height, point, border)
    return image(to_bytes(_mean_of_bytes(total, area)), src.dtype)


def _median_by_exchange(views: list[torch.Tensor]) -> torch.Tensor:
    """Of any half of the values and two more, neither extreme is the median. Drop both; repeat."""
    split = len(views) // 2 + 2
    held, waiting = views[:split], views[split:]
    while True:
        for index in range(1, len(held)):
            held[0], held[index] = held[0].minimum(held[index]), held[0].maximum(held[index])
        for index in range(1, len(held) - 1):
            held[index], held[-1] = held[index].minimum(held[-1]), held[index].maximum(held[-1])
        if not waiting:
            return held[1]
        held = [*held[1:-1], waiting.pop()]


def _median_by_bits(wide: torch.Tensor, size: int) -> torch.Tensor:
    """Build each median from its top bit down, by counting the values that reach a guess."""
    rows = shifts(torch.stack(shifts(wide, COLUMNS, size)), ROWS, size)
    median = torch.zeros_like(rows[0][0])
    for bit in reversed(range(8)):
        guess = median | (1 << bit)
        by_column = reduce(torch.Tensor.add_, ((row >= guess).byte() for row in rows))
        median = torch.where(by_column.sum(0, dtype=torch.int16) > size * size // 2, guess, median)
    return median


def medianBlur(src: Array, ksize: Any, dst: None = None) -> Array:
    size = integer(ksize)
    require(0 < size <= _MAX_MEDIAN_SIDE and size % 2)
    *_, channels = dimensions(src, COMMON_DTYPES[:4] if size <= 5 else ("uint8",))
    require(size <= 5 or channels in (1, 3, 4), _reasons.SHAPE)
    tensor = pixels(src)
    require_ordered(tensor)
    wide = surround(tensor, (size, size), (size // 2, size // 2), cv2.BORDER_REPLICATE)
    if size > 5:
        tensor = _median_by_bits(wide, size)
    elif size > 1:
        rows = shifts(wide, ROWS, size)
        tensor = _median_by_exchange([view for row in rows for view in shifts(row, COLUMNS, size)])
    return image(tensor, src.dtype)
