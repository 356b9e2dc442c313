"""NumPy's functions that choose between values, and its logic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from .elementwise import TorchFunction, as_tensor, binary, check_operands, unary
from .promotion import cast, like, rehearse

_BOOL = np.dtype(bool)


def _bound(value: Any, device: torch.device) -> Any:
    if type(value) is not np.ndarray or not value.ndim:
        return value
    require(value.size, _reasons.SHAPE)
    array = Array.on_host(value)
    array.device = device
    return array


def _clip(function: Callable[..., Any], array: Array, **bounds: Any) -> Array:
    """`bounds` are the keywords that `function` was given for the lower and the upper bound."""
    bounds = {name: _bound(value, array.device) for name, value in bounds.items()}
    low, high = bounds.values()
    require(low is not None or high is not None)
    check_operands(array, *(bound for bound in (low, high) if bound is not None))
    model = rehearse(function, array, **bounds)
    dtype = model.dtype
    require(dtype.kind != "b", _reasons.DTYPE)
    if array.dtype.kind in "iu" and dtype != array.dtype and type(high) is int:
        # Some releases ignore such a bound, though the lower one may lift values past it.
        require(high < np.iinfo(array.dtype).max)
    if dtype.kind in "iu":
        # Where NumPy accepts an integer beyond the type's range, it means no bound.
        low = None if type(low) is int and low < np.iinfo(dtype).min else low
        high = None if type(high) is int and high > np.iinfo(dtype).max else high
    result = cast(array, dtype)
    for bound, beyond in ((low, torch.lt), (high, torch.gt)):
        if bound is None:
            continue
        limit = as_tensor(bound, dtype, array.device)
        if dtype.kind == "f" and (type(bound) is Array or not abs(float(bound)) > 1e-7):
            # NumPy's loops disagree among themselves on a NaN bound and on which zero wins.
            other_zero = (result == limit) & (result.signbit() != limit.signbit())
            require(not (other_zero | limit.isnan()).any().item(), _reasons.VALUES)
        result = torch.where(beyond(result, limit), limit, result)
    return like(model, result)


def clip(a: Array, a_min: Any = ..., a_max: Any = ..., out: None = None, **bounds: Any) -> Array:
    if a_min is ... and a_max is ...:
        require(bounds.keys() <= {"min", "max"})
        return _clip(np.clip, a, min=bounds.get("min"), max=bounds.get("max"))
    require(not bounds)
    return _clip(np.clip, a, a_min=a_min, a_max=a_max)


def clip_method(a: Array, /, min: Any = None, max: Any = None, out: None = None) -> Array:
    return _clip(np.ndarray.clip, a, min=min, max=max)


def _extreme(ufunc: np.ufunc, function: TorchFunction, /, *operands: Any, **options: Any) -> Array:
    device = check_operands(*operands)
    model = rehearse(ufunc, *operands, **options)
    require(model.dtype.kind in "biuf", _reasons.DTYPE)
    first, second = (as_tensor(operand, model.dtype, device) for operand in operands)
    result = function(first, second)
    if model.dtype.kind == "f":
        # Which NaN or which zero wins depends on the processor.
        other_zero = (first == second) & (first.signbit() != second.signbit())
        require(not (other_zero | result.isnan()).any().item(), _reasons.VALUES)
    return like(model, result)


maximum = binary(np.maximum, torch.maximum, _extreme)
minimum = binary(np.minimum, torch.minimum, _extreme)


def _logical(ufunc: np.ufunc, function: TorchFunction, /, *operands: Any, **options: Any) -> Array:
    device = check_operands(*operands)
    model = rehearse(ufunc, *operands, **options)
    require(model.dtype == _BOOL, _reasons.DTYPE)
    # Some releases first round such a scalar to the array's type, in which it may be zero.
    require(not any(0 < abs(float(each)) < 1e-7 for each in operands if type(each) is not Array))
    return like(model, function(*(as_tensor(operand, _BOOL, device) for operand in operands)))


logical_and = binary(np.logical_and, torch.logical_and, _logical)
logical_or = binary(np.logical_or, torch.logical_or, _logical)
logical_xor = binary(np.logical_xor, torch.logical_xor, _logical)
logical_not = unary(np.logical_not, torch.logical_not, _logical)


def where(condition: Any, x: Any, y: Any, /) -> Array:
    device = check_operands(condition, x, y)
    model = rehearse(np.where, condition, x, y)
    chosen, other = (as_tensor(each, model.dtype, device) for each in (x, y))
    return like(model, torch.where(as_tensor(condition, _BOOL, device), chosen, other))
