"""NumPy's casts, copies and transposes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _reasons
from .._array import Alias, Array
from .._reasons import require
from .promotion import cast, like, miniature, rehearse


def _convert(
    function: Callable[..., Any], array: Array, *args: Any, **kwargs: Any
) -> Array | Alias:
    small = miniature(array)
    model = rehearse(function, small, *args, **kwargs)
    if np.may_share_memory(model, small):
        require(array.host is None, _reasons.HOST_ALIAS)
        return Alias(array)
    require(model.shape == small.shape)
    return like(model, cast(array, model.dtype))


def astype(array: Array, /, *args: Any, **kwargs: Any) -> Array | Alias:
    # This rule looks at every value, and a miniature has only a few.
    require(kwargs.get("casting", args[2] if len(args) > 2 else "") != "same_value")
    return _convert(np.ndarray.astype, array, *args, **kwargs)


def copy(array: Array, /, *args: Any, **kwargs: Any) -> Array | Alias:
    return _convert(np.ndarray.copy, array, *args, **kwargs)


def ascontiguousarray(a: Array, dtype: Any = None) -> Array | Alias:
    return _convert(np.ascontiguousarray, a, dtype)


def transpose_method(array: Array, /, *axes: Any) -> Alias:
    require(array.host is None, _reasons.HOST_ALIAS)
    # Each axis is as long as its own number, so the transposed shape spells the permutation.
    order = rehearse(np.empty(range(len(array.shape))).transpose, *axes).shape
    return Alias(array.transpose(order), order)


def transpose(a: Array, axes: Any = None) -> Alias:
    return transpose_method(a, axes)
