"""Pillow's functions that only move pixels."""

from typing import Any

from PIL.Image import Transpose

from ..._array import Array
from ..._reasons import require
from .pictures import COLUMNS, ROWS, derived, pixels

#: Whether rows and columns change places, and the axes that are then reversed.
_TRANSPOSES = {
    Transpose.FLIP_LEFT_RIGHT: (False, [COLUMNS]),
    Transpose.FLIP_TOP_BOTTOM: (False, [ROWS]),
    Transpose.ROTATE_90: (True, [ROWS]),
    Transpose.ROTATE_180: (False, [ROWS, COLUMNS]),
    Transpose.ROTATE_270: (True, [COLUMNS]),
    Transpose.TRANSPOSE: (True, []),
    Transpose.TRANSVERSE: (True, [ROWS, COLUMNS]),
}


def transpose(image: Array, /, method: Any) -> Array:
    require(type(method) in (int, Transpose) and method in _TRANSPOSES)
    swaps, reversed_axes = _TRANSPOSES[method]
    tensor = pixels(image).transpose(ROWS, COLUMNS) if swaps else pixels(image)
    return derived(image, tensor.flip(reversed_axes) if reversed_axes else tensor)


def mirror(image: Array) -> Array:
    return transpose(image, Transpose.FLIP_LEFT_RIGHT)
