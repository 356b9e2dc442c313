"""NumPy's functions that make one array of several."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from .promotion import cast, like, rehearse

Shape = tuple[int, ...]


def _rehearse(function: Callable[..., Any], arrays: Any, *args: Any, **options: Any) -> Any:
    require(all(type(array) is Array for array in arrays), _reasons.NOT_AN_ARRAY)
    # This rule looks at every value, and a miniature has only a few.
    require(options.get("casting") != "same_value")
    return rehearse(function, arrays, *args, **options)


def _join(
    model: NDArray[Any], arrays: list[Array], axis: int, lift: Callable[[Shape], Shape]
) -> Array:
    """Concatenate the arrays, each in the shape that `lift` makes of its own."""
    shapes = [lift(array.shape) for array in arrays]
    require(len({shape[:axis] + shape[axis + 1 :] for shape in shapes}) == 1, _reasons.SHAPE)
    parts = [cast(array, model.dtype).reshape(lift(array.shape)) for array in arrays]
    return like(model, torch.cat(parts, axis))


def _refuse_both(out: Any, options: dict[str, Any]) -> None:
    """NumPy takes `out` or `dtype`. A destination arrives as None, so `...` stands for none."""
    require(out is ... or options.get("dtype") is None)


def concatenate(arrays: Any, /, axis: Any = 0, out: Any = ..., **options: Any) -> Array:
    _refuse_both(out, options)
    model = _rehearse(np.concatenate, arrays, axis, **options)
    if axis is None:
        return _join(model, arrays, 0, lambda shape: (-1,))
    return _join(model, arrays, int(axis) % model.ndim, tuple)


def stack(arrays: Any, axis: Any = 0, out: Any = ..., **options: Any) -> Array:
    _refuse_both(out, options)
    model = _rehearse(np.stack, arrays, axis, **options)
    new = int(axis) % model.ndim
    return _join(model, arrays, new, lambda shape: (*shape[:new], 1, *shape[new:]))


def hstack(tup: Any, **options: Any) -> Array:
    model = _rehearse(np.hstack, tup, **options)
    return _join(model, tup, min(model.ndim - 1, 1), tuple)


def vstack(tup: Any, **options: Any) -> Array:
    model = _rehearse(np.vstack, tup, **options)
    return _join(model, tup, 0, lambda shape: shape if len(shape) > 1 else (1, *shape))


def dstack(tup: Any) -> Array:
    def lift(shape: Shape) -> Shape:
        return {1: (1, *shape, 1), 2: (*shape, 1)}.get(len(shape), shape)

    return _join(_rehearse(np.dstack, tup), tup, 2, lift)
