"""OpenCV functions that only move values."""

from typing import Any

import cv2
import torch

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from .borders import border_type, extend
from .images import (
    CHANNELS,
    COLUMNS,
    COMMON_DTYPES,
    MAX_CHANNELS,
    ROWS,
    colour_of,
    dimensions,
    image,
    integer,
    pixels,
)

_DTYPES = (*COMMON_DTYPES, "int8", "int32")


def flip(src: Array, flipCode: Any, dst: None = None) -> Array:
    dimensions(src, _DTYPES)
    code = integer(flipCode)
    axes = [ROWS] if code == 0 else [COLUMNS] if code > 0 else [ROWS, COLUMNS]
    return image(pixels(src).flip(axes), src.dtype)


def rotate(src: Array, rotateCode: Any, dst: None = None) -> Array:
    *_, channels = dimensions(src, _DTYPES)
    require(channels <= 4, _reasons.SHAPE)
    require(0 <= integer(rotateCode) <= cv2.ROTATE_90_COUNTERCLOCKWISE)
    return image(pixels(src).rot90(-1 - int(rotateCode), (ROWS, COLUMNS)), src.dtype)


def copyMakeBorder(
    src: Array,
    top: Any,
    bottom: Any,
    left: Any,
    right: Any,
    borderType: Any,
    dst: None = None,
    value: Any = 0,
) -> Array:
    *_, channels = dimensions(src, _DTYPES)
    rows, columns = (integer(top), integer(bottom)), (integer(left), integer(right))
    require(min(*rows, *columns) >= 0)
    border = border_type(borderType, wrap=True)
    used = channels if border == cv2.BORDER_CONSTANT else 1
    colour = colour_of(0 if value is None else value, src.dtype, used)
    return image(extend(pixels(src), rows, columns, border, colour), src.dtype)


def split(m: Array, mv: None = None) -> tuple[Array, ...]:
    dimensions(m, _DTYPES)
    return tuple(Array(plane, m.dtype) for plane in pixels(m).unbind(CHANNELS))


def merge(mv: Any, dst: None = None) -> Array:
    require(type(mv) is list and all(type(part) is Array for part in mv), _reasons.NOT_AN_ARRAY)
    require(all(part.dtype == mv[0].dtype for part in mv), _reasons.DTYPE)
    shapes = [dimensions(part, _DTYPES) for part in mv]
    require(len({shape[:2] for shape in shapes}) == 1, _reasons.SHAPE)
    require(sum(shape[2] for shape in shapes) <= MAX_CHANNELS, _reasons.SHAPE)
    return image(torch.cat([pixels(part) for part in mv], CHANNELS), mv[0].dtype)
