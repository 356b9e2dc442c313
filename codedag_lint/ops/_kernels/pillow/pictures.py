"""Pillow images as tensors that end in the axes height, width and band.

Kernels count axes from the end, so that they also work on a batch.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, constant
from ..._forms import PILLOW_MODES, Picture
from ..._reasons import Declined, require

ROWS, COLUMNS, BANDS = -3, -2, -1
#: The modes whose values are 8-bit levels, which can be averaged.
LEVEL_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "YCbCr", "HSV")
ALPHA_MODES = ("LA", "RGBA")


def picture(image: Any, modes: tuple[str, ...] = PILLOW_MODES) -> Picture:
    """The image's mode, `info` and palette. Declines unless it has one of these modes."""
    if type(image) is not Array or not isinstance(image.form, Picture):
        raise Declined(_reasons.NOT_AN_ARRAY)
    require(image.form.mode in modes, _reasons.DTYPE)
    return image.form


def pixels(image: Array) -> torch.Tensor:
    return image.tensor if len(image.shape) == 3 else image.tensor.unsqueeze(BANDS)


def derived(image: Array, tensor: torch.Tensor) -> Array:
    """A result with other pixels, and the mode, `info` and palette of `image`."""
    return Array(tensor.squeeze(BANDS), image.dtype, form=image.form)


def in_mode(mode: str, tensor: torch.Tensor, info: dict[Any, Any]) -> Array:
    dtype = np.dtype({"F": "float32", "I": "int32"}.get(mode, "uint8"))
    return Array(tensor.squeeze(BANDS), dtype, form=Picture(mode, info))


def size_of(image: Array) -> tuple[int, int]:
    """Width and height."""
    return image.shape[1], image.shape[0]


def to_bytes(values: torch.Tensor) -> torch.Tensor:
    """Clipped to the range of a level, with any fraction dropped."""
    return values.clamp(0, 255).to(torch.uint8)


def look_up(table: NDArray[Any], levels: torch.Tensor) -> torch.Tensor:
    return constant(table, levels.device)[levels.long()]


def extended(tensor: torch.Tensor, axis: int, margin: int) -> torch.Tensor:
    """With the first and the last entry of an axis repeated `margin` times more."""
    length = tensor.shape[axis]
    index = torch.arange(-margin, length + margin, dtype=torch.int64, device=tensor.device)
    return tensor.index_select(axis, index.clamp(0, length - 1))
