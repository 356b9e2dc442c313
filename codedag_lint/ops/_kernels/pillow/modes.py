"""`Image.convert`."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image

from ... import _reasons
from ..._array import Array, torch_dtype, upload
from ..._reasons import require
from .alpha import scaled
from .pictures import (
    ALPHA_MODES,
    BANDS,
    LEVEL_MODES,
    derived,
    in_mode,
    look_up,
    picture,
    pixels,
    to_bytes,
)

_GREY_AND_RGB = ("L", "LA", "RGB", "RGBA")
#: The modes that each can be converted to.
_TARGETS = {
    "L": (*LEVEL_MODES, "I", "F"),
    "P": _GREY_AND_RGB,
    "LA": _GREY_AND_RGB,
    "RGB": LEVEL_MODES,
    "RGBA": LEVEL_MODES,
    "CMYK": ("RGB",),
    "YCbCr": ("RGB",),
    "HSV": ("RGB",),
}
_TO_YCBCR = [[0.299, 0.587, 0.114], [-0.16874, -0.33126, 0.5], [0.5, -0.41869, -0.08131]]
_FROM_YCBCR = [[0, 1.402], [-0.34414, -0.71414], [1.772, 0]]


def convert(
    image: Array,
    /,
    mode: Any = None,
    matrix: Any = None,
    dither: Any = None,
    palette: Any = Image.Palette.WEB,
    colors: Any = 256,
) -> Array:
    """`dither`, `palette` and `colors` matter only for modes 1 and P, which have no kernel."""
    form = picture(image)
    require(type(mode) is str and matrix is None)
    require(dither is None or type(dither) is Image.Dither)
    if mode == form.mode:
        return derived(image, pixels(image))
    require(mode in _TARGETS.get(form.mode, ()), _reasons.DTYPE)
    # Pillow translates a transparent colour, and may write it to the input's palette.
    require("transparency" not in form.info)
    if form.mode in ("L", "P"):
        levels = form.wrap(np.arange(256, dtype=np.uint8)[None])
        table = np.asarray(levels.convert(mode)).reshape(256, -1)
        return in_mode(mode, look_up(table, image.tensor), form.info)
    return in_mode(mode, converted(pixels(image), form.mode, mode), form.info)


def grayscale(image: Array) -> Array:
    return convert(image, "L")


def luma(tensor: torch.Tensor) -> torch.Tensor:
    """The grey band of an L, LA, RGB or RGBA image."""
    if tensor.shape[BANDS] < 3:
        return tensor[..., :1]
    red, green, blue = (tensor[..., band : band + 1].int() for band in range(3))
    return (red * 19595 + green * 38470 + blue * 7471 + 0x8000 >> 16).to(torch.uint8)


def converted(tensor: torch.Tensor, old: str, new: str) -> torch.Tensor:
    if old == "CMYK":
        white = 255 - tensor[..., 3:]
        return white - scaled(tensor[..., :3], white)
    if old == "YCbCr":
        return to_bytes(tensor[..., :1] + _mixed(tensor[..., 1:], _FROM_YCBCR, 128))
    if old == "HSV":
        return from_hsv(tensor)
    if new == "HSV":
        return to_hsv(tensor[..., :3])
    if new == "YCbCr":
        mixed = _mixed(tensor[..., :3], _TO_YCBCR, 0)
        return torch.cat([mixed[..., :1], mixed[..., 1:] + 128], BANDS).to(torch.uint8)
    if new == "CMYK":
        return torch.cat([255 - tensor[..., :3], torch.zeros_like(tensor[..., :1])], BANDS)
    if new in ("L", "LA"):
        colours = luma(tensor)
    else:
        colours = tensor[..., :1].repeat_interleave(3, BANDS) if old == "LA" else tensor[..., :3]
    if new not in ALPHA_MODES:
        return colours
    alpha = tensor[..., -1:] if old in ALPHA_MODES else torch.full_like(tensor[..., :1], 255)
    return torch.cat([colours, alpha], BANDS)


def _mixed(tensor: torch.Tensor, matrix: list[list[float]], zero: int) -> torch.Tensor:
    """A matrix product whose terms are each rounded to 6 fractional bits."""
    levels = np.arange(256)[:, None] - zero
    terms = [
        look_up((levels * column * 64 + 0.5).astype(np.int16), tensor[..., band])
        for band, column in enumerate(np.transpose(matrix))
    ]
    return sum(terms[1:], terms[0]) >> 6


@lru_cache(maxsize=8)
def _hues_and_saturations(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """The installed Pillow's hue by red and blue less green, and saturation by the extremes."""

    def band(index: int, colours: Any) -> torch.Tensor:
        picture = Image.fromarray(colours.astype(np.uint8)).convert("HSV")
        return upload(np.asarray(picture)[..., index].ravel(), device)

    red, blue = np.indices((511, 511)) - 255
    colours = np.dstack([red, 0 * red, blue])
    high, low = np.indices((256, 256))
    return band(0, colours - colours.min(2, keepdims=True)), band(1, np.dstack([high, low, low]))


def to_hsv(tensor: torch.Tensor) -> torch.Tensor:
    hues, saturations = _hues_and_saturations(tensor.device)
    red, green, blue = tensor.long().unbind(BANDS)
    high, low = tensor.amax(BANDS), tensor.amin(BANDS)
    hue = hues[(red - green + 255) * 511 + blue - green + 255]
    return torch.stack([hue, saturations[high.long() * 256 + low], high], BANDS)


@lru_cache(maxsize=8)
def _shares(device: torch.device) -> torch.Tensor:
    """Red, green and blue as shares of the value, by hue and saturation."""
    hue, saturation = np.indices((256, 256)).reshape(2, -1)
    sector, part = np.divmod(hue * 6 / 255, 1)
    part, depth = part.astype(np.float32), (saturation / 255).astype(np.float32)
    falling = (depth * part).astype(float)
    shares = 1 - np.stack([0 * falling, depth, falling, depth * (1 - part.astype(float))], 1)
    order = np.array([[0, 3, 1], [2, 0, 1], [1, 0, 3], [1, 2, 0], [3, 1, 0], [0, 1, 2]])
    return upload(np.take_along_axis(shares, order[sector.astype(int) % 6], 1), device)


def from_hsv(tensor: torch.Tensor) -> torch.Tensor:
    torch_dtype(np.dtype(float), tensor.device)
    shares = _shares(tensor.device)[tensor[..., 0].long() * 256 + tensor[..., 1]]
    return to_bytes(shares * tensor[..., 2:] + 0.5)
