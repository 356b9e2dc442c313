"""NumPy's rules for result types, memory order and casts.

The rules differ between releases, so they are not restated here. The installed NumPy makes the
call on miniatures: arrays of the same type and memory order, at most two long on each axis.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import Declined, require
from ..values import require_finite


def _restride(
    strides: tuple[int, ...], shape: tuple[int, ...], new_shape: tuple[int, ...]
) -> tuple[int, ...]:
    """Strides in the same order for `new_shape`, counted in elements and without gaps."""
    result = []
    for stride in strides:
        step = 1 if stride else 0
        for other, length, new_length in zip(strides, shape, new_shape, strict=True):
            if length > 1 and other < abs(stride):
                step *= new_length
        result.append(step)
    return tuple(result)


def miniature(array: Array) -> NDArray[Any]:
    torch_dtype(array.dtype, array.device)
    steps = _restride(array.strides, array.shape, array.shape)
    has_gaps = any(
        length > 1 and (stride <= 0 or stride != step * array.dtype.itemsize)
        for length, stride, step in zip(array.shape, array.strides, steps, strict=True)
    )
    if has_gaps:
        corner = (array.blank() if array.host is None else array.host)[(slice(2),) * len(steps)]
        if array.host is None:
            corner[...] = 1
        return corner
    shape = tuple(min(length, 2) for length in array.shape)
    strides = [step * array.dtype.itemsize for step in _restride(array.strides, array.shape, shape)]
    return np.ndarray(shape, array.dtype, np.ones(1 << len(shape), array.dtype), strides=strides)


def rehearse(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> NDArray[Any]:
    """What `function` returns for miniatures. Declines if it raises."""

    def small(value: Any) -> Any:
        if type(value) is list:
            return list(map(small, value))
        return miniature(value) if type(value) is Array else value

    operands = [small(value) for value in args]
    options = {name: small(value) for name, value in kwargs.items()}
    try:
        with np.errstate(all="raise"):
            model: NDArray[Any] = function(*operands, **options)
    except Exception:
        raise Declined(_reasons.ARGUMENTS) from None
    return model


def like(model: NDArray[Any], tensor: torch.Tensor) -> Array:
    """`tensor` as a result with the type and memory order of the rehearsal's."""
    steps = _restride(model.strides, model.shape, tuple(tensor.shape)[tensor.ndim - model.ndim :])
    return Array(tensor, model.dtype, tuple(step * model.itemsize for step in steps))


def require_quiet_underflow() -> None:
    """Other floating-point errors leave inf or NaN behind, and are caught by that."""
    require(np.geterr()["under"] == "ignore", _reasons.VALUES)


def cast(array: Array, dtype: np.dtype[Any]) -> torch.Tensor:
    held = torch_dtype(dtype, array.device)
    source = array.dtype
    if source == dtype:
        return array.tensor
    require("c" not in (source.kind, dtype.kind), _reasons.DTYPE)
    # torch would round twice, by way of float32.
    require(not (dtype == np.float16 and source == np.float64), _reasons.DTYPE)
    tensor = array.tensor
    if source.kind == "f" and dtype.kind in "iu":
        # Outside the range, the result depends on the processor.
        low, high = tensor.amin().item(), tensor.amax().item()
        require(np.iinfo(dtype).min - 1 < low and high < np.iinfo(dtype).max + 1, _reasons.VALUES)
    result = wrap(tensor.to(held), dtype)
    if dtype.kind == "f" and dtype.itemsize <= source.itemsize:
        require_quiet_underflow()
        require_finite(result)
    elif dtype.kind == source.kind == "f":
        require_finite(result)  # torch gives a widened NaN other bits.
    return result


def wrap(tensor: torch.Tensor, dtype: np.dtype[Any]) -> torch.Tensor:
    """Wrap around as `dtype` does, where it is held in a wider type."""
    return tensor & 0xFFFF if dtype == np.uint16 else tensor
