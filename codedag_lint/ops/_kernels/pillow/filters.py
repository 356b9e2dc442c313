"""`Image.filter`, for the filters of `ImageFilter`."""

import math
from typing import Any

import numpy as np
import torch
from PIL import ImageFilter

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from .arguments import RELEASE, integer, integers, number, numbers
from .pictures import (
    COLUMNS,
    LEVEL_MODES,
    ROWS,
    derived,
    extended,
    picture,
    pixels,
    to_bytes,
)

_GAUSSIAN_PASSES = 3
_LARGEST_RADIUS = 1000
#: A rank filter holds the image once for each pixel of its window.
_LARGEST_RANK_SIZE = 7


def apply(image: Array, /, filter: Any) -> Array:
    mode = picture(image, LEVEL_MODES).mode
    kind = filter if isinstance(filter, type) else type(filter)
    require(kind.__module__ == ImageFilter.__name__)
    require(filter is kind or "filter" not in vars(filter))
    if issubclass(kind, ImageFilter.BuiltinFilter):
        return derived(image, convolved(image, *getattr(filter, "filterargs", [None] * 4)))
    require(filter is not kind or kind not in (ImageFilter.BoxBlur, ImageFilter.RankFilter))
    if issubclass(kind, ImageFilter.RankFilter):
        filter = kind() if filter is kind else filter
        # Earlier releases lose `info` when they merge the filtered bands.
        require(RELEASE >= 13 or mode == "L" or not picture(image).info, _reasons.BUILD)
        return derived(image, _ranked(image, integer(filter.size), integer(filter.rank)))
    require(kind in (ImageFilter.GaussianBlur, ImageFilter.BoxBlur, ImageFilter.UnsharpMask))
    picture(image, ("L", "LA", "RGB", "RGBA", "CMYK"))
    filter = kind() if filter is kind else filter
    if kind is ImageFilter.UnsharpMask:
        return derived(image, _sharpened(image, filter))
    return derived(image, _blurred(image, filter.radius, kind is ImageFilter.GaussianBlur))


def _blurred(image: Array, radius: Any, gaussian: bool) -> torch.Tensor:
    radii = numbers((radius, radius) if isinstance(radius, int | float) else radius, 2)
    require(all(each == 0 or 1e-6 < each <= _LARGEST_RADIUS for each in radii))
    tensor = pixels(image)
    for axis, each in zip((COLUMNS, ROWS), map(np.float32, radii), strict=True):
        reach = _box_for(each) if gaussian else each
        for _ in range(0 if reach == 0 else _GAUSSIAN_PASSES if gaussian else 1):
            tensor = _box_pass(tensor, axis, reach)
    return tensor


def _box_for(sigma: np.float32) -> np.float32:
    """The radius of the box whose passes have this deviation, in Pillow's single precision."""
    single = np.float32
    variance = sigma * sigma / single(_GAUSSIAN_PASSES)
    whole = math.floor((float(single(math.sqrt(12 * float(variance) + 1))) - 1) / 2)
    excess = single(2 * whole + 1) * (single(whole * (whole + 1)) - single(3) * variance)
    return single(whole) + excess / (single(6) * (variance - single((whole + 1) ** 2)))


def _box_pass(tensor: torch.Tensor, axis: int, radius: np.float32) -> torch.Tensor:
    """A moving mean, in which the pixel beyond each end counts for the radius's fraction."""
    length, span = tensor.shape[axis], 2 * int(radius) + 1
    inner = int(np.float32(1 << 24) / (radius * np.float32(2) + np.float32(1)))
    outer = ((1 << 24) - span * inner) // 2
    require(outer >= 0)
    padded = extended(tensor, axis, int(radius) + 1).long()
    sums = padded.cumsum(axis)
    middle = sums.narrow(axis, span, length) - sums.narrow(axis, 0, length)
    ends = padded.narrow(axis, 0, length) + padded.narrow(axis, span + 1, length)
    return (middle * inner + ends * outer + (1 << 23) >> 24).to(torch.uint8)


def _sharpened(image: Array, mask: ImageFilter.UnsharpMask) -> torch.Tensor:
    percent, threshold = integer(mask.percent), integer(mask.threshold)
    require(0 <= percent < 1 << 20)
    blurred = _blurred(image, number(mask.radius), gaussian=True)
    detail = pixels(image).int() - blurred
    boost = detail.sign() * (detail.abs() * percent // 100)
    return to_bytes(pixels(image) + boost * (detail.abs() > threshold))


def convolved(image: Array, size: Any, scale: Any, offset: Any, kernel: Any) -> torch.Tensor:
    """A 3x3 or 5x5 filter, summed in Pillow's order. The border keeps its values."""
    side, other = integers(size, 2)
    require(side == other and side in (3, 5) and abs(number(scale)) > 1e-6)
    require(RELEASE >= 11, _reasons.BUILD)
    weights = np.array(numbers(kernel, side * side), np.float32) / np.float32(scale)
    start = float(np.float32(number(offset)) + np.float32(0.5))
    height, width = (length - side + 1 for length in image.shape[:2])
    result = pixels(image).clone()
    if min(height, width) < 1:
        return result
    values, total = result.float(), None
    for row, line in zip(reversed(range(side)), weights.reshape(side, -1).tolist(), strict=True):
        terms = (
            values[..., row : row + height, column : column + width, :] * weight
            for column, weight in enumerate(line)
        )
        total = sum(terms, next(terms)) + (start if total is None else total)
    assert total is not None
    margin = side // 2
    result[..., margin:-margin, margin:-margin, :] = to_bytes(total)
    return result


def _ranked(image: Array, size: int, rank: int) -> torch.Tensor:
    require(size % 2 and 1 < size <= _LARGEST_RANK_SIZE and 0 <= rank < size * size)
    padded = extended(extended(pixels(image), ROWS, size // 2), COLUMNS, size // 2)
    height, width = image.shape[:2]
    shifts = [(row, column) for row in range(size) for column in range(size)]
    around = torch.stack([padded[..., y : y + height, x : x + width, :] for y, x in shifts], -1)
    if rank in (0, size * size - 1):
        return around.amax(-1) if rank else around.amin(-1)
    return around.sort(-1).values[..., rank]
