"""Which source pixels `cv2.resize` reads along one axis, and with what weights.

Each function gives two arrays of shape (taps, output length): indices and weights. The mix of
float32 and float64 is OpenCV's, and decides how some weights round.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Taps = tuple[NDArray[np.int64], Floats]


class Axis(NamedTuple):
    source: int
    target: int
    #: Target pixels for each source pixel. With `fx` or `fy`, this is not the sizes' ratio.
    zoom: float
    is_columns: bool

    @property
    def step(self) -> float:
        return 1 / self.zoom


def _centres(axis: Axis, precision: type[np.floating[Any]]) -> tuple[NDArray[np.int64], Floats]:
    """The source pixel at or before each target pixel's centre, and the distance past it."""
    position = ((np.arange(axis.target) + 0.5) * axis.step - 0.5).astype(precision)
    whole = np.floor(position)
    return whole.astype(np.int64), position - whole


def _around(axis: Axis, whole: NDArray[np.int64], weights: Any) -> Taps:
    offsets = np.arange(len(weights)) - (len(weights) // 2 - 1)
    return (whole + offsets[:, None]).clip(0, axis.source - 1), np.asarray(weights)


def _between(axis: Axis, whole: NDArray[np.int64], fraction: Floats) -> Taps:
    if axis.is_columns:
        fraction = fraction * ((whole >= 0) & (whole < axis.source - 1))
    return _around(axis, whole, [1 - fraction, fraction])


def linear(axis: Axis, precision: type[np.floating[Any]]) -> Taps:
    return _between(axis, *_centres(axis, precision))


def linear_exact(axis: Axis, precision: type[np.floating[Any]]) -> Taps:
    whole, fraction = _centres(axis, precision)
    return _between(axis, whole, np.rint(fraction * 256) / 256)


def area_enlarging(axis: Axis, precision: type[np.floating[Any]]) -> Taps:
    target = np.arange(axis.target)
    whole = np.floor(target * axis.step).astype(np.int64)
    overhang = ((target + 1) - (whole + 1) * axis.zoom).astype(precision).clip(min=0)
    return _between(axis, whole, overhang - np.floor(overhang))


def area_shrinking(axis: Axis, precision: type[np.floating[Any]]) -> Taps:
    start = np.arange(axis.target) * axis.step
    end = start + axis.step
    cell = np.minimum(axis.step, axis.source - start)
    last = np.minimum(np.floor(end), axis.source - 1)
    first = np.minimum(np.ceil(start), last)
    index = first - 1 + np.arange(int((last - first).max()) + 2)[:, None]
    # Slivers of a thousandth of a pixel are left out.
    head = np.where(first - start > 1e-3, first - start, 0)
    tail = np.where(end - last > 1e-3, np.minimum(np.minimum(end - last, 1), cell), 0)
    covered = np.select([index < first, index < last, index == last], [head, 1.0, tail], 0.0)
    return index.clip(0, axis.source - 1).astype(np.int64), (covered / cell).astype(precision)


def cubic(axis: Axis, precision: type[np.floating[Any]]) -> Taps:
    whole, fraction = _centres(axis, precision)
    distance = np.abs(fraction.astype(np.float64) - np.arange(-1, 3)[:, None])
    near = (1.25 * distance - 2.25) * distance * distance + 1
    far = ((-0.75 * distance + 3.75) * distance - 6) * distance + 3
    return _around(axis, whole, np.where(distance <= 1, near, far))


def lanczos4(axis: Axis, precision: type[np.floating[Any]]) -> Taps:
    whole, fraction = _centres(axis, precision)
    taps = np.arange(8)[:, None]
    distance = (fraction + 3) - taps.astype(precision)
    angle = -distance.astype(np.float64) * np.pi * 0.25
    # Each tap's sine is the first tap's, turned on by five eighths of a circle.
    turn = taps * (1.25 * np.pi)
    cosine, sine = (np.where(abs(part) < 0.5, 0, part) for part in (np.cos(turn), np.sin(turn)))
    cosine, sine = (np.sign(part) * np.where(taps % 2, 0.5**0.5, 1) for part in (cosine, sine))
    centred = np.abs(distance) < precision(1e-6)
    wave = cosine * np.sin(angle[0]) + sine * np.cos(angle[0])
    weights = np.where(centred, 1e30, wave / np.where(centred, 1, angle * angle)).astype(precision)
    return _around(axis, whole, weights * (1 / sum(weights)))
