"""The axes of a reduction, and the shape of its result."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from .promotion import like, rehearse


def axes_of(array: Array, axis: Any) -> tuple[int, ...]:
    """The axes that a valid `axis` argument names."""
    rank = len(array.shape)
    given = range(rank) if axis is None else axis if type(axis) in (tuple, list) else (axis,)
    require(given)
    return tuple(int(each) % rank for each in given)


class Reduction:
    """One call of NumPy's `function`. Declines if that would raise."""

    def __init__(
        self, function: Callable[..., Any], array: Array, axis: Any, keepdims: Any, **options: Any
    ) -> None:
        require(type(keepdims) is bool)
        require(array.dtype.kind in "biuf", _reasons.DTYPE)
        self._model = rehearse(function, array, axis, keepdims=keepdims, **options)
        require(hasattr(self._model, "dtype"), _reasons.DTYPE)
        self.array, self.dtype, self.axes = array, self._model.dtype, axes_of(array, axis)
        self.count = math.prod(array.shape[each] for each in self.axes)
        self._shape = [
            1 if each in self.axes else length
            for each, length in enumerate(array.shape)
            if keepdims or each not in self.axes
        ]

    def rows(self) -> torch.Tensor:
        """A matrix with the terms of each result in one row."""
        last = tuple(range(-len(self.axes), 0))
        return self.array.tensor.movedim(self.axes, last).reshape(-1, self.count)

    def result(self, values: torch.Tensor) -> Array:
        """From one value for each row."""
        return like(self._model, values.reshape(self._shape))
