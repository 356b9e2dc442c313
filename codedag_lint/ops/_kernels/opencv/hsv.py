"""Hue, saturation and value, as OpenCV computes them. Planes are int32 for bytes, or float32."""

from functools import lru_cache

import cv2
import numpy as np
import torch

from ... import _reasons
from ..._array import constant
from ..._reasons import Declined, require
from .images import descale, to_bytes
from .tables import look_up

Planes = list[torch.Tensor]

_FLOAT_EPSILON = 2.0**-23
_BITS = 12


def _divide(numerator: torch.Tensor, scale: float, denominator: torch.Tensor) -> torch.Tensor:
    """`numerator * scale / denominator` for bytes, through OpenCV's table of reciprocals."""
    table = np.rint(scale * (1 << _BITS) / np.arange(256).clip(min=1)).astype(np.int32)
    return descale(numerator * look_up(constant(table, numerator.device), denominator), _BITS)


def from_rgb(full_turn: int, rgb: Planes) -> Planes:
    red, green, blue = rgb
    value = red.maximum(green).maximum(blue)
    spread = value - red.minimum(green).minimum(blue)
    if value.is_floating_point():
        full_turn = 360
        unit = spread.new_full((), 60) / (spread + _FLOAT_EPSILON)
        hues = (green - blue) * unit, (blue - red) * unit + 120, (red - green) * unit + 240
        hue = torch.where(value == red, hues[0], torch.where(value == green, hues[1], hues[2]))
        saturation = spread / (value.abs() + _FLOAT_EPSILON)
    else:
        hues = green - blue, blue - red + 2 * spread, red - green + 4 * spread
        hue = torch.where(value == red, hues[0], torch.where(value == green, hues[1], hues[2]))
        hue = _divide(hue, full_turn / 6, spread)
        saturation = _divide(spread, 255, value)
    return [torch.where(hue < 0, hue + full_turn, hue), saturation, value]


def _sectors_to_rgb(
    sixths: torch.Tensor, saturation: torch.Tensor, value: torch.Tensor, fused: bool
) -> Planes:
    def faded(share: torch.Tensor) -> torch.Tensor:
        if fused:  # float64 holds the product exactly, so there is one rounding.
            return value * (1 - saturation.double() * share.double()).float()
        return value * (1 - saturation * share)

    whole = sixths.floor()
    past = sixths - whole
    lowest, falling, rising = value * (1 - saturation), faded(past), faded(1 - past)
    # Red's course through the six sectors. Green and blue follow it, two and four sectors later.
    course = torch.stack([value, falling, lowest, lowest, rising, value])
    sector = whole.long()[None]
    return [course.gather(0, (sector + lead) % 6)[0] for lead in (0, 4, 2)]


def _bytes_to_rgb(full_turn: int, planes: Planes, fused: bool, block: int) -> Planes:
    hue, saturation, value = (plane.float() for plane in planes)
    sixth, unit = float(np.float32(6) / np.float32(full_turn)), float(np.float32(1 / 255))
    rgb = _sectors_to_rgb(hue * sixth, saturation * unit, value * unit, fused)
    rgb = [plane * 255 for plane in rgb]
    # OpenCV's vector loop truncates, and the loop that finishes each row rounds.
    vectorised = hue.shape[-1] // block * block if block else 0
    for plane in rgb:
        plane[..., :vectorised].trunc_()
    return rgb


@lru_cache(maxsize=4)
def _installed_arithmetic(_optimised: bool) -> tuple[bool, int] | None:
    """Whether the installed OpenCV fuses its multiply-adds, and its vector length in pixels.

    Both depend on the release and the processor. Fusing changes about one colour in 5,000.
    """
    colours = np.arange(255 * 512, dtype=np.int64) * 9973 % (1 << 24)
    probe = np.stack([colours >> 16, colours >> 8, colours], -1).astype(np.uint8)
    probe = probe.reshape(-1, 255, 3)
    seen = torch.from_numpy(cv2.cvtColor(probe, cv2.COLOR_HSV2RGB))
    planes = list(torch.from_numpy(probe).unbind(-1))
    for fused in (True, False):
        for block in (32, 64, 16, 0):
            rgb = torch.stack(_bytes_to_rgb(180, planes, fused, block), -1)
            if torch.equal(to_bytes(rgb), seen):
                return fused, block
    return None


def to_rgb(full_turn: int, planes: Planes) -> Planes:
    hue, saturation, value = planes
    if hue.is_floating_point():
        # Outside one turn, OpenCV's vector and scalar loops disagree.
        require(((hue >= 0) & (hue <= 360)).all().item(), _reasons.VALUES)
        return _sectors_to_rgb(hue * (6 / 360), saturation, value, fused=False)
    if full_turn != 180:
        return _bytes_to_rgb(full_turn, planes, fused=False, block=0)
    arithmetic = _installed_arithmetic(cv2.useOptimized())
    if arithmetic is None:
        raise Declined(_reasons.BUILD)
    require(hue.device.type != "mps" or not arithmetic[0], _reasons.DTYPE)
    return _bytes_to_rgb(full_turn, planes, *arithmetic)
