"""NumPy's functions that make one array of several."""

from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from .promotion import cast, like, rehearse


def concatenate(arrays: Any, /, axis: Any = 0, out: None = None, **options: Any) -> Array:
    require(all(type(array) is Array for array in arrays), _reasons.NOT_AN_ARRAY)
    # This rule looks at every value, and a miniature has only a few.
    require(options.get("casting") != "same_value")
    model = rehearse(np.concatenate, arrays, axis, **options)
    if axis is None:
        return like(model, torch.cat([cast(array, model.dtype).reshape(-1) for array in arrays]))
    axis = int(axis) % model.ndim
    others = {array.shape[:axis] + array.shape[axis + 1 :] for array in arrays}
    require(len(others) == 1, _reasons.SHAPE)
    return like(model, torch.cat([cast(array, model.dtype) for array in arrays], axis))
