"""A PNG of two arrays and their difference, side by side."""

import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MIN_SIDE = 4
#: A panel is enlarged or reduced by a whole factor, to lie between these numbers of pixels.
_SMALLEST, _LARGEST = 128, 1024
_GAP = 8


def _error(golden: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
    """Infinite where only one of them is NaN."""
    wide = np.result_type(golden.dtype, np.float64)
    same = (golden == actual) | (np.isnan(golden) & np.isnan(actual))
    error = np.abs(golden.astype(wide) - actual)
    return np.where(same, 0, np.where(np.isnan(error), np.inf, error))


def _is_one_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and (shape[2] <= 4 or shape[0] in (1, 3)))


def _resized(panel: NDArray[Any], keeps_peaks: bool) -> NDArray[Any]:
    for axis in (0, 1):
        length = panel.shape[axis]
        starts = np.arange(0, length, -(-length // _LARGEST))
        # One wrong pixel must not fall between the rows that are kept.
        panel = (
            np.maximum.reduceat(panel, starts, axis) if keeps_peaks else panel.take(starts, axis)
        )
    factor = max(1, min(-(-_SMALLEST // min(panel.shape[:2])), _LARGEST // max(panel.shape[:2])))
    return panel.repeat(factor, 0).repeat(factor, 1)


def _peak(values: NDArray[Any]) -> float:
    return float(values.max(initial=0, where=np.isfinite(values))) or 1.0


def _png(pixels: NDArray[np.uint8]) -> bytes:
    def chunk(data: bytes) -> bytes:
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    height, width, _ = pixels.shape
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # Each starts with its filter, 0.
    chunks = header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


@np.errstate(all="ignore")
def difference_picture(golden: NDArray[Any], actual: NDArray[Any]) -> bytes | None:
    """Golden, actual and the error, or None if they are not images or spectrograms of one shape.

    Of a batch it shows the item with the largest error.
    """
    kinds = golden.dtype.kind + actual.dtype.kind
    if golden.shape != actual.shape or golden.ndim < 2 or not golden.size or kinds.strip("biufc"):
        return None
    while not _is_one_image(golden.shape):
        worst = np.argmax([_error(*pair).max() for pair in zip(golden, actual, strict=True)])
        golden, actual = golden[worst], actual[worst]
    arrays = [np.atleast_3d(each) for each in (golden, actual, _error(golden, actual))]
    if arrays[0].shape[2] > 4:
        arrays = [np.moveaxis(each, 0, -1) for each in arrays]
    if min(arrays[0].shape[:2]) < _MIN_SIDE:
        return None
    *pair, error = arrays
    # A spectrum's magnitudes span many decades.
    pair = [np.log1p(np.abs(each)) if each.dtype.kind == "c" else each for each in pair]
    pair = [each[..., : 3 if each.shape[2] >= 3 else 1].astype(np.float64) for each in pair]
    low = pair[0].min(initial=np.inf, where=np.isfinite(pair[0]))
    panels = [_resized((each - low) / _peak(pair[0] - low), False) for each in pair]
    # From black through red to white. The smallest error is visible too.
    level = _resized(error.max(axis=2, keepdims=True) / _peak(error), True)
    panels.append(np.where(level > 0, 0.4 + 2.6 * level, 0) - [0, 1, 2])
    height = len(level)
    gap = np.full((height, _GAP, 1), 0.5)
    row = [np.broadcast_to(p, (*p.shape[:2], 3)) for panel in panels for p in (gap, panel)][1:]
    return _png((np.nan_to_num(np.hstack(row)).clip(0, 1) * 255).round().astype(np.uint8))
