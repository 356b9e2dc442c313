"""NumPy's elementwise arithmetic and rounding, bit for bit."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Alias, Array
from ..._reasons import require
from ..values import require_finite
from .elementwise import (
    TorchFunction,
    as_tensor,
    binary,
    check_operands,
    compute,
    infix,
    spelled_out,
    unary,
)
from .promotion import cast, like, miniature, rehearse, require_quiet_underflow

#: A higher power of ten is not a float64.
_MOST_DECIMALS = 22
#: Vector code for `fmod` is not exact for every larger quotient.
_LARGEST_QUOTIENT = 1e30


def _in_place(ufunc: np.ufunc, function: TorchFunction) -> Callable[..., Alias]:
    def kernel(a: Any, b: Any, /) -> Alias:
        require(type(a) is Array, _reasons.NOT_AN_ARRAY)
        require(a.host is None and a.form is None, _reasons.HOST_ALIAS)
        a, b = spelled_out(a, b)
        check_operands(a, b)
        rehearse(ufunc, a, b, out=a)
        result = compute(ufunc, function, a, b)
        require(result.shape == a.shape, _reasons.SHAPE)
        return Alias(Array(cast(result, a.dtype), a.dtype, a.strides), written=True)

    return kernel


def _require_divisible(dividend: torch.Tensor, divisor: torch.Tensor) -> None:
    if divisor.is_floating_point():
        sound = torch.div(dividend, divisor).abs() < _LARGEST_QUOTIENT
    else:
        # Dividing by zero, or the lowest integer by -1, can stop the process.
        sound = (divisor != 0) & (divisor != -1) if divisor.is_signed() else divisor != 0
    require(sound.all().item(), _reasons.VALUES)


def _floor_divide(dividend: torch.Tensor, divisor: torch.Tensor) -> torch.Tensor:
    _require_divisible(dividend, divisor)
    if not divisor.is_floating_point():
        return torch.div(dividend, divisor, rounding_mode="floor")
    rest = torch.fmod(dividend, divisor)
    quotient = torch.div(dividend - rest, divisor)
    quotient = torch.where((rest != 0) & ((rest < 0) != (divisor < 0)), quotient - 1, quotient)
    whole = quotient.floor()
    whole = torch.where(quotient - whole > 0.5, whole + 1, whole)
    return torch.where(quotient == 0, whole.copysign(torch.div(dividend, divisor)), whole)


def _remainder(dividend: torch.Tensor, divisor: torch.Tensor) -> torch.Tensor:
    _require_divisible(dividend, divisor)
    if not divisor.is_floating_point():
        return torch.remainder(dividend, divisor)
    rest = torch.fmod(dividend, divisor)
    rest = torch.where((rest != 0) & ((rest < 0) != (divisor < 0)), rest + divisor, rest)
    return rest.copysign(divisor)


def _sign(tensor: torch.Tensor) -> torch.Tensor:
    require_finite(tensor)
    return (tensor > 0).to(tensor.dtype) - (tensor < 0).to(tensor.dtype)


def _rounding(function: TorchFunction) -> TorchFunction:
    return lambda tensor: function(tensor) if tensor.is_floating_point() else tensor


add = binary(np.add, torch.add)
subtract = binary(np.subtract, torch.sub)
multiply = binary(np.multiply, torch.mul)
divide = true_divide = binary(np.divide, torch.div)
floor_divide = binary(np.floor_divide, _floor_divide)
mod = binary(np.mod, _remainder)

negative = unary(np.negative, torch.neg)
square = unary(np.square, lambda tensor: tensor * tensor)
sign = unary(np.sign, _sign)
floor = unary(np.floor, _rounding(torch.floor))
ceil = unary(np.ceil, _rounding(torch.ceil))
trunc = unary(np.trunc, _rounding(torch.trunc))
rint = unary(np.rint, _rounding(torch.round))

plus = infix(np.add, torch.add)
minus = infix(np.subtract, torch.sub)
times = infix(np.multiply, torch.mul)
over = infix(np.divide, torch.div)
floored = infix(np.floor_divide, _floor_divide)
modulo = infix(np.mod, _remainder)

add_in_place = _in_place(np.add, torch.add)
subtract_in_place = _in_place(np.subtract, torch.sub)
multiply_in_place = _in_place(np.multiply, torch.mul)
divide_in_place = _in_place(np.divide, torch.div)


def negated(a: Array, /) -> Array:
    return compute(np.negative, torch.neg, a)


def around(a: Array, decimals: Any = 0, out: None = None) -> Array:
    require(type(decimals) is int and abs(decimals) <= _MOST_DECIMALS)
    require(a.dtype.kind in "iuf", _reasons.DTYPE)
    small = miniature(a)
    model = rehearse(np.round, small, decimals)
    # Some releases return an integer array itself.
    require(not np.may_share_memory(model, small), _reasons.HOST_ALIAS)
    is_float = a.dtype.kind == "f"
    if not is_float and decimals >= 0:
        return like(model, a.tensor)
    require_quiet_underflow()
    if not decimals:
        result = a.tensor.round()
    else:
        require(a.dtype != np.float16, _reasons.DTYPE)
        working = a.dtype if is_float else np.dtype(np.float64)
        scale = as_tensor(float(10 ** abs(decimals)), working, a.device)
        there, back = (torch.mul, torch.div) if decimals > 0 else (torch.div, torch.mul)
        result = cast(Array(back(there(cast(a, working), scale).round(), scale), working), a.dtype)
    require_finite(result)
    return like(model, result)
