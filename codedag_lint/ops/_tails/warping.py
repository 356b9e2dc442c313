"""OpenCV's warps as the first step of a tail, where the call allows an approximate result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from .._kernels.opencv.warps import _backwards, _is_stepped, _require_tame
from .._reasons import Declined
from . import deferred, probes
from .mixes import WARP, Mix

_PADDINGS = {
    cv2.BORDER_CONSTANT: "zeros",
    cv2.BORDER_REPLICATE: "border",
    cv2.BORDER_REFLECT_101: "reflection",
}
#: Beyond this, float32 coordinates are too coarse.
_LONGEST = 2048


def warp(original: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A stand-in for the result, or None. A mask is warped by nearest neighbour, so never here."""
    flags = kwargs.get("flags", cv2.INTER_LINEAR)
    border = kwargs.get("borderMode", cv2.BORDER_CONSTANT)
    if len(args) != 3 or kwargs.keys() - {"flags", "borderMode"}:
        return None
    image, matrix, size = args
    if type(image) is not np.ndarray or not probes.is_image(image) or type(size) is not tuple:
        return None
    height, width, *channels = image.shape
    is_plain = all(type(each) is int for each in (flags, border, *size))
    if not is_plain or flags & ~cv2.WARP_INVERSE_MAP != cv2.INTER_LINEAR or border not in _PADDINGS:
        return None
    if size != (width, height) or channels not in ([], [3], [4]) or max(size) > _LONGEST:
        return None
    name, count = original.__name__, (*channels, 1)[0]
    try:
        backwards = _backwards(matrix, 2 if name == "warpAffine" else 3, flags)
        _require_tame(backwards, width, height)
    except Declined:
        return None
    if _is_stepped(name, "uint8", count, cv2.INTER_LINEAR, border, cv2.useOptimized()):
        return None
    to_unit = np.array([[2 / (width - 1), 0, -1], [0, 2 / (height - 1), -1], [0, 0, 1]])
    matrix = matrix.copy()
    mix = Mix(
        (WARP, _PADDINGS[border]),
        tuple((to_unit @ backwards).flat),
        lambda array: original(np.ascontiguousarray(array), matrix, size, **kwargs),
    )
    return deferred.mixed(image, mix)
