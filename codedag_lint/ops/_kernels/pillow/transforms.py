"""torchvision's functions on Pillow images. Where they return the image itself, so do these."""

from typing import Any

import numpy as np
import torch
from PIL.Image import Resampling

from ..._array import Array, constant
from ..._reasons import require
from . import geometry, warps
from .arguments import integer, integers, number, numbers
from .blending import enhance
from .modes import convert, from_hsv, to_hsv
from .pictures import BANDS, COLUMNS, LEVEL_MODES, ROWS, in_mode, picture, pixels, size_of
from .resize import resize as resized

_FILTERS = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")


def _filter(interpolation: Any) -> Resampling:
    """torchvision takes a member of its own enumeration, its value, or Pillow's constant."""
    if type(interpolation) in (int, Resampling):
        interpolation = Resampling(interpolation).name.lower()
    name = getattr(interpolation, "value", interpolation)
    name = "nearest" if name == "nearest-exact" else name
    require(name in _FILTERS)
    return Resampling[name.upper()]


def _lengths(value: Any) -> tuple[int, ...]:
    return integers(value, len(value)) if type(value) in (list, tuple) else (integer(value),)


def resize(image: Array, size: Any, interpolation: Any, max_size: Any, antialias: Any) -> Array:
    require(antialias is not False)  # torchvision warns.
    method, wanted, (width, height) = _filter(interpolation), _lengths(size), size_of(image)
    require(len(wanted) == 1 or (len(wanted) == 2 and max_size is None))
    if len(wanted) == 1:
        short, long = wanted[0], int(wanted[0] * max(width, height) / min(width, height))
        require(max_size is None or integer(max_size) > short)
        if max_size is not None and long > max_size:
            short, long = int(max_size * short / long), max_size
        wanted = (long, short) if width <= height else (short, long)
    return image if wanted == (height, width) else resized(image, wanted[::-1], method)


def crop(image: Array, top: int, left: int, height: int, width: int) -> Array:
    return geometry.crop(image, (left, top, left + width, top + height))


def resized_crop(
    image: Array,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any,
    antialias: Any,
) -> Array:
    return resize(crop(image, top, left, height, width), size, interpolation, None, antialias)


def center_crop(image: Array, size: Any) -> Array:
    (height, width), (across, down) = integers(size, 2), size_of(image)
    wider, taller = max(width - across, 0), max(height - down, 0)
    if wider or taller:
        sides = wider // 2, taller // 2, (wider + 1) // 2, (taller + 1) // 2
        image = pad(image, sides, 0, "constant")
    across, down = size_of(image)
    return crop(image, round((down - height) / 2), round((across - width) / 2), height, width)


def _ink(image: Array, fill: Any) -> Any:
    """The Pillow colour for a `fill`, which v2 holds in a dictionary by the type of the input."""
    picture(image, LEVEL_MODES)
    if type(fill) is dict:
        require(list(fill) == ["others"])
        fill = fill["others"]
    bands = (*image.shape, 1)[2]
    require(type(fill) in (int, float, list, tuple, type(None)))
    levels = fill if type(fill) in (list, tuple) else [fill or 0]
    return tuple(map(int, numbers(levels * bands if len(levels) == 1 else levels, bands)))


def pad(image: Array, padding: Any, fill: Any, padding_mode: str) -> Array:
    sides, ink = _lengths(padding), _ink(image, fill)
    require(len(sides) in (1, 2, 4))
    left, top, right, bottom = sides = sides * (4 // len(sides))
    if padding_mode == "constant":
        return geometry.expand(image, sides, ink)
    # torchvision goes through NumPy, which forgets any other mode.
    mode = picture(image, ("L", "LA", "RGB", "RGBA")).mode
    require(padding_mode in ("edge", "reflect", "symmetric") and min(sides) >= 0)
    require(type(padding) is int or all(type(side) is int for side in padding))
    tensor = pixels(image)
    for axis, margins in ((ROWS, (top, bottom)), (COLUMNS, (left, right))):
        index = np.pad(np.arange(tensor.shape[axis]), margins, padding_mode)  # type: ignore[call-overload]
        tensor = tensor.index_select(axis, constant(index, tensor.device))
    return in_mode(mode, tensor, {})


def padded_crop(
    image: Array,
    top: int,
    left: int,
    height: int,
    width: int,
    padding: list[int],
    fill: Any,
    padding_mode: str,
) -> Array:
    image = pad(image, padding, fill, padding_mode) if any(padding) else image
    return image if size_of(image) == (width, height) else crop(image, top, left, height, width)


def rotate(
    image: Array, angle: float, interpolation: Any, expand: Any, center: Any, fill: Any
) -> Array:
    require(center is None or not expand)  # Some releases warn.
    method, ink = _filter(interpolation), _ink(image, fill)
    return warps.rotate(image, angle, method, expand, center, fillcolor=ink)


def grayscale(image: Array, channels: Any) -> Array:
    require(integer(channels) in (1, 3))
    grey = convert(image, "L")
    return grey if channels == 1 else in_mode("RGB", pixels(grey).repeat_interleave(3, BANDS), {})


def adjust_brightness(image: Array, factor: float) -> Array:
    return enhance(image, "Brightness", factor)


def adjust_contrast(image: Array, factor: float) -> Array:
    return enhance(image, "Contrast", factor)


def adjust_saturation(image: Array, factor: float) -> Array:
    return enhance(image, "Color", factor)


def adjust_hue(image: Array, factor: float) -> Array:
    require(-0.5 <= number(factor) <= 0.5)
    if picture(image, ("L", "RGB")).mode == "L":
        return image
    require("transparency" not in picture(image).info)
    hsv = to_hsv(pixels(image))
    turned = torch.cat([hsv[..., :1] + int(factor * 255) % 256, hsv[..., 1:]], BANDS)
    return in_mode("RGB", from_hsv(turned), {})
