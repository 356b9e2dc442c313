"""OpenCV functions that stretch or equalise an image's levels."""

import sys
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, constant
from ..._reasons import require
from ..values import require_finite, require_significant
from .borders import extend
from .images import (
    COLUMNS,
    COMMON_DTYPES,
    ROWS,
    dimensions,
    image,
    integer,
    pixels,
    real,
    require_unfused_build,
    to_bytes,
)
from .rounding import VECTOR, cast, depth, doubles, multiply_add, require_fused_build
from .tables import ask, look_up, map_bytes

_BYTES = np.dtype(np.uint8)


def _rescaled(src: Array, scale: float, shift: float) -> torch.Tensor:
    """`src * scale + shift` in float32, ready to be rounded to integers."""
    _, width, channels = dimensions(src)
    # Rows too short for the vector loop stay in float64.
    require(src.dtype != np.float64 or width * channels >= VECTOR, _reasons.SHAPE)
    require_fused_build()
    tensor = multiply_add(pixels(src).float(), scale, shift)
    require((tensor.abs().amax() < 1 << 30).item(), _reasons.VALUES)
    return tensor


def convertScaleAbs(src: Array, dst: None = None, alpha: Any = 1, beta: Any = 0) -> Array:
    dimensions(src)
    scale, shift = real(alpha), real(beta)
    if src.dtype == _BYTES:
        return map_bytes(src, lambda levels: ask(cv2.convertScaleAbs, levels, None, scale, shift))
    return image(to_bytes(_rescaled(src, scale, shift).abs()), _BYTES)


def _norm(src: Array, kind: int) -> float:
    require(kind in (cv2.NORM_INF, cv2.NORM_L1, cv2.NORM_L2))
    values = doubles(pixels(src)).abs()
    if kind == cv2.NORM_L2:
        return float(values.square().sum().sqrt().item())
    return float((values.amax() if kind == cv2.NORM_INF else values.sum()).item())


def normalize(
    src: Array,
    dst: None,
    alpha: Any = 1,
    beta: Any = 0,
    norm_type: Any = cv2.NORM_L2,
    dtype: Any = -1,
    mask: Any = None,
) -> Array:
    dimensions(src, COMMON_DTYPES)
    require(mask is None)
    wanted, kind, ends = depth(dtype, src.dtype), integer(norm_type), (real(alpha), real(beta))
    # OpenCV sums in an order, and partly in a precision, that depend on the processor.
    is_summed = kind in (cv2.NORM_L1, cv2.NORM_L2)
    require(not is_summed or src.dtype.kind == wanted.kind == "f", _reasons.DTYPE)
    require_finite(pixels(src))
    if kind == cv2.NORM_MINMAX:
        lowest, highest = torch.stack(pixels(src).aminmax()).cpu().tolist()
        span, bottom, reach = highest - lowest, min(ends), max(ends) - min(ends)
        scale = reach * (1 / span if span > sys.float_info.epsilon else 0)
    else:
        lowest, highest, bottom = 0, _norm(src, kind), 0
        scale = ends[0] / highest if highest > sys.float_info.epsilon else 0
    if src.dtype == _BYTES:

        def stretched(levels: NDArray[Any]) -> NDArray[Any]:
            present = levels.clip(int(lowest), int(highest))
            return ask(cv2.normalize, present, None, *ends, kind, dtype)

        return map_bytes(src, stretched)
    require(abs(scale) < 1e30 and abs(lowest * scale) < 1e30, _reasons.VALUES)
    shift = bottom - lowest * scale
    if wanted == np.float32:
        scale = float(np.float32(scale))
        shift = float(np.float32(bottom) - np.float32(lowest * scale))
    if src.dtype.kind == wanted.kind == "f":
        terms = (doubles(pixels(src)) if wanted == np.float64 else pixels(src)) * scale
        require_significant(terms + shift, terms)
        return image(cast(terms + shift, wanted), wanted)
    require(wanted != np.float64, _reasons.DTYPE)
    # A plain conversion rounds float64 directly, not by way of float32.
    require(src.dtype != np.float64 or abs(scale - 1) + abs(shift) > 1e-15, _reasons.VALUES)
    return image(cast(_rescaled(src, scale, shift), wanted), wanted)


def _histograms(index: torch.Tensor) -> torch.Tensor:
    """The counts of each level along the last axis."""
    counts = index.new_zeros((*index.shape[:-1], 256))
    return counts.scatter_add_(-1, index, index.new_ones(()).expand_as(index))


def equalizeHist(src: Array, dst: None = None) -> Array:
    require(dimensions(src, ("uint8",))[2] == 1, _reasons.SHAPE)
    tensor = pixels(src)
    index = tensor.flatten(ROWS).long()
    counts = _histograms(index)
    darkest = index.amin(-1, keepdim=True)
    first = counts.gather(-1, darkest)
    others = (index.shape[-1] - first).float()
    table = (counts.cumsum(-1) - first).float() * (others.new_full((), 255) / others.clamp(min=1))
    table = to_bytes(torch.where(others > 0, table, darkest.float()))
    return image(table.gather(-1, index).view(tensor.shape), _BYTES)


def _clipped(counts: torch.Tensor, limit: int) -> torch.Tensor:
    """Spread what exceeds the limit over all levels, and the remainder at even steps."""
    excess = (counts - limit).clamp(min=0).sum(-1, keepdim=True)
    remainder = excess & 255
    step = counts.new_full((), 256) // remainder.clamp(min=1)
    levels = constant(np.arange(256, dtype=np.int64), counts.device)
    extra = (levels % step == 0) & (levels // step < remainder)
    return counts.clamp(max=limit) + (excess >> 8) + extra


def _neighbours(
    length: int, tile: int, tiles: int, device: torch.device
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """The tiles on either side of each pixel along one axis, with their weights."""
    position = np.arange(length, dtype=np.float32) * (np.float32(1) / np.float32(tile)) - 0.5
    before = np.floor(position)
    past = position - before
    return [
        (constant(index.clip(0, tiles - 1).astype(np.int32), device), constant(weight, device))
        for index, weight in ((before, 1 - past), (before + 1, past))
    ]


def apply(self: Any, src: Any, dst: None = None) -> Array:
    """`cv2.CLAHE.apply`."""
    require(type(self) is cv2.CLAHE and not getattr(self, "getBitShift", int)())
    require(type(src) is Array, _reasons.NOT_AN_ARRAY)
    height, width, channels = dimensions(src, ("uint8",))
    require(channels == 1, _reasons.SHAPE)
    across, down = self.getTilesGridSize()
    clip = real(self.getClipLimit())
    require(across > 0 and down > 0)
    require_unfused_build()
    wide = pixels(src)
    if height % down or width % across:  # Both sides then grow, even one that fitted.
        margins = (0, down - height % down), (0, across - width % across)
        wide = extend(wide, *margins, cv2.BORDER_REFLECT_101)
    tile_height, tile_width = wide.shape[ROWS] // down, wide.shape[COLUMNS] // across
    area = tile_height * tile_width
    tiles = wide.reshape(down, tile_height, across, tile_width).transpose(1, 2)
    counts = _histograms(tiles.reshape(-1, area).long())
    if clip > 0:
        require(clip * area < 1 << 38)
        counts = _clipped(counts, max(int(clip * area / 256), 1))
    tables = (counts.cumsum(-1).float() * float(np.float32(255) / np.float32(area))).round()
    levels, tables = pixels(src)[..., 0].int(), tables.clamp(max=255).flatten()
    columns = _neighbours(width, tile_width, across, src.device)
    blended = []
    for row, share in _neighbours(height, tile_height, down, src.device):
        start = levels + row[:, None] * (across * 256)
        left, right = (look_up(tables, start + column * 256) * weight for column, weight in columns)
        blended.append((left + right) * share[:, None])
    return Array(to_bytes(blended[0] + blended[1]), _BYTES)
