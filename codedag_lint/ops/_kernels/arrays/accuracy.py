"""Bounds on NumPy's own rounding errors.

Kernels add in float64, so the distance to NumPy's float32 result is NumPy's error. A call is
declined unless the worst case of that is `close`.
"""

import math
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import require
from ..._tolerance import CLOSE
from .promotion import require_quiet_underflow

#: The most additions behind one value in a block of NumPy's pairwise sum, and the block's length.
_BLOCK_DEPTH, _BLOCK = 25, 128
#: Earlier releases add up a long run one buffer at a time, even where they need no buffer.
_SUMS_WHOLE_RUNS = np.lib.NumpyVersion(np.__version__) >= "2.3.0"


def doubles(device: torch.device) -> torch.dtype:
    return torch_dtype(np.dtype(np.float64), device)


def summation_depth(array: Array, axes: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """The most additions that a term goes through. Only the innermost run is summed pairwise."""
    long_axes = [axis for axis, length in enumerate(array.shape) if length > 1]
    run = 1
    for axis in sorted(long_axes, key=lambda axis: abs(array.strides[axis])):
        if axis not in axes or array.strides[axis] != run * array.dtype.itemsize:
            break
        run *= array.shape[axis]
    runs = math.prod(array.shape[axis] for axis in axes) // run
    if dtype != array.dtype or not _SUMS_WHOLE_RUNS:
        runs *= math.ceil(run / np.getbufsize())
    return runs + min(run, _BLOCK_DEPTH) + (run // _BLOCK).bit_length()


def relative_error(roundings: int, dtype: np.dtype[Any]) -> float:
    """After so many roundings, and two for the kernel's. Declines if that alone is not close."""
    require(dtype in (np.float32, np.float64), _reasons.DTYPE)
    require_quiet_underflow()
    # In float64 the kernel rounds as often as NumPy does.
    error = (roundings + 2) * float(np.finfo(dtype).eps) / (2 if dtype == np.float32 else 1)
    require(error <= CLOSE.relative, _reasons.SHAPE)
    return error


def require_close(result: torch.Tensor, error: torch.Tensor) -> None:
    require((error.amax() <= result.abs().amax() * CLOSE.relative).item(), _reasons.VALUES)


def require_in_range(magnitude: torch.Tensor, dtype: np.dtype[Any]) -> None:
    """The largest of these sums of magnitudes must be far from overflow and from underflow."""
    limits, peak = np.finfo(dtype), magnitude.amax().item()
    lowest = float(limits.tiny) / float(limits.eps) ** 2
    require(peak == 0 or lowest < peak < float(limits.max) / 2, _reasons.VALUES)
