"""What NumPy's elementwise functions share: operands, broadcasting and keywords.

A result with inf or NaN is left to NumPy, which then warns or raises as `np.errstate` says.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import Declined, require
from ..values import require_finite
from .promotion import cast, like, rehearse, require_quiet_underflow, wrap

TorchFunction = Callable[..., torch.Tensor]
#: Takes NumPy's function and one of torch's, and then the arguments of the former.
Method = Callable[..., Array]

#: Larger integers would be rounded twice on their way to a float.
_LARGEST_SCALAR = 1 << 53


def spelled_out(*operands: Any) -> list[Any]:
    """With an array for each flat list or tuple of numbers, as in `image - [1, 2, 3]`."""
    device = next((operand.device for operand in operands if type(operand) is Array), None)
    converted = []
    for operand in operands:
        if device and type(operand) in (list, tuple) and operand and all(map(_is_real, operand)):
            operand = Array.on_host(np.asarray(operand))
            operand.device = device
        converted.append(operand)
    return converted


def _is_real(item: Any) -> bool:
    if type(item) is int:
        return abs(item) <= _LARGEST_SCALAR
    return type(item) in (float, np.float32, np.float64)


def check_operands(*operands: Any) -> torch.device:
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
    broadcast(*(array.shape for array in arrays))
    return arrays[0].device


def broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Declined(_reasons.SHAPE) from None


def as_tensor(operand: Any, dtype: np.dtype[Any], device: torch.device) -> torch.Tensor:
    if type(operand) is Array:
        return cast(operand, dtype)
    value = rehearse(np.array, operand, dtype).item()
    return torch.full((), value, dtype=torch_dtype(dtype, device), device=device)


def compute(
    original: Callable[..., Any], function: TorchFunction, /, *operands: Any, **options: Any
) -> Array:
    """`function` of the operands, once they are cast to the type of the original's result."""
    device = check_operands(*operands)
    model = rehearse(original, *operands, **options)
    dtype = model.dtype
    require(dtype.kind in "iuf", _reasons.DTYPE)
    if dtype.kind == "f":
        require_quiet_underflow()
    tensors = [as_tensor(operand, dtype, device) for operand in operands]
    if dtype == np.float16:
        result = function(*(tensor.float() for tensor in tensors)).half()
    else:
        result = wrap(function(*tensors), dtype)
    require_finite(result)
    return like(model, result)


def check_keywords(options: dict[str, Any]) -> None:
    """Of a ufunc's keywords, these are the ones whose whole effect a rehearsal shows."""
    require(options.keys() <= {"dtype", "order", "subok", "casting", "where"})
    require(options.get("where", True) is True and options.get("casting") != "same_value")


def unary(ufunc: np.ufunc, function: TorchFunction, method: Method = compute) -> Method:
    def kernel(x: Array, /, out: None = None, **options: Any) -> Array:
        check_keywords(options)
        return method(ufunc, function, x, **options)

    return kernel


def binary(ufunc: np.ufunc, function: TorchFunction, method: Method = compute) -> Method:
    def kernel(x1: Any, x2: Any, /, out: None = None, **options: Any) -> Array:
        check_keywords(options)
        return method(ufunc, function, *spelled_out(x1, x2), **options)

    return kernel


def infix(
    original: Callable[..., Any], function: TorchFunction, method: Method = compute
) -> Method:
    def kernel(a: Any, b: Any, /) -> Array:
        return method(original, function, *spelled_out(a, b))

    return kernel
