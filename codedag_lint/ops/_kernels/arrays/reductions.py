"""NumPy's sums, products and moments."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import require
from .accuracy import doubles, relative_error, require_close, require_in_range, summation_depth
from .axes import Reduction
from .promotion import wrap


def _wrapped(call: Reduction, function: Callable[..., torch.Tensor]) -> Array:
    """An integer sum or product. The low bits of an int64 are those of any integer type."""
    require(call.array.dtype.kind in "biu" and call.dtype.kind in "iu", _reasons.DTYPE)
    is_uint64 = call.dtype == np.uint64
    held = torch.int64 if is_uint64 else torch_dtype(call.dtype, call.array.device)
    return call.result(wrap(function(call.rows(), 1, dtype=torch.int64).to(held), call.dtype))


def _rounded(call: Reduction, values: torch.Tensor) -> Array:
    return call.result(values.to(torch_dtype(call.dtype, values.device)))


def _over(values: torch.Tensor, count: int) -> torch.Tensor:
    return torch.div(values, values.new_full((), count))


def _float_sums(call: Reduction) -> torch.Tensor:
    array, wide = call.array, doubles(call.array.device)
    require(call.dtype in (np.float32, np.float64), _reasons.DTYPE)
    if array.dtype.kind != "f":
        # While every partial sum is a whole number that the type holds, order does not matter.
        rows, limit = call.rows().to(wide), 2 << np.finfo(call.dtype).nmant
        require(max(rows.abs().sum(1).amax().item(), call.count) < limit, _reasons.VALUES)
        return rows.sum(1)
    error = relative_error(summation_depth(array, call.axes, call.dtype) + 1, call.dtype)
    rows = call.rows()
    sums, magnitudes = rows.sum(1, dtype=wide), rows.abs().sum(1, dtype=wide)
    require_in_range(magnitudes, call.dtype)
    require_close(sums, magnitudes * error)
    return sums


def total(
    a: Array, axis: Any = None, dtype: Any = None, out: None = None, keepdims: Any = False
) -> Array:
    call = Reduction(np.sum, a, axis, keepdims, dtype=dtype)
    if call.dtype.kind != "f":
        return _wrapped(call, torch.sum)
    return _rounded(call, _float_sums(call))


def mean(
    a: Array, axis: Any = None, dtype: Any = None, out: None = None, keepdims: Any = False
) -> Array:
    call = Reduction(np.mean, a, axis, keepdims, dtype=dtype)
    return _rounded(call, _over(_float_sums(call), call.count))


def prod(
    a: Array, axis: Any = None, dtype: Any = None, out: None = None, keepdims: Any = False
) -> Array:
    call = Reduction(np.prod, a, axis, keepdims, dtype=dtype)
    if call.dtype.kind != "f":
        return _wrapped(call, torch.prod)
    require(a.dtype.kind == "f" and a.dtype.itemsize <= call.dtype.itemsize, _reasons.DTYPE)
    relative_error(call.count, call.dtype)
    wide = doubles(a.device)
    rows = call.rows().to(wide)
    # No partial product, in whatever order, may overflow or underflow.
    octaves = rows.abs().masked_fill(rows == 0, 1).log2().abs().sum(1).amax().item()
    require(octaves < -np.finfo(call.dtype).minexp - 1, _reasons.VALUES)
    return _rounded(call, rows.prod(1))


def _spread(
    function: Callable[..., Any], finish: Callable[[torch.Tensor], torch.Tensor]
) -> Callable[..., Array]:
    def kernel(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: None = None,
        ddof: Any = 0,
        keepdims: Any = False,
    ) -> Array:
        # Without `ddof`, for which a miniature may be too short.
        call = Reduction(function, a, axis, keepdims, dtype=dtype)
        require(type(ddof) is int and 0 <= ddof < call.count)
        depth = summation_depth(a, call.axes, call.dtype)
        error, wide = relative_error(depth + 4, call.dtype), doubles(a.device)
        rows = call.rows().to(wide)
        centre, magnitude = _over(rows.sum(1, keepdim=True), call.count), rows.abs().sum(1)
        squares = (rows - centre).square().sum(1)
        require_in_range(magnitude, call.dtype)
        require_in_range(squares, call.dtype)
        # An error in the mean adds its own square to every term.
        worst = squares * (1 + error) + _over((magnitude * error).square(), call.count)
        result = finish(_over(squares, call.count - ddof))
        require_close(result, finish(_over(worst, call.count - ddof)) - result)
        return _rounded(call, result)

    return kernel


var = _spread(np.var, lambda variance: variance)
std = _spread(np.std, torch.sqrt)
