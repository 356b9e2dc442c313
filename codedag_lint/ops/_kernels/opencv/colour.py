"""`cv2.cvtColor`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cv2
import torch

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from ..values import require_finite, require_little_cancellation
from . import hsv, lab
from .images import (
    CHANNELS,
    descale,
    dimensions,
    image,
    integer,
    pixels,
    require_default_hint,
    to_bytes,
)

Planes = list[torch.Tensor]

_LUMA = (0.299, 0.587, 0.114)
_CHROMA_BITS = 14


class _Chroma(NamedTuple):
    """A colour space of luma and two colour differences."""

    red_first: bool
    #: What the red and the blue difference are scaled by.
    scales: tuple[float, float]
    #: Red from the red difference, green from both, and blue from the blue difference.
    inverse: tuple[float, float, float, float]


_YCRCB = _Chroma(True, (0.713, 0.564), (1.403, -0.714, -0.344, 1.773))
_YUV = _Chroma(False, (0.877, 0.492), (1.140, -0.581, -0.395, 2.032))


def _mix(planes: Planes, weights: tuple[float, ...], bits: int = _CHROMA_BITS) -> torch.Tensor:
    """A weighted sum, in fixed point if the planes are integers."""
    floating = planes[0].is_floating_point()
    factors = [weight if floating else round(weight * (1 << bits)) for weight in weights]
    total = planes[0] * factors[0]
    for plane, factor in zip(planes[1:], factors[1:], strict=True):
        total.add_(plane, alpha=factor)
    return total if floating else descale(total, bits)


def _to_grey(rgb: Planes) -> Planes:
    # At 15 bits, OpenCV rounds the blue weight down so that the three add up to one.
    weights = _LUMA if rgb[0].is_floating_point() else (*_LUMA[:2], 3735 / (1 << 15))
    return [_mix(rgb, weights, 15)]


def _to_chroma(space: _Chroma, rgb: Planes) -> Planes:
    luma = _mix(rgb, _LUMA)
    middle = 0.5 if luma.is_floating_point() else 128
    red, blue = (
        _mix([plane - luma], (scale,)) + middle
        for plane, scale in zip(rgb[::2], space.scales, strict=True)
    )
    return [luma, red, blue] if space.red_first else [luma, blue, red]


def _from_chroma(space: _Chroma, planes: Planes) -> Planes:
    luma, *chroma = planes
    middle = 0.5 if luma.is_floating_point() else 128
    red, blue = (plane - middle for plane in (chroma if space.red_first else chroma[::-1]))
    return [
        luma + _mix([red], space.inverse[:1]),
        luma + _mix([red, blue], space.inverse[1:3]),
        luma + _mix([blue], space.inverse[3:]),
    ]


def _codes(template: str) -> list[tuple[int, bool]]:
    """The code for each channel order, and whether that order has blue first."""
    return [
        (getattr(cv2, f"COLOR_{template.format(order)}"), order == "BGR")
        for order in ("BGR", "RGB")
    ]


def _table(
    functions: dict[str, Callable[[Planes], Planes]],
) -> dict[int, tuple[Callable[[Planes], Planes], bool]]:
    return {
        code: (function, blue_first)
        for template, function in functions.items()
        for code, blue_first in _codes(template)
    }


_FROM_RGB = _table(
    {
        "{}2GRAY": _to_grey,
        "{}A2GRAY": _to_grey,
        "{}2HSV": partial(hsv.from_rgb, 180),
        "{}2HSV_FULL": partial(hsv.from_rgb, 256),
        "{}2YCrCb": partial(_to_chroma, _YCRCB),
        "{}2YUV": partial(_to_chroma, _YUV),
        "{}2Lab": lab.from_rgb,
    }
)
_TO_RGB = _table(
    {
        "HSV2{}": partial(hsv.to_rgb, 180),
        "HSV2{}_FULL": partial(hsv.to_rgb, 255),
        "YCrCb2{}": partial(_from_chroma, _YCRCB),
        "YUV2{}": partial(_from_chroma, _YUV),
        "Lab2{}": lab.to_rgb,
    }
)
#: The source channel of each result channel. Channel 3 is opaque where the source has none.
_REORDERINGS = {
    cv2.COLOR_BGR2RGB: (2, 1, 0),
    cv2.COLOR_BGRA2RGB: (2, 1, 0),
    cv2.COLOR_BGRA2BGR: (0, 1, 2),
    cv2.COLOR_BGR2BGRA: (0, 1, 2, 3),
    cv2.COLOR_BGR2RGBA: (2, 1, 0, 3),
    cv2.COLOR_BGRA2RGBA: (2, 1, 0, 3),
    cv2.COLOR_GRAY2BGR: (0, 0, 0),
    cv2.COLOR_GRAY2BGRA: (0, 0, 0, 3),
}
_OPAQUE = {"uint8": 255, "uint16": 65535, "float32": 1}


def _reorder(src: Array, order: tuple[int, ...]) -> torch.Tensor:
    *_, channels = dimensions(src, tuple(_OPAQUE))
    require(channels in ((3, 4) if order[1] else (1,)), _reasons.SHAPE)
    planes = pixels(src).unbind(CHANNELS)
    opaque = planes[0].new_full((), _OPAQUE[src.dtype.name]).expand_as(planes[0])
    return torch.stack([planes[k] if k < channels else opaque for k in order], CHANNELS)


def cvtColor(src: Array, code: Any, dst: None = None, dstCn: Any = 0, hint: Any = ...) -> Array:
    require(integer(dstCn) == 0)
    require_default_hint(hint)
    if code in _REORDERINGS:
        return image(_reorder(src, _REORDERINGS[code]), src.dtype)
    *_, channels = dimensions(src, ("uint8", "float32"))
    require(channels == 3 or (channels == 4 and code in _FROM_RGB), _reasons.SHAPE)
    floating = src.dtype.kind == "f"
    require_finite(pixels(src))
    planes = [plane if floating else plane.int() for plane in pixels(src).unbind(CHANNELS)[:3]]
    if code in _FROM_RGB:
        convert, blue_first = _FROM_RGB[code]
        planes = convert(planes[::-1] if blue_first else planes)
    else:
        convert, blue_first = _TO_RGB[code]
        planes = convert(planes)[:: -1 if blue_first else 1]
    result = torch.stack([plane if floating else to_bytes(plane) for plane in planes], CHANNELS)
    if convert not in (lab.from_rgb, lab.to_rgb):
        require_little_cancellation(result, pixels(src))
    return image(result, src.dtype)
