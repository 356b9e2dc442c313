"""NumPy's reductions that depend on the order of the values. All are exact."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import require
from ..values import require_finite, require_ordered
from .axes import Reduction
from .promotion import like, rehearse, require_quiet_underflow


def _comparable(tensor: torch.Tensor) -> torch.Tensor:
    require_finite(tensor)
    return tensor.to(torch.uint8) if tensor.dtype == torch.bool else tensor


def _extreme(original: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Array]:
    def kernel(a: Array, axis: Any = None, out: None = None, keepdims: Any = False) -> Array:
        call = Reduction(original, a, axis, keepdims)
        result = function(call.rows(), 1)
        if a.dtype.kind == "f":
            require_finite(result)
            if (result == 0).any().item():
                require_ordered(a.tensor)
        return call.result(result)

    return kernel


def _position(original: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Array]:
    def kernel(a: Array, axis: Any = None, out: None = None, *, keepdims: Any = False) -> Array:
        call = Reduction(original, a, axis, keepdims)
        return call.result(function(_comparable(call.rows()), 1))

    return kernel


amax, amin = _extreme(np.max, torch.amax), _extreme(np.min, torch.amin)
argmax, argmin = _position(np.argmax, torch.argmax), _position(np.argmin, torch.argmin)


def median(
    a: Array,
    axis: Any = None,
    out: None = None,
    overwrite_input: Any = False,
    keepdims: Any = False,
) -> Array:
    require(overwrite_input is False and a.dtype != np.float16)
    call = Reduction(np.median, a, axis, keepdims)
    held = torch_dtype(call.dtype, a.device)
    require_quiet_underflow()
    require_ordered(a.tensor)
    ranked = _comparable(call.rows()).sort(1).values
    middle = ranked[:, call.count // 2].to(held)
    if call.count % 2 == 0:
        middle = (ranked[:, call.count // 2 - 1].to(held) + middle) * 0.5
        require_finite(middle)
    return call.result(middle)


def argsort(a: Array, axis: Any = -1, kind: Any = None, order: Any = None, **options: Any) -> Array:
    require(a.dtype.kind in "biuf", _reasons.DTYPE)
    require(options.keys() <= {"stable"})
    model = rehearse(np.argsort, a, axis, kind, order, **options)
    values = _comparable(a.tensor.reshape(-1) if axis is None else a.tensor)
    along = int(axis or 0)
    # Adding zero leaves one kind of zero, so that a radix sort sees them as equal.
    ranked, indices = (values + 0).sort(dim=along, stable=True)
    if kind not in ("stable", "mergesort") and options.get("stable") is not True:
        ranked = ranked.movedim(along, 0)
        require(not (ranked[1:] == ranked[:-1]).any().item(), _reasons.VALUES)
    return like(model, indices)
