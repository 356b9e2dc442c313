"""`cv2.resize`."""

import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from typing import Any

import cv2
import numpy as np
import torch

from ... import _reasons
from ..._array import Array, upload
from ..._reasons import Declined, require
from ..values import require_finite, require_little_cancellation, require_significant
from . import sampling
from .borders import gather
from .images import (
    COLUMNS,
    COMMON_DTYPES,
    ROWS,
    descale,
    dimensions,
    image,
    pair,
    pixels,
    real,
    require_unfused_build,
    to_bytes,
)
from .sampling import Axis

Sampler = Callable[[Axis, Any], sampling.Taps]

_SAMPLERS: dict[int, Sampler] = {
    cv2.INTER_LINEAR: sampling.linear,
    cv2.INTER_LINEAR_EXACT: sampling.linear,
    cv2.INTER_AREA: sampling.area_enlarging,
    cv2.INTER_CUBIC: sampling.cubic,
    cv2.INTER_LANCZOS4: sampling.lanczos4,
}
_WEIGHT_BITS = 11
#: Each source pixel across a target pixel is a pass.
_MAX_AREA_STEP = 128


def resize(
    src: Array,
    dsize: Any,
    dst: None = None,
    fx: Any = 0,
    fy: Any = 0,
    interpolation: Any = cv2.INTER_LINEAR,
) -> Array:
    mode = int(interpolation)
    nearest = mode in (cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT)
    dtypes = (*COMMON_DTYPES, "int8", "int32") if nearest else ("uint8", "float32", "float64")
    height, width, channels = dimensions(src, dtypes)
    across, down = _axes(width, height, dsize, real(fx), real(fy))
    if (across.target, down.target) == (width, height):
        result = pixels(src)
    elif nearest:
        result = gather(pixels(src), ROWS, _nearest(down, mode, src.device))
        result = gather(result, COLUMNS, _nearest(across, mode, src.device))
    elif mode == cv2.INTER_AREA and across.step >= 1 and down.step >= 1:
        result = _shrink_by_area(src, across, down, channels)
    elif mode in (cv2.INTER_LINEAR, cv2.INTER_LINEAR_EXACT) and _blocks(across, down) == (2, 2):
        require(mode == cv2.INTER_LINEAR or channels != 2, _reasons.SHAPE)
        result = _shrink_by_area(src, across, down, channels)
    elif src.dtype.kind == "f":
        precision = _coordinate_type(src, mode)
        result = _resample(pixels(src), across, down, _SAMPLERS[mode], precision)
    else:
        result = _resample_bytes(pixels(src), across, down, mode)
    if not nearest and mode != cv2.INTER_AREA:
        require_significant(result, pixels(src))
    elif not nearest:
        require_finite(pixels(src))
        require_little_cancellation(result, pixels(src))
    return image(result, src.dtype)


def _axes(width: int, height: int, dsize: Any, fx: float, fy: float) -> tuple[Axis, Axis]:
    columns, rows = (0, 0) if dsize is None else pair(dsize)
    if (columns, rows) == (0, 0):
        columns, rows = round(width * fx), round(height * fy)
    else:
        fx, fy = columns / width, rows / height
    require(0 < columns < 1 << 20 and 0 < rows < 1 << 20)
    return Axis(width, columns, fx, is_columns=True), Axis(height, rows, fy, is_columns=False)


@lru_cache(maxsize=1024)
def _nearest(axis: Axis, mode: int, device: torch.device) -> torch.Tensor:
    if mode == cv2.INTER_NEAREST:
        index = np.floor(np.arange(axis.target) * axis.step).clip(max=axis.source - 1)
    else:
        # OpenCV 4 and 5 choose different pixels, so the installed one is asked.
        ramp = np.arange(axis.source, dtype=np.int32)[None]
        index = cv2.resize(ramp, (axis.target, 1), interpolation=mode)[0]
    return upload(index.astype(np.int64), device)


@lru_cache(maxsize=1024)
def _taps(
    sampler: Sampler, axis: Axis, precision: Any, dtype: torch.dtype, device: torch.device
) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """The index and the weight of each tap, on the device. Integer weights are fixed-point."""
    with np.errstate(all="ignore"):
        index, weights = sampler(axis, precision)
        if not dtype.is_floating_point:
            weights = np.rint(weights * (1 << _WEIGHT_BITS))
        weights = weights.astype(str(dtype).removeprefix("torch."))
    weights = weights[:, :, None] if axis.is_columns else weights[:, :, None, None]
    return list(zip(upload(index, device), upload(weights, device), strict=True))


def _terms(
    tensor: torch.Tensor, axis: Axis, sampler: Sampler, precision: Any, dtype: torch.dtype
) -> Iterator[torch.Tensor]:
    for index, weight in _taps(sampler, axis, precision, dtype, tensor.device):
        yield gather(tensor, COLUMNS if axis.is_columns else ROWS, index).to(dtype).mul_(weight)


def _resample(
    tensor: torch.Tensor,
    across: Axis,
    down: Axis,
    sampler: Sampler,
    precision: Any = np.float32,
    dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """Columns first, and taps in order: float sums then round as OpenCV's do."""
    for axis in (across, down):
        terms = _terms(tensor, axis, sampler, precision, dtype or tensor.dtype)
        tensor = reduce(torch.Tensor.add_, terms)
    return tensor


def _resample_bytes(tensor: torch.Tensor, across: Axis, down: Axis, mode: int) -> torch.Tensor:
    sampler = _SAMPLERS[mode]
    if mode == cv2.INTER_CUBIC:
        return to_bytes(_resample(tensor, across, down, sampler, np.float64, torch.float32))
    if mode == cv2.INTER_LANCZOS4:
        total = _resample(tensor, across, down, sampler, dtype=torch.int32)
    elif mode == cv2.INTER_LINEAR_EXACT:
        total = _resample(tensor, across, down, sampling.linear_exact, np.float64, torch.int32)
    else:
        # OpenCV drops low bits at each step, to stay within 16.
        rows = reduce(torch.Tensor.add_, _terms(tensor, across, sampler, np.float32, torch.int32))
        upper, lower = _terms(rows >> 4, down, sampler, np.float32, torch.int32)
        return to_bytes(descale((upper >> 16) + (lower >> 16), 2))
    return to_bytes(descale(total, 2 * _WEIGHT_BITS))


def _blocks(across: Axis, down: Axis) -> tuple[int, ...] | None:
    """The width and height of the source block behind a target pixel, if they are whole."""
    steps = (across.step, down.step)
    whole = all(abs(step - round(step)) < sys.float_info.epsilon for step in steps)
    return tuple(map(round, steps)) if whole else None


def _shrink_by_area(src: Array, across: Axis, down: Axis, channels: int) -> torch.Tensor:
    require(max(across.step, down.step) <= _MAX_AREA_STEP)
    is_bytes = src.dtype.kind != "f"
    blocks = _blocks(across, down)
    if blocks is None:
        require(channels <= 4, _reasons.SHAPE)
        if not is_bytes:
            return _resample(pixels(src), across, down, sampling.area_shrinking)
        require_unfused_build()
        return to_bytes(_resample(pixels(src).float(), across, down, sampling.area_shrinking))
    width, height = blocks
    fits = (across.target * width, down.target * height) == (across.source, down.source)
    require(fits, _reasons.SHAPE)
    total = pixels(src).int() if is_bytes else pixels(src)
    total = reduce(torch.add, torch.unflatten(total, ROWS, (-1, height)).unbind(ROWS))
    total = reduce(torch.add, torch.unflatten(total, COLUMNS, (-1, width)).unbind(COLUMNS))
    if is_bytes and blocks == (2, 2) and channels in (1, 3, 4):
        return to_bytes(descale(total, 2))
    share = float(np.float32(1) / np.float32(width * height))
    return to_bytes(total.float() * share) if is_bytes else total * share


def _coordinate_type(src: Array, mode: int) -> Any:
    """Intel's IPP places samples in float64, and OpenCV's own code in float32.

    On a large image the two differ by more than `close` allows.
    """
    if mode in (cv2.INTER_AREA, cv2.INTER_LANCZOS4):
        return np.float32
    height, width, channels = dimensions(src)
    require(min(height, width) >= 4, _reasons.SHAPE)  # IPP passes on smaller images.
    return _measure_coordinate_type(src.dtype, channels, mode, cv2.ipp.useIPP())


@lru_cache(maxsize=64)
def _measure_coordinate_type(dtype: np.dtype[Any], channels: int, mode: int, _ipp: bool) -> Any:
    axis = Axis(3001, 7, 7 / 3001, is_columns=True)
    stripes = np.arange(axis.source) % 2
    probe = np.tile(stripes.astype(dtype)[:, None], (4, 1, channels))
    seen = cv2.resize(probe, (axis.target, 4), interpolation=mode).reshape(4, -1, channels)[0, :, 0]
    for precision in (np.float32, np.float64):
        index, weights = _SAMPLERS[mode](axis, precision)
        if np.abs((stripes[index] * weights).sum(0) - seen).max() < 2e-6:
            return precision
    raise Declined(_reasons.BUILD)
