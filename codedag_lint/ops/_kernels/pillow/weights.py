"""The source pixels and the weights of Pillow's resampling filters, along one axis."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from ..._array import upload

Doubles = NDArray[np.float64]
#: The fractional bits of a weight for 8-bit images.
PRECISION = 22

# NumPy's own sine may differ from the C library's in the last bit.
_sin, _cos = np.vectorize(math.sin, "d"), np.vectorize(math.cos, "d")


def _sinc(x: Doubles) -> Doubles:
    angle = np.where(x == 0, 1, x * math.pi)
    return np.where(x == 0, 1, _sin(angle) / angle)


def _box(x: Doubles) -> Doubles:
    return np.where((x > -0.5) & (x <= 0.5), 1.0, 0.0)


def _triangle(x: Doubles) -> Doubles:
    return np.where(abs(x) < 1, 1 - abs(x), 0)


def _hamming(x: Doubles) -> Doubles:
    window = float(np.float32(0.54)) + float(np.float32(0.46)) * _cos(x * math.pi)
    return np.select([x == 0, abs(x) < 1], [1, _sinc(x) * window])


def _cubic(x: Doubles) -> Doubles:
    x = abs(x)
    pieces = [(1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5]
    return np.select([x < 1, x < 2], pieces)


def _lanczos(x: Doubles) -> Doubles:
    return np.where((x >= -3) & (x < 3), _sinc(x) * _sinc(x / 3), 0)


def _magic_2013(x: Doubles) -> Doubles:
    x = abs(x)
    pieces = [17 / 16 - 7 / 4 * x**2, (1 - x) * (7 / 4 - x), -1 / 8 * (x - 2.5) ** 2]
    return np.select([x < 0.5, x < 1.5, x < 2.5], pieces)


def _magic_2021(x: Doubles) -> Doubles:
    x = abs(x)
    pieces = [
        577 / 576 - 239 / 144 * x**2,
        35 / 36 * (x - 1) * (x - 239 / 140),
        1 / 6 * (x - 2) * (65 / 24 - x),
        1 / 36 * (x - 3) * (x - 15 / 4),
        -1 / 288 * (x - 4.5) ** 2,
    ]
    return np.select([x < 0.5, x < 1.5, x < 2.5, x < 3.5, x < 4.5], pieces)


#: Each filter's reach in pixels, and its value at a distance.
FILTERS: dict[str, tuple[float, Callable[[Doubles], Doubles]]] = {
    "BOX": (0.5, _box),
    "BILINEAR": (1, _triangle),
    "HAMMING": (1, _hamming),
    "BICUBIC": (2, _cubic),
    "LANCZOS": (3, _lanczos),
    "MKS2013": (2.5, _magic_2013),
    "MKS2021": (4.5, _magic_2021),
}


def extent(start: float, end: float) -> float:
    """Pillow subtracts the edges of a box in single precision."""
    return float(np.float32(end) - np.float32(start))


@lru_cache(maxsize=256)
def taps(
    name: str, old: int, new: int, span: tuple[float, float], fixed: bool, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Indices and weights, by tap and then by output pixel. `fixed` weights are integers."""
    reach, function = FILTERS[name]
    step = extent(*span) / new
    stretch = max(step, 1.0)
    centres = span[0] + (np.arange(new) + 0.5) * step
    first = np.maximum((centres - reach * stretch + 0.5).astype(np.int64), 0)
    end = np.minimum((centres + reach * stretch + 0.5).astype(np.int64), old)
    index = first + np.arange(max((end - first).max(), 1))[:, None]
    weights = np.where(index < end, function((index - centres + 0.5) * (1 / stretch)), 0)
    total = weights.cumsum(0)[-1]  # In order, where `sum` would add in pairs.
    weights = weights / np.where(total == 0, 1, total)
    if fixed:
        weights = (weights * (1 << PRECISION) + np.copysign(0.5, weights)).astype(np.int32)
    return upload(np.minimum(index, old - 1), device), upload(weights[..., None], device)


@lru_cache(maxsize=256)
def nearest(start: float, step: float, count: int, device: torch.device) -> torch.Tensor:
    """The pixel under each centre, whose position Pillow finds by adding up the step."""
    centres = np.cumsum([start + step * 0.5, *[step] * (count - 1)])
    return upload(np.floor(centres).astype(np.int64), device)
