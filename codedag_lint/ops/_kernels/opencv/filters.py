"""OpenCV's linear filters and derivatives.

An integer image is filtered in float32. That is exact for weights with few binary digits. For
others, the sums are rounded at the same steps as OpenCV's.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, is_plain_array
from ..._reasons import require
from ..values import require_significant
from .borders import border_type, shifts, surround
from .images import COLUMNS, ROWS, anchor_in, dimensions, image, integer, pair, pixels, real
from .rounding import (
    VECTOR,
    cast,
    depth,
    doubles,
    multiply_add,
    require_fused_build,
    require_no_ties,
    require_same_row_ends,
)
from .smoothing import blur
from .tables import ask

Weights = NDArray[Any]
#: Takes the extended image, and whether to fuse each product with its sum as OpenCV does.
Filter = Callable[[torch.Tensor, bool], torch.Tensor]

_RESULTS = {
    "uint8": ("uint8", "int16", "float32", "float64"),
    "uint16": ("uint16", "float32", "float64"),
    "int16": ("int16", "float32", "float64"),
    "float32": ("float32", "float64"),
    "float64": ("float64",),
}
#: Each tap is a pass over the image.
_MAX_TAPS = 1024


def _result_type(src: Array, ddepth: Any) -> np.dtype[Any]:
    dimensions(src)
    wanted = depth(ddepth, src.dtype)
    require(wanted.name in _RESULTS[src.dtype.name], _reasons.DTYPE)
    return wanted


def _weights(kernel: Any) -> Weights:
    require(is_plain_array(kernel), _reasons.NOT_AN_ARRAY)
    require(kernel.dtype in ("float32", "float64", "int64", "int32", "uint8"), _reasons.DTYPE)
    require(kernel.ndim in (1, 2) and 0 < kernel.size <= _MAX_TAPS, _reasons.SHAPE)
    require(all(kernel.strides), _reasons.SHAPE)  # OpenCV misreads a broadcast column.
    weights: Weights = kernel.astype(np.float64)
    require((abs(weights) < 1 << 24).all() and weights.any(), _reasons.VALUES)
    return weights


def _total(terms: Iterable[tuple[torch.Tensor, float]], start: float, fused: bool) -> torch.Tensor:
    total: Any = start
    for view, weight in terms:
        if weight and view.dtype == torch.float64:
            total = view * float(weight) + total
        elif weight:
            total = multiply_add(view, weight, total, fused)
    require(isinstance(total, torch.Tensor), _reasons.VALUES)
    return total  # type: ignore[no-any-return]


def _planar(weights: Weights, delta: float, wide: torch.Tensor, fused: bool) -> torch.Tensor:
    height, width = weights.shape
    views = [view for row in shifts(wide, ROWS, height) for view in shifts(row, COLUMNS, width)]
    return _total(zip(views, weights.flat, strict=True), delta, fused)


def separable(
    across: Weights, down: Weights, delta: float, wide: torch.Tensor, fused: bool
) -> torch.Tensor:
    rows = _total(zip(shifts(wide, COLUMNS, len(across)), across, strict=True), 0.0, fused)
    views, middle = shifts(rows, ROWS, len(down)), len(down) // 2
    if len(down) % 2 and (down == down[::-1]).all():  # Rows of equal weight are added first.
        pairs = (views[middle + k] + views[middle - k] for k in range(1, middle + 1))
        return _total(zip(chain([views[middle]], pairs), down[middle:], strict=True), delta, fused)
    return _total(zip(views, down, strict=True), delta, fused)


def _fraction_bits(weights: Weights | float) -> int:
    return max(float(each).as_integer_ratio()[1] for each in np.ravel(weights)).bit_length() - 1


def is_exact(dtype: np.dtype[Any], weights: Weights, delta: float) -> bool:
    """Whether float32 holds every partial sum, so that their order cannot matter."""
    largest = abs(weights).sum() * (np.iinfo(dtype).max + 1) + abs(delta)
    bits = max(_fraction_bits(weights), _fraction_bits(delta))
    return bits <= 24 and bool(largest * 2**bits <= 1 << 24)


def rounded_alike(function: Filter, wide: torch.Tensor, dtype: np.dtype[Any]) -> torch.Tensor:
    """An integer result, from the fused sums of OpenCV's vector loop."""
    require_fused_build()
    result = cast(function(wide, True), dtype)
    if result.shape[COLUMNS] * result.shape[-1] % VECTOR:
        skipped = max(result.shape[COLUMNS] - VECTOR, 0)
        require_same_row_ends(result, cast(function(wide[..., skipped:, :], False), dtype))
    return result


def _extended(src: Array, weights: Weights, anchor: Any, border: Any) -> torch.Tensor:
    height, width = weights.shape
    point, kind = anchor_in(anchor, width, height), border_type(border)
    wide = surround(pixels(src), (width, height), point, kind)
    return wide if wide.is_floating_point() else wide.float()


def _order_free(
    src: Array,
    function: Filter,
    wide: torch.Tensor,
    weights: Weights,
    delta: float,
    dtype: np.dtype[Any],
) -> Array:
    """The result for a float image, or for weights whose sums are exact."""
    if src.dtype.kind != "f":
        require(is_exact(src.dtype, weights, delta), _reasons.VALUES)
    result = function(wide, False)
    if src.dtype.kind == "f":
        require_significant(result, pixels(src) * float(abs(weights).sum()))
    return image(cast(result, dtype), dtype)


def filter2D(
    src: Array,
    ddepth: Any,
    kernel: Any,
    dst: None = None,
    anchor: Any = (-1, -1),
    delta: Any = 0,
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    dtype, weights, offset = _result_type(src, ddepth), _weights(kernel), real(delta)
    require(weights.ndim == 2, _reasons.SHAPE)
    require(src.dtype != np.float32 or dtype == np.float32, _reasons.DTYPE)
    function = partial(_planar, weights, offset)
    wide = _extended(src, weights, anchor, borderType)
    is_integer = src.dtype.kind != "f"
    # From these sizes OpenCV goes through a Fourier transform, whose rounding is not reproduced.
    if is_integer and weights.size >= (130 if src.dtype == "u1" and dtype.kind != "f" else 50):
        require(src.dtype == np.uint8 and dtype.kind != "f" and not offset, _reasons.DTYPE)
        result = function(doubles(wide), False)
        require_no_ties(result, 1e-3 * float(abs(weights).sum()))
        return image(cast(result, dtype), dtype)
    if src.dtype == dtype == np.uint8 and not is_exact(dtype, weights, offset):
        require(abs(weights).sum() < 1 << 20, _reasons.VALUES)
        return image(rounded_alike(function, wide, dtype), dtype)
    return _order_free(src, function, wide, weights, offset, dtype)


def sepFilter2D(
    src: Array,
    ddepth: Any,
    kernelX: Any,
    kernelY: Any,
    dst: None = None,
    anchor: Any = (-1, -1),
    delta: Any = 0,
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    dtype, offset = _result_type(src, ddepth), real(delta)
    across, down = _weights(kernelX), _weights(kernelY)
    require(kernelX.dtype == kernelY.dtype and kernelX.dtype.kind == "f", _reasons.DTYPE)
    require(all(each.size == max(each.shape) for each in (across, down)), _reasons.SHAPE)
    across, down = across.ravel(), down.ravel()
    weights, function = np.outer(down, across), partial(separable, across, down, offset)
    wide = _extended(src, weights, anchor, borderType)
    if src.dtype.kind == "f" or dtype.kind == "f":
        return _order_free(src, function, wide, weights, offset, dtype)
    require(offset.is_integer(), _reasons.VALUES)
    if not is_exact(src.dtype, weights, offset):
        require(src.dtype == dtype == np.uint8, _reasons.DTYPE)
        require(abs(weights).sum() < 1 << 20, _reasons.VALUES)
        if pair(anchor) == (-1, -1) and len(down) % 2 and (down == down[::-1]).all():
            return image(rounded_alike(function, wide, dtype), dtype)
        result = function(doubles(wide), False)
        require_no_ties(result, 1e-3 * float(abs(weights).sum()) + 1e-6 * abs(offset))
        return image(cast(result, dtype), dtype)
    result = function(wide, False)
    if dtype == np.uint8:  # In fixed point, the end of a row rounds a half upwards.
        require_same_row_ends(cast(result, dtype), cast((result + 0.5).floor(), dtype))
    return image(cast(result, dtype), dtype)


def boxFilter(
    src: Array,
    ddepth: Any,
    ksize: Any,
    dst: None = None,
    anchor: Any = (-1, -1),
    normalize: Any = True,
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    dtype, (width, height) = _result_type(src, ddepth), pair(ksize)
    require(type(normalize) in (bool, int))
    if normalize and dtype == src.dtype:
        return blur(src, ksize, None, anchor, borderType)
    require(0 < width < 256 and 0 < height < 256)
    require(borderType == border_type(borderType) or min(src.shape[:2]) > 1, _reasons.SHAPE)
    require(not normalize or dtype.kind == "f", _reasons.DTYPE)
    weights = np.ones((height, width))
    function = partial(separable, weights[0], weights[:, 0], 0.0)
    wide = _extended(src, weights, anchor, borderType)
    total = _order_free(src, function, wide, weights, 0.0, dtype)
    if not normalize:
        return total
    # OpenCV scales integer sums to float32 in one precision, and the end of a row in another.
    is_even = weights.size.bit_count() == 1
    require(src.dtype.kind == "f" or dtype == np.float64 or is_even, _reasons.DTYPE)
    return Array(total.tensor * (1 / weights.size), dtype)


def _derivative(dx: int, dy: int, size: int) -> tuple[Weights, Weights]:
    require(size in (-1, 1, 3, 5, 7, 9) and min(dx, dy) >= 0 and dx + dy > 0)
    across, down = (
        ask(lambda axis: cv2.getDerivKernels(dx, dy, size)[axis], axis).ravel().astype(np.float64)
        for axis in (0, 1)
    )
    return across, down


def _require_unsaturated(src: Array, ddepth: Any, scale: Any, delta: Any) -> None:
    """From int16 to int16, Intel's IPP saturates a derivative before it scales and shifts it."""
    stays_short = src.dtype == _result_type(src, ddepth) == np.int16
    require(not stays_short or (scale == 1 and not delta), _reasons.DTYPE)


def Sobel(
    src: Array,
    ddepth: Any,
    dx: Any,
    dy: Any,
    dst: None = None,
    ksize: Any = 3,
    scale: Any = 1,
    delta: Any = 0,
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    across, down = _derivative(integer(dx), integer(dy), integer(ksize))
    across, down = (across, down * real(scale)) if dx else (across * real(scale), down)
    dimensions(src)
    if src.dtype.kind != "f":
        require(is_exact(src.dtype, np.outer(down, across), real(delta)), _reasons.VALUES)
        _require_unsaturated(src, ddepth, scale, delta)
    return sepFilter2D(src, ddepth, across, down, None, (-1, -1), delta, borderType)


def Scharr(
    src: Array,
    ddepth: Any,
    dx: Any,
    dy: Any,
    dst: None = None,
    scale: Any = 1,
    delta: Any = 0,
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    return Sobel(src, ddepth, dx, dy, None, cv2.FILTER_SCHARR, scale, delta, borderType)


def Laplacian(
    src: Array,
    ddepth: Any,
    dst: None = None,
    ksize: Any = 1,
    scale: Any = 1,
    delta: Any = 0,
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    dtype, size, offset = _result_type(src, ddepth), integer(ksize), real(delta)
    require(size > 0 and real(scale) > 0)
    require(src.dtype != np.float32 or dtype == np.float32, _reasons.DTYPE)
    _require_unsaturated(src, ddepth, scale, delta)
    second, smooth = _derivative(2, 0, size)
    across = np.outer(smooth if size > 1 else [0, 1, 0], second)
    weights = (across + across.T) * real(scale)
    wide = _extended(src, weights, (-1, -1), borderType)
    return _order_free(src, partial(_planar, weights, offset), wide, weights, offset, dtype)
