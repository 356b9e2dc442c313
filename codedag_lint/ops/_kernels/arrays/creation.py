"""NumPy's functions that make an array from no other's values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, Place, constant, torch_dtype
from ..._reasons import require
from . import promotion
from .elementwise import as_tensor, broadcast
from .promotion import cast, rehearse

_DOUBLE = np.dtype(np.float64)
#: Integers below this are NumPy's default integer on every platform.
_LARGEST_BOUND = 1 << 31


def is_integer(value: Any) -> bool:
    return type(value) is int or isinstance(value, np.integer)


def shape_of(shape: Any) -> tuple[int, ...]:
    lengths = shape if type(shape) in (tuple, list) else (shape,)
    require(lengths and all(map(is_integer, lengths)))
    require(min(lengths) >= 0)
    return tuple(map(int, lengths))


def _small(shape: tuple[int, ...]) -> list[int]:
    return [min(length, 2) for length in shape]


def _uniform(
    model: NDArray[Any], shape: tuple[int, ...], value: int, device: torch.device
) -> Array:
    require(model.ndim == len(shape))
    held = torch_dtype(model.dtype, device)
    return promotion.like(model, torch.full(shape, value, dtype=held, device=device))


def _filled(model: NDArray[Any], shape: tuple[int, ...], fill: Any, device: torch.device) -> Array:
    require(model.ndim == len(shape))
    torch_dtype(model.dtype, device)
    values = rehearse(np.full, np.shape(fill), fill, model.dtype)
    require(broadcast(values.shape, shape) == shape, _reasons.SHAPE)
    return promotion.like(model, constant(values, device).expand(shape).contiguous())


def _fill_type(fill: Any) -> np.dtype[Any]:
    require(type(fill) in (bool, int, float, tuple, list, np.ndarray) or np.isscalar(fill))
    dtype = rehearse(np.asarray, fill).dtype
    require(dtype.kind in "biuf", _reasons.DTYPE)
    return dtype


def _creator(value: int) -> Callable[..., Array]:
    def kernel(
        place: Place, /, shape: Any, dtype: Any = float, order: Any = "C", *, like: Any = None
    ) -> Array:
        require(like is None)
        lengths = shape_of(shape)
        model = rehearse(np.zeros, _small(lengths), dtype, order)
        return _uniform(model, lengths, value, place(math.prod(lengths)))

    return kernel


zeros = empty = _creator(0)
ones = _creator(1)


def full(
    place: Place,
    /,
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "C",
    *,
    like: Any = None,
) -> Array:
    require(like is None)
    lengths, natural = shape_of(shape), _fill_type(fill_value)
    model = rehearse(np.zeros, _small(lengths), natural if dtype is None else dtype, order)
    return _filled(model, lengths, fill_value, place(math.prod(lengths)))


def _model_like(
    a: Array, dtype: Any, order: Any, subok: Any, shape: Any
) -> tuple[NDArray[Any], tuple[int, ...]]:
    lengths = a.shape if shape is None else shape_of(shape)
    require(all(lengths), _reasons.SHAPE)
    return rehearse(np.zeros_like, a, dtype, order, subok, _small(lengths)), lengths


def _creator_like(value: int) -> Callable[..., Array]:
    def kernel(
        a: Array, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
    ) -> Array:
        return _uniform(*_model_like(a, dtype, order, subok, shape), value, a.device)

    return kernel


zeros_like, ones_like = _creator_like(0), _creator_like(1)


def empty_like(
    prototype: Array, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Array:
    return zeros_like(prototype, dtype, order, subok, shape)


def full_like(
    a: Array,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
) -> Array:
    _fill_type(fill_value)
    return _filled(*_model_like(a, dtype, order, subok, shape), fill_value, a.device)


def eye(
    place: Place,
    /,
    N: Any,
    M: Any = None,
    k: Any = 0,
    dtype: Any = float,
    order: Any = "C",
    *,
    like: Any = None,
) -> Array:
    require(like is None and is_integer(k) and abs(int(k)) < _LARGEST_BOUND)
    shape = shape_of((N, N if M is None else M))
    model = rehearse(np.zeros, _small(shape), dtype, order)
    require(model.ndim == 2)
    device = place(math.prod(shape))
    rows, columns = (torch.arange(n, dtype=torch.int64, device=device) for n in shape)
    diagonal = rows[:, None] + int(k) == columns
    return promotion.like(model, diagonal.to(torch_dtype(model.dtype, device)))


def _require_plain_numbers(*numbers: Any) -> None:
    """NumPy's narrower scalars would change the type in which it works."""
    require(all(type(each) in (int, float, np.int64, np.float64) for each in numbers))
    require(all(-_LARGEST_BOUND < each < _LARGEST_BOUND for each in numbers))


def _counting(count: int, dtype: np.dtype[Any], device: torch.device) -> torch.Tensor:
    return torch.arange(count, dtype=torch.int64, device=device).to(torch_dtype(dtype, device))


def arange(place: Place, /, *args: Any, **kwargs: Any) -> Array:
    names = ("start", "stop", "step", "dtype")
    require(len(args) <= len(names) and kwargs.keys() <= set(names[len(args) :]))
    given = dict(zip(names, args, strict=False)) | kwargs
    if args and "stop" not in given:
        given |= {"start": 0, "stop": args[0]}
    require("stop" in given)
    start, stop, step = given.get("start", 0), given["stop"], given.get("step", 1)
    _require_plain_numbers(start, stop, step)
    require(abs(step) > 1 / _LARGEST_BOUND)
    kinds = (type(each)(value) for each, value in ((start, 0), (stop, 1), (step, 1)))
    dtype = rehearse(np.arange, *kinds, given.get("dtype")).dtype
    count = max(math.ceil((stop - start) / step), 0)
    require(count > 1, _reasons.SHAPE)
    device = place(count)
    if dtype.kind in "iu":
        require(is_integer(start) and is_integer(step))
        limits, last = np.iinfo(dtype), int(start) + (count - 1) * int(step)
        require(limits.min <= min(start, last) and max(start, last) <= limits.max)
        values = _counting(count, np.dtype(np.int64), device) * int(step) + int(start)
        return Array(values.to(torch_dtype(dtype, device)), dtype)
    require(dtype in (np.float32, np.float64), _reasons.DTYPE)
    # NumPy stores the first two values, and takes their difference as the step of the rest.
    first, second = (as_tensor(each, dtype, device) for each in (start, start + step))
    values = _counting(count, dtype, device) * (second - first) + first
    return Array(torch.cat([first[None], second[None], values[2:]]), dtype)


def linspace(
    place: Place,
    /,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Array:
    _require_plain_numbers(start, stop)
    require(is_integer(num) and num > 1 and type(endpoint) is bool and retstep is False)
    final = rehearse(np.linspace, 0, 1, 2, dtype=dtype, axis=axis).dtype
    step = (float(stop) - float(start)) / (int(num) - endpoint)
    require(abs(step) >= np.finfo(_DOUBLE).tiny, _reasons.VALUES)
    device = place(int(num))
    values = _counting(int(num), _DOUBLE, device) * step + float(start)
    if endpoint:
        values = torch.cat([values[:-1], values.new_full((1,), float(stop))])
    if final.kind in "iu":
        values = values.floor()
    return Array(cast(Array(values, _DOUBLE), final), final)
