"""`Image.resize` and `Image.reduce`, and the functions of `ImageOps` that are built on them."""

import math
from typing import Any

import numpy as np
import torch
from PIL.Image import Resampling

from ... import _reasons
from ..._array import Array, constant, torch_dtype
from ..._reasons import require
from .alpha import premultiplied, straight
from .arguments import RELEASE, integers, number, numbers, output_size, resampling
from .geometry import window
from .pictures import (
    ALPHA_MODES,
    COLUMNS,
    LEVEL_MODES,
    ROWS,
    derived,
    picture,
    pixels,
    size_of,
    to_bytes,
)
from .warps import stepped
from .weights import FILTERS, PRECISION, extent, taps

Box = tuple[float, ...]


def resize(
    image: Array, /, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
) -> Array:
    mode, old, size = picture(image).mode, size_of(image), output_size(size)
    name = "BICUBIC" if resample is None else resampling(resample)
    require(reducing_gap is None or number(reducing_gap) >= 1)
    whole = (0, 0, *old)
    if size == old and (box is None or (type(box) is tuple and numbers(box, 4) == whole)):
        return derived(image, pixels(image))
    box = _inside(numbers(whole if box is None else box, 4), old)
    if name == "NEAREST" or mode == "P":
        return derived(image, _resampled(pixels(image), size, "NEAREST", box))
    require(name in FILTERS)
    picture(image, (*LEVEL_MODES, "F"))
    if mode == "F":
        require(reducing_gap is None and not name.startswith("MKS"), _reasons.DTYPE)
        torch_dtype(np.dtype(float), image.device)
        require(image.tensor.isfinite().all(), _reasons.VALUES)
    has_alpha = mode in ALPHA_MODES
    # Earlier releases ignore the gap for an image with alpha.
    require(reducing_gap is None or not has_alpha or RELEASE >= 13, _reasons.BUILD)
    tensor = premultiplied(pixels(image)) if has_alpha else pixels(image)
    if reducing_gap is not None:
        tensor, box = _shrunk(tensor, size, FILTERS[name][0], box, float(reducing_gap))
    tensor = _resampled(tensor, size, name, box)
    return derived(image, straight(tensor) if has_alpha else tensor)


def _inside(box: Box, size: tuple[int, int]) -> Box:
    require(0 <= box[0] < box[2] <= size[0] and 0 <= box[1] < box[3] <= size[1])
    return box


def _resampled(tensor: torch.Tensor, size: tuple[int, int], name: str, box: Box) -> torch.Tensor:
    left, top, right, bottom = (float(np.float32(edge)) for edge in box)
    across, down = extent(left, right), extent(top, bottom)
    if left.is_integer() and top.is_integer() and (across, down) == size:
        return window(tensor, (int(left), int(top), int(left + across), int(top + down)), None)
    if name == "NEAREST":
        return stepped(tensor, size, (left, top), (across / size[0], down / size[1]), None)
    passes = [(COLUMNS, size[0], (left, right)), (ROWS, size[1], (top, bottom))]
    if _rows_come_first(tensor.shape[COLUMNS], tensor.shape[ROWS], size):
        passes.reverse()
    for axis, length, span in passes:
        if length != tensor.shape[axis] or span != (0, length):
            tensor = _filtered(tensor, axis, length, name, span)
    return tensor


def _rows_come_first(width: int, height: int, size: tuple[int, int]) -> bool:
    """Each pass rounds and clips, so their order shows in the result."""
    if RELEASE >= 13:
        return height - size[1] > max(0, 2 * (width - size[0]))
    # Some releases of Pillow 12 treat very tall images apart.
    require(RELEASE < 12 or height <= 100 * width, _reasons.BUILD)
    return False


def _filtered(
    tensor: torch.Tensor, axis: int, length: int, name: str, span: tuple[float, float]
) -> torch.Tensor:
    fixed = tensor.dtype == torch.uint8
    indices, weights = taps(name, tensor.shape[axis], length, span, fixed, tensor.device)
    moved = tensor.movedim(axis, 0)
    lines = moved.reshape(len(moved), -1).contiguous()
    total = weights.new_full((length, lines.shape[1]), 1 << PRECISION - 1 if fixed else 0)
    for index, weight in zip(indices, weights, strict=True):
        total += lines.index_select(0, index).to(weight.dtype).mul_(weight)
    result = to_bytes(total >> PRECISION) if fixed else total.float()
    return result.reshape(length, *moved.shape[1:]).movedim(0, axis)


def _shrunk(
    tensor: torch.Tensor, size: tuple[int, int], reach: float, box: Box, gap: float
) -> tuple[torch.Tensor, Box]:
    """The image reduced by whole factors, as `reducing_gap` asks, and where `box` lies in it."""
    steps = [(box[axis + 2] - box[axis]) / size[axis] for axis in (0, 1)]
    factors = tuple(int(step / gap) or 1 for step in steps)
    if factors == (1, 1):
        return tensor, box
    across, down = ((reach - 0.5) * step for step in steps)
    left, top = max(0, int(box[0] - across)), max(0, int(box[1] - down))
    part = tensor[..., top : math.ceil(box[3] + down), left : math.ceil(box[2] + across), :]
    edges = zip(box, (left, top) * 2, factors * 2, strict=True)
    return _averaged(part, factors), tuple((edge - start) / by for edge, start, by in edges)


def _averaged(tensor: torch.Tensor, factors: tuple[int, ...]) -> torch.Tensor:
    """The mean of each block. Those at the right and at the bottom may be smaller."""
    (across, down), (height, width) = factors, tensor.shape[ROWS:-1]
    require(across * down <= 1 << 16)
    widths = np.minimum(width - np.arange(0, width, across), across)
    heights = np.minimum(height - np.arange(0, height, down), down)
    padded = window(tensor, (0, 0, len(widths) * across, len(heights) * down), None)
    blocks = padded.reshape(*padded.shape[:ROWS], len(heights), down, len(widths), across, -1)
    counts = np.outer(heights, widths)[..., None]
    reciprocals = (np.float32(1 << 24) / counts.astype(np.float32)).astype(np.int64)
    halves, scales = (constant(each, tensor.device) for each in (counts // 2, reciprocals))
    return ((blocks.sum((-4, -2), dtype=torch.int64) + halves) * scales >> 24).to(torch.uint8)


def reduce(image: Array, /, factor: Any, box: Any = None) -> Array:
    has_alpha, size = picture(image, LEVEL_MODES).mode in ALPHA_MODES, size_of(image)
    factors = integers(factor if type(factor) in (list, tuple) else (factor, factor), 2)
    require(min(factors) > 0 and factors != (1, 1))
    box = _inside(integers((0, 0, *size) if box is None else box, 4), size)
    tensor = window(pixels(image), box, None)
    if has_alpha:
        return derived(image, straight(_averaged(premultiplied(tensor), factors)))
    return derived(image, _averaged(tensor, factors))


def scale(image: Array, factor: Any, resample: Any = Resampling.BICUBIC) -> Array:
    return resize(image, [round(number(factor) * side) for side in size_of(image)], resample)


def _in_proportion(image: Array, size: Any, *, inside: bool) -> tuple[int, int]:
    (width, height), (across, down) = size_of(image), output_size(size)
    if width / height == across / down:
        return across, down
    if (width / height > across / down) == inside:
        return across, round(height / width * across)
    return round(width / height * down), down


def contain(image: Array, size: Any, method: Any = Resampling.BICUBIC) -> Array:
    return resize(image, _in_proportion(image, size, inside=True), method)


def cover(image: Array, size: Any, method: Any = Resampling.BICUBIC) -> Array:
    return resize(image, _in_proportion(image, size, inside=False), method)


def fit(
    image: Array,
    size: Any,
    method: Any = Resampling.BICUBIC,
    bleed: Any = 0.0,
    centering: Any = (0.5, 0.5),
) -> Array:
    size, bleed, (x, y) = output_size(size), number(bleed), numbers(centering, 2)
    require(0 <= bleed < 0.5 and 0 <= x <= 1 and 0 <= y <= 1)
    width, height = (side - bleed * side * 2 for side in size_of(image))
    ratio = size[0] / size[1]
    across = ratio * height if width / height > ratio else width
    down = width / ratio if width / height < ratio else height
    left = bleed * image.shape[1] + (width - across) * x
    top = bleed * image.shape[0] + (height - down) * y
    return resize(image, size, method, (left, top, left + across, top + down))
