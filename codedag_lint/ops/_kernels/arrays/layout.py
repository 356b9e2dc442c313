"""NumPy's casts, copies and transposes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Alias, Array, View
from ..._reasons import Declined, require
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


def view(
    array: Array,
    on_host: Callable[[NDArray[Any]], NDArray[Any]],
    on_device: Callable[[torch.Tensor], torch.Tensor],
) -> Array | Alias:
    """The result of a function that rearranges values, as a view wherever NumPy makes one."""
    require(array.host is None, _reasons.HOST_ALIAS)
    blank = array.blank()
    try:
        model = on_host(blank)
    except Exception:
        raise Declined(_reasons.ARGUMENTS) from None
    require(model.ndim and model.size, _reasons.SHAPE)
    if not np.may_share_memory(model, blank):
        return Array(on_device(array.tensor), array.dtype, model.strides)
    step = View(on_host, on_device, model.shape, model.strides)
    return Alias(array.view(step), step)


def transpose_method(array: Array, /, *axes: Any) -> Array | Alias:
    require(array.host is None, _reasons.HOST_ALIAS)
    # Each axis is as long as its own number, so the transposed shape spells the permutation.
    order = rehearse(np.empty(range(len(array.shape))).transpose, *axes).shape
    return view(array, lambda host: host.transpose(order), lambda tensor: tensor.permute(order))


def transpose(a: Array, axes: Any = None) -> Array | Alias:
    return transpose_method(a, axes)
