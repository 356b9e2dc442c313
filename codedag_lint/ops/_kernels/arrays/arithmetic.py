"""NumPy's elementwise arithmetic, bit for bit.

A result with inf or NaN is left to NumPy, which then warns or raises as `np.errstate` says.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Alias, Array, torch_dtype
from ..._reasons import Declined, require
from ..values import require_finite
from .promotion import cast, like, rehearse, require_quiet_underflow, wrap

TorchFunction = Callable[..., torch.Tensor]

#: Larger integers would be rounded twice on their way to a float.
_LARGEST_SCALAR = 1 << 53


def _check_operands(*operands: Any) -> torch.device:
    """Decline all but arrays that broadcast together and real scalars. Gives their device."""
    arrays = [operand for operand in operands if type(operand) is Array]
    for operand in operands:
        if type(operand) is np.ndarray or isinstance(operand, np.generic):
            require(operand.dtype.kind in "biuf", _reasons.DTYPE)
            operand = operand.item()
        require(type(operand) in (Array, bool, int, float), _reasons.NOT_AN_ARRAY)
        require(type(operand) is not int or abs(operand) <= _LARGEST_SCALAR)
    require(all(array.dtype.kind != "c" for array in arrays), _reasons.DTYPE)
    # An operand with more axes than an item would be matched with the batch's own axis.
    rank = max(len(array.shape) for array in arrays)
    require(all(len(array.shape) == rank for array in arrays if array.batch), _reasons.SHAPE)
    try:
        np.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError:
        raise Declined(_reasons.SHAPE) from None
    return arrays[0].device


def _tensor(operand: Any, dtype: np.dtype[Any], device: torch.device) -> torch.Tensor:
    if type(operand) is Array:
        return cast(operand, dtype)
    value = rehearse(np.array, operand, dtype).item()
    return torch.full((), value, dtype=torch_dtype(dtype, device), device=device)


def _compute(ufunc: np.ufunc, function: TorchFunction, *operands: Any) -> Array:
    device = _check_operands(*operands)
    model = rehearse(ufunc, *operands)
    dtype = model.dtype
    require(dtype.kind != "b", _reasons.DTYPE)
    if dtype.kind == "f":
        require_quiet_underflow()
    tensors = [_tensor(operand, dtype, device) for operand in operands]
    if dtype == np.float16:
        result = function(*(tensor.float() for tensor in tensors)).half()
    else:
        result = wrap(function(*tensors), dtype)
    require_finite(result)
    return like(model, result)


def _binary(ufunc: np.ufunc, function: TorchFunction) -> Callable[..., Array]:
    def kernel(x1: Any, x2: Any, /, out: None = None) -> Array:
        return _compute(ufunc, function, x1, x2)

    return kernel


def _operator(ufunc: np.ufunc, function: TorchFunction) -> Callable[..., Array]:
    def kernel(a: Any, b: Any, /) -> Array:
        return _compute(ufunc, function, a, b)

    return kernel


def _in_place(ufunc: np.ufunc, function: TorchFunction) -> Callable[..., Alias]:
    def kernel(a: Any, b: Any, /) -> Alias:
        require(type(a) is Array, _reasons.NOT_AN_ARRAY)
        require(a.host is None and a.form is None, _reasons.HOST_ALIAS)
        _check_operands(a, b)
        rehearse(ufunc, a, b, out=a)
        result = _compute(ufunc, function, a, b)
        require(result.shape == a.shape, _reasons.SHAPE)
        return Alias(Array(cast(result, a.dtype), a.dtype, a.strides), written=True)

    return kernel


def _floor_divide(dividend: torch.Tensor, divisor: torch.Tensor) -> torch.Tensor:
    if not divisor.is_floating_point():
        # Dividing by zero, or the lowest integer by -1, can stop the process.
        traps = (divisor == 0) | (divisor == -1) if divisor.is_signed() else divisor == 0
        require(not traps.any().item(), _reasons.VALUES)
    return torch.div(dividend, divisor, rounding_mode="floor")


add = _binary(np.add, torch.add)
subtract = _binary(np.subtract, torch.sub)
multiply = _binary(np.multiply, torch.mul)
divide = true_divide = _binary(np.divide, torch.div)

plus = _operator(np.add, torch.add)
minus = _operator(np.subtract, torch.sub)
times = _operator(np.multiply, torch.mul)
over = _operator(np.divide, torch.div)
floor_divide = _operator(np.floor_divide, _floor_divide)

add_in_place = _in_place(np.add, torch.add)
subtract_in_place = _in_place(np.subtract, torch.sub)
multiply_in_place = _in_place(np.multiply, torch.mul)
divide_in_place = _in_place(np.divide, torch.div)


def negative(a: Array, /) -> Array:
    return _compute(np.negative, torch.neg, a)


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
    _check_operands(array, *(bound for bound in (low, high) if bound is not None))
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
        limit = _tensor(bound, dtype, array.device)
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
