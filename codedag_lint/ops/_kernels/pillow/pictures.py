"""Pillow images as tensors that end in the axes height, width and band.

Kernels count axes from the end, so that they also work on a batch.
"""

from typing import Any

import torch

from ... import _reasons
from ..._array import Array
from ..._forms import PILLOW_MODES, Picture
from ..._reasons import Declined, require

ROWS, COLUMNS, BANDS = -3, -2, -1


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
