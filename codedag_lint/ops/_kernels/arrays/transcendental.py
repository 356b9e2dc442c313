"""NumPy's powers, logarithms and trigonometry.

Floats are close. Integers are looked up in a table that NumPy fills, and so are exact.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, constant
from ..._reasons import Declined, require
from ..values import require_finite
from .elementwise import Method, TorchFunction, binary, check_operands, compute, infix, unary
from .promotion import like, rehearse, require_quiet_underflow

_LONGEST_TABLE = 1 << 16


def _look_up(array: Array, function: Callable[[Any], Any]) -> torch.Tensor:
    if array.dtype.itemsize == 1:
        low, high = {"b": (0, 1), "u": (0, 255), "i": (-128, 127)}[array.dtype.kind]
    else:
        low, high = int(array.tensor.amin().item()), int(array.tensor.amax().item())
        require(high - low < _LONGEST_TABLE, _reasons.VALUES)
    levels = (np.arange(max(high - low + 1, 2), dtype=np.int64) + low).astype(array.dtype)
    try:
        with np.errstate(all="ignore"):
            table = function(levels)
    except ValueError:
        raise Declined(_reasons.VALUES) from None
    return constant(table, array.device)[array.tensor.long() - low]


def _evaluate(
    original: Callable[..., Any], function: TorchFunction, /, *operands: Any, **options: Any
) -> Array:
    check_operands(*operands)
    model = rehearse(original, *operands, **options)
    if model.dtype.kind != "f":
        return compute(original, function, *operands, **options)
    arrays = [each for each in operands if type(each) is Array]
    if all(array.dtype.kind != "f" for array in arrays):
        require(len(arrays) == 1, _reasons.DTYPE)
        # NumPy has other code for an exponent that repeats one value, and a table would miss it.
        require(arrays[0].size > 1 and all(arrays[0].strides), _reasons.SHAPE)
        require_quiet_underflow()

        def on_levels(levels: Any) -> Any:
            return original(*(levels if x is arrays[0] else x for x in operands), **options)

        values = _look_up(arrays[0], on_levels)
        require_finite(values)
        return like(model, values)
    # One step of a float16 or of a subnormal is more than `close` allows.
    require(model.dtype != np.float16, _reasons.DTYPE)
    result = compute(original, function, *operands, **options)
    peaks = result.tensor.abs().amax(tuple(range(-model.ndim, 0)))
    require((peaks >= float(np.finfo(model.dtype).tiny)).all().item(), _reasons.VALUES)
    return result


def _power(base: torch.Tensor, exponent: torch.Tensor) -> torch.Tensor:
    if not exponent.is_floating_point():
        require(not (exponent < 0).any().item(), _reasons.VALUES)
    # NumPy takes some powers as roots or reciprocals, which treat infinity differently.
    require_finite(base)
    return torch.pow(base, exponent)


def _as_promised(kernel: Method) -> Method:
    """Integer input is promised the same bits, but a list of floats beside it has no table."""

    def checked(*operands: Any, **options: Any) -> Array:
        has_floats = any(type(each) is Array and each.dtype.kind == "f" for each in operands)
        result = kernel(*operands, **options)
        has_list = any(type(each) in (list, tuple) for each in operands)
        require(has_floats or not has_list or result.dtype.kind != "f", _reasons.NOT_AN_ARRAY)
        return result

    return checked


power = _as_promised(binary(np.power, _power, _evaluate))
raised = _as_promised(infix(operator.pow, _power, _evaluate))

exp = unary(np.exp, torch.exp, _evaluate)
log = unary(np.log, torch.log, _evaluate)
log2 = unary(np.log2, torch.log2, _evaluate)
log10 = unary(np.log10, torch.log10, _evaluate)
log1p = unary(np.log1p, torch.log1p, _evaluate)
sin = unary(np.sin, torch.sin, _evaluate)
cos = unary(np.cos, torch.cos, _evaluate)
tan = unary(np.tan, torch.tan, _evaluate)
sinh = unary(np.sinh, torch.sinh, _evaluate)
cosh = unary(np.cosh, torch.cosh, _evaluate)
tanh = unary(np.tanh, torch.tanh, _evaluate)
arcsin = unary(np.arcsin, torch.asin, _evaluate)
arccos = unary(np.arccos, torch.acos, _evaluate)
arctan = unary(np.arctan, torch.atan, _evaluate)
