"""OpenCV functions that map each value to another."""

import math
from typing import Any

import cv2
import numpy as np
import torch

from ... import _reasons
from ..._array import Array, constant, is_plain_array
from ..._reasons import require
from ..values import require_finite, require_ordered
from .images import (
    COMMON_DTYPES,
    dimensions,
    image,
    pixels,
    real,
    require_unfused_build,
    saturate,
)
from .tables import look_up

_FLOAT_EPSILON = 2.0**-23


def _otsu(counts: list[int]) -> int:
    # Levels across an empty stretch of the histogram tie but for rounding, so the running mean
    # must be rounded at the same steps as OpenCV's.
    require_unfused_build()
    scale = 1 / sum(counts)
    mean = sum(level * count for level, count in enumerate(counts)) * scale
    low_share = low_mean = best = 0.0
    chosen = 0
    splits = []
    for level, count in enumerate(counts):
        share = count * scale
        low_mean *= low_share
        low_share += share
        high_share = 1 - low_share
        shares = sorted((low_share, high_share))
        if shares[0] < _FLOAT_EPSILON or shares[1] > 1 - _FLOAT_EPSILON:
            continue
        low_mean = (low_mean + level * share) / low_share
        gap = low_mean - (mean - low_share * low_mean) / high_share
        variance = low_share * high_share * gap * gap
        if variance > best:
            best, chosen = variance, level
        if count:
            splits.append(variance)
    # Between two different splits that tie, Intel's IPP and OpenCV's own code choose differently.
    require(sum(variance >= best * (1 - 1e-9) for variance in splits) <= 1, _reasons.VALUES)
    return chosen


def _triangle(counts: list[int]) -> int:
    """The level furthest below the line from the histogram's peak to its longer tail's end."""
    used = [level for level, count in enumerate(counts) if count]
    start, end = max(used[0] - 1, 0), min(used[-1] + 1, 255)
    peak = counts.index(max(counts))
    mirrored = peak - start < end - peak
    if mirrored:
        counts, start, peak = counts[::-1], 255 - end, 255 - peak

    def depth(level: int) -> int:
        return counts[peak] * level + (start - peak) * counts[level] if level > start else 0

    chosen = max(range(start, peak + 1), key=depth) - 1
    return 255 - chosen if mirrored else chosen


def threshold(
    src: Array, thresh: Any, maxval: Any, type: Any, dst: None = None
) -> tuple[float, Array]:
    kind, method = int(type) & cv2.THRESH_MASK, int(type) & ~cv2.THRESH_MASK
    *_, channels = dimensions(src, ("uint8",) if method else COMMON_DTYPES)
    require(channels == 1 or not method, _reasons.SHAPE)
    level, top = real(thresh), saturate(real(maxval), src.dtype)
    tensor = pixels(src)
    if method:
        counts = torch.bincount(tensor.flatten(), minlength=256).cpu().tolist()
        level = _otsu(counts) if method == cv2.THRESH_OTSU else _triangle(counts)
    if src.dtype.kind == "f":
        (require_ordered if kind == cv2.THRESH_TRUNC else require_finite)(tensor)
    else:
        level = math.floor(level)
    cut = saturate(level, src.dtype)
    below_range = src.dtype.kind != "f" and level < cut
    # OpenCV then gives zeros, where the lowest int16 would be the consistent answer.
    require(not (below_range and cut and kind == cv2.THRESH_TRUNC))
    above = tensor >= cut if below_range else tensor > cut

    def filled(value: float) -> torch.Tensor:
        return tensor.new_full((), value)

    if kind == cv2.THRESH_TRUNC:
        result = torch.where(above, filled(cut), tensor)
    else:
        passed = filled(top) if kind in (cv2.THRESH_BINARY, cv2.THRESH_BINARY_INV) else tensor
        inverted = kind in (cv2.THRESH_BINARY_INV, cv2.THRESH_TOZERO_INV)
        result = torch.where(~above if inverted else above, passed, filled(0))
    return float(level), image(result, src.dtype)


def LUT(src: Array, lut: Any, dst: None = None) -> Array:
    *_, channels = dimensions(src, ("uint8",))
    require(is_plain_array(lut), _reasons.NOT_AN_ARRAY)
    require(lut.dtype in (*COMMON_DTYPES, "int8", "int32"), _reasons.DTYPE)
    require(lut.shape[:2] in ((256,), (1, 256), (256, 1)), _reasons.SHAPE)
    require(lut.shape[2:] in ((), (1,), (channels,)), _reasons.SHAPE)
    # A table that is not contiguous is an error in some releases.
    require(lut.flags.c_contiguous)
    index = pixels(src).to(torch.int32)
    if lut.size > 256:
        index = index * channels + constant(np.arange(channels, dtype=np.int32), src.device)
    table = constant(lut.reshape(-1), src.device)
    return image(look_up(table, index), lut.dtype)
