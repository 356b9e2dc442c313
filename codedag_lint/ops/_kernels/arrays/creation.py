"""NumPy's functions that make an array from no other."""

import math
from typing import Any

import numpy as np
import torch

from ..._array import Array, Place, torch_dtype
from ..._reasons import require
from . import promotion


def shape_of(shape: Any) -> tuple[int, ...]:
    lengths = shape if type(shape) in (tuple, list) else (shape,)
    require(lengths and all(type(n) is int or isinstance(n, np.integer) for n in lengths))
    require(min(lengths) >= 0)
    return tuple(map(int, lengths))


def zeros(
    place: Place, /, shape: Any, dtype: Any = float, order: Any = "C", *, like: Any = None
) -> Array:
    require(like is None)
    lengths = shape_of(shape)
    model = promotion.rehearse(np.zeros, [min(n, 2) for n in lengths], dtype, order)
    require(model.ndim == len(lengths))
    device = place(math.prod(lengths))
    held = torch_dtype(model.dtype, device)
    return promotion.like(model, torch.zeros(lengths, dtype=held, device=device))
