"""NumPy's reductions."""

import math
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import require
from ..values import require_finite, require_significant
from .promotion import like, rehearse, require_quiet_underflow

#: A longer running sum in float32 can drift by more than `close` allows.
_LONGEST_RUNNING_SUM = 128
_LARGEST_EXACT_SUM = 1 << 53


def axes_of(array: Array, axis: Any) -> tuple[int, ...]:
    """The axes that a valid `axis` argument names."""
    rank = len(array.shape)
    given = range(rank) if axis is None else axis if type(axis) is tuple else (axis,)
    require(given)
    return tuple(int(each) % rank for each in given)


def _running_terms(array: Array, axes: tuple[int, ...]) -> int:
    """How many terms NumPy adds one by one. It sums only the innermost run pairwise."""
    long_axes = [axis for axis, length in enumerate(array.shape) if length > 1]
    run = 1
    for axis in sorted(long_axes, key=lambda axis: abs(array.strides[axis])):
        if axis not in axes or array.strides[axis] != run * array.dtype.itemsize:
            break
        run *= array.shape[axis]
    return math.prod(array.shape[axis] for axis in axes) // run


def mean(
    a: Array, axis: Any = None, dtype: Any = None, out: None = None, keepdims: Any = False
) -> Array:
    require(dtype is None and type(keepdims) is bool)
    require(a.dtype.kind in "biu" or a.dtype in ("float32", "float64"), _reasons.DTYPE)
    model = rehearse(np.mean, a, axis, keepdims=keepdims)
    axes = axes_of(a, axis)
    count = math.prod(a.shape[each] for each in axes)
    wide = torch_dtype(np.dtype(np.float64), a.device)
    if a.dtype.kind != "f":
        require(count << 8 * a.dtype.itemsize <= _LARGEST_EXACT_SUM, _reasons.DTYPE)
    elif a.dtype == np.float32:
        require(_running_terms(a, axes) <= _LONGEST_RUNNING_SUM, _reasons.SHAPE)
    total = a.tensor.sum(axes, keepdims, dtype=wide)
    held = torch_dtype(model.dtype, a.device)
    if a.dtype.kind == "f":
        require_quiet_underflow()
        magnitude = a.tensor.abs().sum(axes, dtype=wide)
        require_finite(magnitude.to(held))
        require_significant(total, magnitude, axes=())
    return like(model, torch.div(total, total.new_full((), count)).to(held))
