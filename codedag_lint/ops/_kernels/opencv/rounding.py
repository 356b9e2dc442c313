"""Reproduces how OpenCV rounds, where that depends on its vector loops."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch

from ... import _reasons
from ..._array import torch_dtype
from ..._reasons import require
from .images import COLUMNS, integer

#: OpenCV's widest loops take this many values at once, and finish a row with other arithmetic.
VECTOR = 32
_DEPTHS = {
    cv2.CV_8U: "uint8",
    cv2.CV_16U: "uint16",
    cv2.CV_16S: "int16",
    cv2.CV_32F: "float32",
    cv2.CV_64F: "float64",
}


def depth(code: Any, default: np.dtype[Any]) -> np.dtype[Any]:
    """The type that a `ddepth` or `dtype` argument names."""
    if integer(code) == -1:
        return default
    require(code in _DEPTHS, _reasons.DTYPE)
    return np.dtype(_DEPTHS[code])


def cast(tensor: torch.Tensor, dtype: np.dtype[Any]) -> torch.Tensor:
    """Convert as OpenCV does: to an integer type, round half to even and saturate."""
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        tensor = tensor.round() if tensor.is_floating_point() else tensor.int()
        tensor = tensor.clamp(int(limits.min), int(limits.max))
    return tensor.to(torch_dtype(dtype, tensor.device))


def doubles(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch_dtype(np.dtype(np.float64), tensor.device))


def multiply_add(
    tensor: torch.Tensor, factor: float, addend: torch.Tensor | float, fused: bool = True
) -> torch.Tensor:
    """`tensor * factor + addend` in float32. float64 holds the product exactly."""
    factor = float(np.float32(factor))
    if not isinstance(addend, torch.Tensor):
        addend = float(np.float32(addend))
    return ((doubles(tensor) if fused else tensor) * factor + addend).float()


@lru_cache(maxsize=2)
def _fuses(_optimised: bool) -> bool:
    levels = np.arange(256, dtype=np.float32).reshape(4, 64)
    fused = multiply_add(torch.from_numpy(levels), 1.1, -30.2).abs().round().numpy()
    return bool((cv2.convertScaleAbs(levels, alpha=1.1, beta=-30.2) == fused).all())


def require_fused_build() -> None:
    require(_fuses(cv2.useOptimized()), _reasons.BUILD)


def require_same_row_ends(ours: torch.Tensor, other: torch.Tensor) -> None:
    """Decline unless two ways of rounding agree on the values that the vector loop leaves over."""
    left_over = ours.shape[COLUMNS] * ours.shape[-1] % VECTOR
    if left_over:
        ends = [each.flatten(COLUMNS)[..., -left_over:] for each in (ours, other)]
        require(torch.equal(*ends), _reasons.VALUES)


def require_no_ties(tensor: torch.Tensor, margin: float) -> None:
    """Decline if an error of `margin` could change the nearest integer."""
    require(((tensor - tensor.round()).abs().amax() < 0.5 - margin).item(), _reasons.VALUES)
