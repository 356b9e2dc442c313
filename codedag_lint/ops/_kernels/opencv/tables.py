"""Functions of one or two bytes, as tables that the installed OpenCV fills in.

A table holds that release's own rounding, and its own reading of a scalar argument.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, constant, dense_strides, upload
from ..._reasons import Declined, require
from .images import COLUMNS, ROWS, image, pixels
from .rounding import VECTOR


def ask(function: Callable[..., Any], *args: Any, **kwargs: Any) -> NDArray[Any]:
    """OpenCV's answer for a small stand-in. Declines if it rejects the arguments."""
    try:
        return np.asarray(function(*args, **kwargs))
    except cv2.error:
        raise Declined(_reasons.ARGUMENTS) from None


def look_up(table: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return table.index_select(0, index.flatten()).view(index.shape)


def map_bytes(src: Array, function: Callable[[NDArray[Any]], NDArray[Any]]) -> Array:
    """Apply a function that treats each value of a channel alike."""
    channels = (*src.shape, 1)[2]
    levels = np.arange(256, dtype=np.uint8).repeat(channels).reshape(16, 16, channels)
    table = function(levels)
    require(table.size == levels.size, _reasons.SHAPE)
    columns = table.reshape(256, channels)
    index = pixels(src).int()
    if (columns == columns[:, :1]).all():
        columns = columns[:, 0]
    else:
        index = index * channels + constant(np.arange(channels, dtype=np.int32), src.device)
    return image(look_up(constant(columns.ravel(), src.device), index), table.dtype)


@lru_cache(maxsize=32)
def _pair_tables(
    name: str, options: tuple[tuple[str, float], ...], _optimised: bool, device: torch.device
) -> tuple[np.dtype[Any], torch.Tensor, torch.Tensor | None]:
    """The vector loop's results, and where those of the loop that follows it differ."""
    pairs = np.indices((256, 256), np.uint8).reshape(2, -1)
    # Rows of one value, with a gap between them, never reach the vector loop.
    narrow = pairs[..., None].repeat(2, -1)[..., :1]
    vector, scalar = (
        ask(getattr(cv2, name), src1=first, src2=second, **dict(options)).ravel()
        for first, second in (pairs.reshape(2, 256, 256), narrow)
    )
    differs = (vector != scalar) & (vector == vector)
    return vector.dtype, upload(vector, device), upload(differs, device) if differs.any() else None


def map_byte_pairs(name: str, first: Array, second: Array, **options: float) -> Array:
    dtype, table, differs = _pair_tables(
        name, tuple(options.items()), cv2.useOptimized(), first.device
    )
    index = pixels(first).int() * 256 + pixels(second)
    if differs is not None:
        is_dense = all(each.strides == dense_strides(each.shape, 1) for each in (first, second))
        # OpenCV takes a dense image as one row.
        for axis in (ROWS,) if is_dense else (ROWS, COLUMNS):
            rows = index.flatten(axis)
            ends = rows[..., rows.shape[-1] // VECTOR * VECTOR :]
            require(not look_up(differs, ends).any().item(), _reasons.VALUES)
    return image(look_up(table, index), dtype)
