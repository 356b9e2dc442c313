"""NumPy's functions that rearrange an array, as a view wherever NumPy makes one.

A view of a host array is left to NumPy. That of a kept value is a pair of functions, which may run
much later, so they hold no argument that the caller could change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Alias, Array, View
from ..._reasons import Declined, require
from .axes import axes_of
from .promotion import rehearse

OnHost = Callable[[NDArray[Any]], NDArray[Any]]
OnDevice = Callable[[torch.Tensor], torch.Tensor]


def _blank(array: Array) -> NDArray[Any]:
    require(array.host is None, _reasons.HOST_ALIAS)
    return array.blank()


def view(array: Array, on_host: OnHost, on_device: OnDevice) -> Array | Alias:
    """The result of a function that rearranges values, as a view wherever NumPy makes one."""
    blank = _blank(array)
    try:
        model = on_host(blank)
    except Exception:
        raise Declined(_reasons.ARGUMENTS) from None
    require(model.ndim and model.size, _reasons.SHAPE)
    if not np.may_share_memory(model, blank):
        return Array(on_device(array.tensor), array.dtype, model.strides)
    step = View(on_host, on_device, model.shape, model.strides)
    return Alias(array.view(step), step)


def _permuted(
    function: Callable[..., Any], array: Array, /, *args: Any, **kwargs: Any
) -> Array | Alias:
    require(array.host is None, _reasons.HOST_ALIAS)
    # Each axis is as long as its own number, so the new shape spells the permutation.
    order = rehearse(function, np.empty(range(len(array.shape))), *args, **kwargs).shape
    return view(array, lambda host: host.transpose(order), lambda tensor: tensor.permute(order))


def transpose(a: Array, axes: Any = None) -> Array | Alias:
    return _permuted(np.transpose, a, axes)


def transpose_method(array: Array, /, *axes: Any) -> Array | Alias:
    return _permuted(np.ndarray.transpose, array, *axes)


def moveaxis(a: Array, source: Any, destination: Any) -> Array | Alias:
    return _permuted(np.moveaxis, a, source, destination)


def swapaxes(a: Array, axis1: Any, axis2: Any) -> Array | Alias:
    return _permuted(np.swapaxes, a, axis1, axis2)


def swapaxes_method(array: Array, axis1: Any, axis2: Any, /) -> Array | Alias:
    return swapaxes(array, axis1, axis2)


def _reshaper(shape: tuple[int, ...], order: str) -> OnDevice:
    def reverse(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.permute(*reversed(range(tensor.ndim)))

    if order == "F":
        return lambda tensor: reverse(reverse(tensor).reshape(shape[::-1]))
    return lambda tensor: tensor.reshape(shape)


def _order(array: Array, order: Any) -> str:
    """`C` or `F`."""
    require(order is None or (type(order) is str and order in ("C", "F", "A")))
    return "F" if order == "F" or (order == "A" and array.blank().flags.fnc) else "C"


def _reshaped(
    function: Callable[..., Any], array: Array, order: Any, /, *args: Any, **kwargs: Any
) -> Array | Alias:
    require(array.host is None, _reasons.HOST_ALIAS)
    require(kwargs.get("copy") is None)
    letter: Any = _order(array, order)
    # One value seen at every position takes any shape without a copy.
    shape = rehearse(function, np.broadcast_to(False, array.shape), *args, **kwargs).shape
    return view(array, lambda host: host.reshape(shape, order=letter), _reshaper(shape, letter))


def reshape(a: Array, /, *args: Any, **kwargs: Any) -> Array | Alias:
    require("newshape" not in kwargs)  # Some releases warn of it.
    order = args[1] if len(args) > 1 else kwargs.get("order")
    return _reshaped(np.reshape, a, order, *args, **kwargs)


def reshape_method(array: Array, /, *args: Any, **kwargs: Any) -> Array | Alias:
    return _reshaped(np.ndarray.reshape, array, kwargs.get("order"), *args, **kwargs)


def squeeze(a: Array, axis: Any = None) -> Array | Alias:
    return _reshaped(np.squeeze, a, "C", axis)


def expand_dims(a: Array, axis: Any) -> Array | Alias:
    return _reshaped(np.expand_dims, a, "C", axis)


def ravel(a: Array, order: Any = "C") -> Array | Alias:
    letter: Any = _order(a, order)
    return view(a, lambda host: host.ravel(letter), _reshaper((a.size,), letter))


def flatten(array: Array, /, order: Any = "C") -> Array:
    on_device = _reshaper((array.size,), _order(array, order))
    return Array(on_device(array.tensor), array.dtype)


def flip(m: Array, axis: Any = None) -> Array | Alias:
    rehearse(np.flip, _blank(m), axis)
    axes = axes_of(m, axis)
    return view(m, lambda host: np.flip(host, axes), lambda tensor: tensor.flip(axes))


def fliplr(m: Array) -> Array | Alias:
    return flip(m, 1)


def flipud(m: Array) -> Array | Alias:
    return flip(m, 0)


def rot90(m: Array, k: Any = 1, axes: Any = (0, 1)) -> Array | Alias:
    require((type(k) is int or isinstance(k, np.integer)) and type(axes) in (tuple, list))
    require(all(type(axis) is int for axis in axes))
    rehearse(np.rot90, _blank(m), k, axes)
    turns, (first, second) = int(k) % 4, axes_of(m, axes)
    return view(
        m,
        lambda host: np.rot90(host, turns, (first, second)),
        lambda tensor: tensor.rot90(turns, (first, second)),
    )


def split(ary: Array, indices_or_sections: Any, axis: Any = 0) -> list[Array | Alias]:
    rehearse(np.split, _blank(ary), indices_or_sections, axis)
    (along,) = axes_of(ary, axis)
    runs = np.split(np.arange(ary.shape[along]), indices_or_sections)
    require(all(map(len, runs)), _reasons.SHAPE)

    def part(start: int, stop: int) -> Array | Alias:
        index = (*[slice(None)] * along, slice(start, stop))
        return view(ary, lambda host: host[index], lambda tensor: tensor[index])

    return [part(int(run[0]), int(run[-1]) + 1) for run in runs]
