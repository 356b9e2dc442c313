"""What the librosa and SciPy kernels share: argument checks, error bounds and transforms."""

import math
from typing import Any

import numpy as np
import scipy.fft
import torch

from .. import _reasons
from .._array import Array
from .._reasons import require
from .._tolerance import CLOSE

#: A tensor with one value for each item of a batch. For a single item it may be a Python number,
#: because a guard's few comparisons cost a short clip far less in Python than in torch.
PerItem = Any


def is_whole(value: Any) -> bool:
    """The libraries calculate with it in its own type, in which a short one overflows."""
    return type(value) is int or (isinstance(value, np.signedinteger) and value.itemsize >= 4)


def positive(value: Any) -> int:
    require(is_whole(value) and value > 0)
    return int(value)


def number(value: Any, *, weak: bool = False) -> float:
    """A finite real number. A `weak` one is Python's, and leaves an array's type as it is."""
    is_numpy = is_whole(value) or isinstance(value, np.float32 | np.float64)
    require(type(value) in (int, float) or (is_numpy and not weak))
    require(abs(float(value)) < 1e30)
    return float(value)


def axis_from_end(axis: Any, array: Array) -> int:
    """Counted so that it also suits a batch."""
    rank = len(array.shape)
    require(is_whole(axis) and -rank <= axis < rank)
    return int(axis) % rank - rank


def require_floats(array: Any) -> None:
    require(type(array) is Array, _reasons.NOT_AN_ARRAY)
    require(array.dtype in ("float32", "float64"), _reasons.DTYPE)
    require(np.geterr()["under"] == "ignore", _reasons.VALUES)


def peaks(tensor: torch.Tensor, batch: int) -> PerItem:
    """Each item's largest magnitude, taking real and imaginary parts separately. NaN spreads."""
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    if not batch:
        return max(tensor.amax().item(), -tensor.amin().item())
    axes = tuple(range(1, tensor.ndim))
    return tensor.amax(axes).maximum(-tensor.amin(axes))


def is_moderate(peak: PerItem, limit: float = 1e30) -> PerItem:
    """Whether a peak is zero, or far from both overflow and underflow."""
    return (peak == 0) | ((peak > 1 / limit) & (peak < limit))


def require_values(sound: PerItem) -> None:
    require(sound.all().item() if isinstance(sound, torch.Tensor) else sound, _reasons.VALUES)


def require_moderate(tensor: torch.Tensor, batch: int, limit: float = 1e30) -> None:
    require_values(is_moderate(peaks(tensor, batch), limit))


def require_close(result: torch.Tensor, error: PerItem, batch: int) -> None:
    """Decline unless an `error` for each item leaves its result close to the original's."""
    peak = peaks(result, batch)
    require_values(is_moderate(peak) & (error <= peak * CLOSE.relative))


def roundoff(*dtypes: np.dtype[Any]) -> float:
    """The relative error of one rounding in the coarsest of the float types."""
    return max(float(np.finfo(each if each.kind == "f" else float).eps) for each in dtypes) / 2


def fit(tensor: torch.Tensor, length: int) -> torch.Tensor:
    """Cut, or extended with zeros, along the last axis."""
    missing = length - tensor.shape[-1]
    return torch.nn.functional.pad(tensor, (0, missing)) if missing > 0 else tensor[..., :length]


def inverse_real(spectrum: torch.Tensor, length: int, norm: str | None = None) -> torch.Tensor:
    """`irfft` along the last axis. cuFFT does not ignore the imaginary parts that must be zero."""
    spectrum = fit(spectrum, length // 2 + 1).clone(memory_format=torch.contiguous_format)
    parts = torch.view_as_real(spectrum)
    parts[..., 0, 1] = 0
    if length % 2 == 0:
        parts[..., -1, 1] = 0
    signal: torch.Tensor = torch.fft.irfft(spectrum, length, norm=norm)
    return signal


def fast_length(least: int) -> int:
    return 2 * int(scipy.fft.next_fast_len(math.ceil(least / 2), real=True))


def full_convolution(signal: torch.Tensor, taps: torch.Tensor, rank: int = 1) -> torch.Tensor:
    """Of two float64 tensors, along their last `rank` axes."""
    axes = tuple(range(-rank, 0))
    lengths = [signal.shape[axis] + taps.shape[axis] - 1 for axis in axes]
    sizes = list(map(fast_length, lengths))
    product = torch.fft.rfftn(signal, sizes, axes) * torch.fft.rfftn(taps, sizes, axes)
    result: torch.Tensor = torch.fft.irfftn(product, sizes, axes)[(..., *map(slice, lengths))]
    return result
