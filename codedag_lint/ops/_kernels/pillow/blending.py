"""`Image.blend`, and the classes of `ImageEnhance`, which blend an image with a plainer one."""

from typing import Any

import numpy as np
import torch
from PIL import ImageFilter

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from .arguments import number
from .filters import convolved
from .modes import luma
from .pictures import (
    ALPHA_MODES,
    BANDS,
    COLUMNS,
    LEVEL_MODES,
    ROWS,
    derived,
    in_mode,
    picture,
    pixels,
    to_bytes,
)


def _blended(first: torch.Tensor, second: torch.Tensor, alpha: float) -> torch.Tensor:
    start = first.float()
    return to_bytes(start + (second - start) * float(np.float32(alpha)))


def blend(im1: Any, im2: Any, alpha: Any) -> Array:
    require(picture(im1, LEVEL_MODES).mode == picture(im2).mode and im1.shape == im2.shape)
    alpha = number(alpha)
    return derived(im1, _blended(pixels(im1), pixels(im2), alpha))


def _mean_grey(tensor: torch.Tensor) -> torch.Tensor:
    count = tensor.shape[ROWS] * tensor.shape[COLUMNS]
    total = luma(tensor).sum((ROWS, COLUMNS), keepdim=True, dtype=torch.int64)
    return (2 * total + count) // (2 * count)


def enhance(image: Array, quality: str, factor: Any) -> Array:
    """`ImageEnhance.<quality>(image).enhance(factor)`."""
    form, factor = picture(image, ("L", "LA", "RGB", "RGBA")), number(factor)
    require("transparency" not in form.info, _reasons.ARGUMENTS)
    tensor = pixels(image)
    if quality == "Brightness":
        plain = tensor.new_zeros(1)
    elif quality == "Contrast":
        plain = _mean_grey(tensor)
    elif quality == "Color":
        plain = luma(tensor)
    else:
        plain = convolved(image, *ImageFilter.SMOOTH.filterargs)
    result = _blended(plain, tensor, factor)
    if form.mode in ALPHA_MODES:
        result = torch.cat([result[..., :-1], tensor[..., -1:]], BANDS)
    return in_mode(form.mode, result, form.info if quality in ("Color", "Sharpness") else {})
