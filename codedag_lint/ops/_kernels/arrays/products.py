"""NumPy's matrix products. They run in float64, which no torch setting makes less exact."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import require
from .accuracy import doubles, relative_error, require_close, require_in_range
from .elementwise import TorchFunction, broadcast, check_keywords
from .promotion import cast, like, rehearse, wrap

_LARGEST_EXACT_SUM = 1 << 53


def _product(
    original: Callable[..., Any], function: TorchFunction, a: Any, b: Any, **options: Any
) -> Array:
    require(type(a) is type(b) is Array, _reasons.NOT_AN_ARRAY)
    shared = max(len(b.shape) - 2, 0)
    require(a.shape[-1] == b.shape[shared], _reasons.SHAPE)
    model = rehearse(original, a, b, **options)
    require(hasattr(model, "dtype") and model.dtype.kind in "biuf", _reasons.DTYPE)
    dtype = model.dtype
    has_floats = "f" in (a.dtype.kind, b.dtype.kind)
    require(has_floats == (dtype.kind == "f") and dtype != np.float16, _reasons.DTYPE)
    held, wide = torch_dtype(dtype, a.device), doubles(a.device)
    left, right = cast(a, dtype).to(wide), cast(b, dtype).to(wide)
    result = function(left, right)
    if not has_floats:
        bound = left.abs().sum(-1).amax() * right.abs().amax()
        require(bound.item() < _LARGEST_EXACT_SUM, _reasons.VALUES)
        return like(model, wrap(result.long().to(held), dtype))
    # Adding a zero rounds nothing, so a filter bank counts only as wide as its widest filter.
    terms = (left != 0).sum(-1).amax().minimum((right != 0).sum(shared).amax())
    error = relative_error(int(terms.item()), dtype)
    magnitude = function(left.abs(), right.abs())
    require_in_range(magnitude, dtype)
    require_close(result, magnitude * error)
    return like(model, result.to(held))


def _dot(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    axes = [left.ndim - 1], [max(right.ndim - 2, 0)]
    result: torch.Tensor = torch.tensordot(left, right, axes)
    return result


def dot(a: Any, b: Any, out: None = None) -> Array:
    return _product(np.dot, _dot, a, b)


def matmul(x1: Any, x2: Any, /, out: None = None, **options: Any) -> Array:
    check_keywords(options)
    broadcast(*(each.shape[:-2] for each in (x1, x2) if type(each) is Array))
    return _product(np.matmul, torch.matmul, x1, x2, **options)


def at(a: Any, b: Any, /) -> Array:
    return matmul(a, b)


def dot_method(a: Any, other: Any, /, out: None = None) -> Array:
    return dot(a, other)
