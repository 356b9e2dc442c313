"""Pillow's functions that only move pixels."""

from typing import Any

import torch
from PIL.Image import Transpose

from ..._array import Array, constant
from ..._reasons import require
from .arguments import colour, integers, numbers, output_size
from .pictures import BANDS, COLUMNS, LEVEL_MODES, ROWS, derived, in_mode, picture, pixels, size_of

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


def flip(image: Array) -> Array:
    return transpose(image, Transpose.FLIP_TOP_BOTTOM)


def window(tensor: torch.Tensor, box: tuple[int, ...], fill: torch.Tensor | None) -> torch.Tensor:
    """The part inside `box`. Where that lies outside the image, it is `fill` or zero."""
    left, top, right, bottom = box
    x0, x1 = max(left, 0), min(right, tensor.shape[COLUMNS])
    y0, y1 = max(top, 0), min(bottom, tensor.shape[ROWS])
    if (x0, y0, x1, y1) == box:
        return tensor[..., y0:y1, x0:x1, :]
    shape = (*tensor.shape[:ROWS], bottom - top, right - left, tensor.shape[BANDS])
    canvas = tensor.new_zeros(shape) if fill is None else fill.expand(shape).clone()
    if x0 < x1 and y0 < y1:
        canvas[..., y0 - top : y1 - top, x0 - left : x1 - left, :] = tensor[..., y0:y1, x0:x1, :]
    return canvas


def crop(image: Array, /, box: Any = None) -> Array:
    left, top, right, bottom = map(
        round, numbers((0, 0, *size_of(image)) if box is None else box, 4)
    )
    output_size((right - left, bottom - top))
    return derived(image, window(pixels(image), (left, top, right, bottom), None))


def _sides(border: Any) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    sides = border if type(border) is tuple else (border, border)
    return integers(sides * 2 if len(sides) == 2 else sides, 4)


def trim(image: Array, border: Any = 0) -> Array:
    (left, top, right, bottom), (width, height) = _sides(border), size_of(image)
    return crop(image, (left, top, width - right, height - bottom))


def expand(image: Array, border: Any = 0, fill: Any = 0) -> Array:
    form = picture(image, (*LEVEL_MODES, "I", "F"))
    # Only some releases carry a transparent colour over.
    require("transparency" not in form.info and fill is not None)
    (left, top, right, bottom), (width, height) = _sides(border), size_of(image)
    output_size((left + width + right, top + height + bottom))
    ink = constant(colour(form.mode, fill, image.dtype), image.device)
    box = (-left, -top, width + right, height + bottom)
    return in_mode(form.mode, window(pixels(image), box, ink), {})
