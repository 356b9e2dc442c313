"""How OpenCV's Python bindings read images and arguments.

An image tensor ends in the axes height, width and channel. Kernels count axes from the end, so
that they also work on a batch.
"""

import math
import platform
import warnings
from functools import cache
from importlib import import_module
from typing import Any

import cv2
import numpy as np
import torch

from ... import _reasons
from ..._array import Array
from ..._reasons import require

ROWS, COLUMNS, CHANNELS = -3, -2, -1
#: The types that OpenCV 4 and 5 treat alike in most functions.
COMMON_DTYPES = ("uint8", "uint16", "int16", "float32", "float64")
#: OpenCV 5 reads a longer last axis as a third dimension.
MAX_CHANNELS = 128


def dimensions(src: Array, dtypes: tuple[str, ...] = COMMON_DTYPES) -> tuple[int, int, int]:
    """Height, width and channels. Declines if `src` is not an image of one of these types."""
    require(src.dtype in dtypes, _reasons.DTYPE)
    require(len(src.shape) in (2, 3), _reasons.SHAPE)
    height, width, channels = (*src.shape, 1)[:3]
    require(channels <= MAX_CHANNELS, _reasons.SHAPE)
    # OpenCV 4 misreads a broadcast column.
    require(width > 1 or height == 1 or src.strides[0], _reasons.SHAPE)
    return height, width, channels


def pixels(src: Array) -> torch.Tensor:
    return src.tensor if len(src.shape) == 3 else src.tensor.unsqueeze(CHANNELS)


def image(tensor: torch.Tensor, dtype: np.dtype[Any]) -> Array:
    """A result as OpenCV returns it: in C order, and without the axis of a single channel."""
    return Array(tensor.squeeze(CHANNELS), dtype)


def integer(value: Any) -> int:
    require(type(value) is int or isinstance(value, np.integer))
    require(abs(int(value)) < 1 << 31)
    return int(value)


def real(value: Any) -> float:
    """A finite number that OpenCV can round to an int."""
    require(type(value) in (int, float, np.float32, np.float64) or isinstance(value, np.integer))
    require(-(1 << 30) < value < 1 << 30 if type(value) is int else abs(float(value)) < 1 << 30)
    return float(value)


def pair(value: Any) -> tuple[int, int]:
    require(type(value) in (tuple, list, torch.Size) and len(value) == 2)
    return integer(value[0]), integer(value[1])


def anchor_in(anchor: Any, width: int, height: int) -> tuple[int, int]:
    x, y = pair(anchor)
    x, y = width // 2 if x == -1 else x, height // 2 if y == -1 else y
    require(0 <= x < width and 0 <= y < height)
    return x, y


def saturate(value: float, dtype: np.dtype[Any]) -> float:
    if dtype.kind == "f":
        return float(dtype.type(value))
    limits = np.iinfo(dtype)
    return min(max(round(value), limits.min), limits.max)


def colour_of(value: Any, dtype: np.dtype[Any], channels: int) -> list[float]:
    """A cv::Scalar, one number for each channel. A bare number fills only the first."""
    given = value if type(value) in (tuple, list) else [value]
    require(all(isinstance(part, int | float) for part in given))  # No other NumPy number passes.
    parts = list(map(real, given))
    require(0 < len(parts) <= 4 and (channels <= 4 or not any(parts)))
    require(all(part or math.copysign(1, part) > 0 for part in parts), _reasons.VALUES)
    return [saturate(part, dtype) for part in (parts + [0] * channels)[:channels]]


def require_default_hint(hint: Any) -> None:
    require(hint is ... or integer(hint) == getattr(cv2, "ALGO_HINT_DEFAULT", None))


def require_unfused_build() -> None:
    """For results that hang on float rounding: on other processors, compilers fuse a * b + c."""
    require(platform.machine().lower() in ("x86_64", "amd64"), _reasons.BUILD)


@cache
def _import_kornia() -> Any:
    try:
        # Its import warns of deprecations in torch, which are no concern of the caller's.
        with warnings.catch_warnings(action="ignore"):
            return import_module("kornia")
    except ImportError:
        return None


def kornia() -> Any:
    """The module. Declines if it is not installed."""
    module = _import_kornia()
    require(module, _reasons.NO_KORNIA)
    return module


def to_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """Round half to even and saturate, as OpenCV does."""
    return (tensor.round() if tensor.is_floating_point() else tensor).clamp(0, 255).to(torch.uint8)


def descale(tensor: torch.Tensor, bits: int) -> torch.Tensor:
    """Drop the fraction of a fixed-point number, rounding half up."""
    return (tensor + (1 << bits - 1)) >> bits
