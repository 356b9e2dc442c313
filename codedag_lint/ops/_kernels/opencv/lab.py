"""CIE Lab, as OpenCV scales it. Planes are int32 for bytes, or float32."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch

from ... import _reasons
from ..._array import upload
from ..._reasons import require
from .images import descale, kornia
from .rounding import doubles
from .tables import look_up

Planes = list[torch.Tensor]

_TO_XYZ = (
    (0.412453, 0.357580, 0.180423),
    (0.212671, 0.715160, 0.072169),
    (0.019334, 0.119193, 0.950227),
)
_WHITE = (0.950456, 1, 1.088754)
#: Linear light is held in steps of an eighth of a level.
_LINEAR_WHITE = 255 * 8
_BITS = 15


@lru_cache(maxsize=8)
def _tables(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """From a byte to linear light, and from that to Lab's cube root."""
    level = np.arange(256) / 255
    linear = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    light = np.arange(3072, dtype=np.float32) * (np.float32(1) / np.float32(_LINEAR_WHITE))
    exact = light.astype(np.float64)
    root = np.where(exact < (6 / 29) ** 3, exact * (841 / 108) + 16 / 116, np.cbrt(exact))
    fraction, exponent = np.frexp(root)  # OpenCV's root is cut off, not rounded, to float32.
    root = np.ldexp(np.floor(fraction * (1 << 24)), exponent - 24)
    return (
        upload(np.rint(linear * _LINEAR_WHITE).astype(np.int32), device),
        upload(np.rint(root * (1 << _BITS)).astype(np.int32), device),
    )


def _from_bytes(rgb: Planes) -> Planes:
    to_linear, to_root = _tables(rgb[0].device)
    linear = [look_up(to_linear, plane) for plane in rgb]
    roots = []
    for row, white in zip(_TO_XYZ, _WHITE, strict=True):
        red, green, blue = (
            plane * round(4096 * weight / white) for plane, weight in zip(linear, row, strict=True)
        )
        roots.append(look_up(to_root, descale(red + green + blue, 12)))
    x, y, z = roots
    return [
        descale(y * round(116 * 2.55) - round(16 * 2.55 * (1 << _BITS)), _BITS),
        descale((x - y) * 500, _BITS) + 128,
        descale((y - z) * 200, _BITS) + 128,
    ]


def _converted(convert: Callable[[torch.Tensor], torch.Tensor], colours: torch.Tensor) -> Planes:
    # kornia mixes the channels with a product, which autocast or TF32 would coarsen in float32.
    result = convert(doubles(colours).reshape(-1, *colours.shape[-3:]))
    return list(result.float().reshape(colours.shape).unbind(-3))


def from_rgb(rgb: Planes) -> Planes:
    if not rgb[0].is_floating_point():
        return _from_bytes(rgb)
    return _converted(kornia().color.rgb_to_lab, torch.stack(rgb, -3).clamp(0, 1))


def to_rgb(planes: Planes) -> Planes:
    convert, is_bytes = kornia().color.lab_to_rgb, not planes[0].is_floating_point()
    lightness, a, b = (plane.float() for plane in planes)
    if is_bytes:
        lightness, a, b = lightness * (100 / 255), a - 128, b - 128
    lab = torch.stack([lightness, a, b], -3)
    # Far outside the gamut, kornia cuts off a negative Z and OpenCV does not.
    require(((lightness + 16) * (200 / 116) >= b).all().item(), _reasons.VALUES)
    require(((lightness >= 0).all() & (lab.abs().amax() <= 128)).item(), _reasons.VALUES)
    return [plane * 255 if is_bytes else plane for plane in _converted(convert, lab)]
