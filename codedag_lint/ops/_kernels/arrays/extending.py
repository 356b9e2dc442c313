"""NumPy's functions that pad an array or repeat its values."""

from typing import Any

import numpy as np
import torch

from ..._array import Array, constant
from ..._reasons import require
from .axes import axes_of
from .promotion import like, rehearse


def _pad_with_values(array: Array, widths: list[list[int]], **options: Any) -> torch.Tensor:
    rank = len(array.shape)
    frame = rehearse(np.pad, np.ones((1,) * rank, array.dtype), 1, **options)
    tensor = array.tensor
    for axis, (before, after) in enumerate(widths):
        # The line through the frame's centre has this axis's two values at its ends.
        line = frame[(1,) * axis + (slice(None),) + (1,) * (rank - axis - 1)]
        values, shape = constant(line, array.device), tensor.shape
        first = values[0].expand(*shape[:axis], before, *shape[axis + 1 :])
        last = values[2].expand(*shape[:axis], after, *shape[axis + 1 :])
        tensor = torch.cat([first, tensor, last], axis) if before or after else tensor
    return tensor


def pad(array: Array, pad_width: Any, mode: Any = "constant", **options: Any) -> Array:
    given = rehearse(np.asarray, pad_width)
    require(given.dtype.kind == "i" and given.ndim <= 2)
    require(options.get("reflect_type", "even") == "even")
    require(rehearse(np.asarray, options.get("constant_values", 0)).dtype.kind in "biuf")
    model = rehearse(np.pad, array, np.minimum(given, 1), mode, **options)
    widths = rehearse(np.broadcast_to, given, (len(array.shape), 2)).tolist()
    if mode == "constant":
        return like(model, _pad_with_values(array, widths, **options))
    tensor = array.tensor
    for axis, width in enumerate(widths):
        if any(width):
            sources = np.pad(np.arange(array.shape[axis], dtype=np.int64), width, mode)
            tensor = tensor.index_select(axis, constant(sources, array.device))
    return like(model, tensor)


def repeat(a: Array, repeats: Any, axis: Any = None) -> Array:
    require((type(repeats) is int or isinstance(repeats, np.integer)) and repeats > 0)
    model = rehearse(np.repeat, a, min(repeats, 2), axis)
    if axis is None:
        return like(model, a.tensor.reshape(-1).repeat_interleave(int(repeats)))
    return like(model, a.tensor.repeat_interleave(int(repeats), axes_of(a, axis)[0]))
