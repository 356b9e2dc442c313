"""librosa's short-time Fourier transform and its inverse."""

from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, dense_strides, torch_dtype
from ..._reasons import require
from ..signals import (
    PerItem,
    fit,
    inverse_real,
    is_moderate,
    peaks,
    positive,
    require_close,
    require_floats,
    require_values,
    roundoff,
)
from . import tables
from .frames import Framing, in_blocks, overlap_add

#: The error of an inverse transform, in roundings of its largest value.
_ROUNDINGS = 8


def stft(
    y: Array,
    *,
    n_fft: Any = 2048,
    hop_length: Any = None,
    win_length: Any = None,
    window: Any = "hann",
    center: Any = True,
    dtype: Any = None,
    pad_mode: Any = "constant",
    out: None = None,
) -> Array:
    require_floats(y)
    framing = Framing.of(n_fft, win_length, hop_length, center)
    require(dtype is None or dtype is np.complex64 or dtype is np.complex128)
    result_type = np.dtype(dtype or np.result_type(y.dtype, np.complex64))
    held = torch_dtype(result_type, y.device)
    weights = tables.window(window, framing.window_length, framing.size, y.dtype, y.device).weights
    frames, peak = framing.cut(y, pad_mode, torch_dtype(y.dtype, y.device))
    require_values(is_moderate(peak, 1e20))
    result = in_blocks(lambda block: torch.fft.rfft(block * weights).to(held), frames).mT
    shape = result.shape[bool(y.batch) :]
    return Array(result, result_type, dense_strides(shape, result_type.itemsize, order="F"))


def synthesise(
    spectra: torch.Tensor, weights: torch.Tensor, framing: Framing, length: int | None, batch: int
) -> tuple[torch.Tensor, PerItem]:
    """The signal of spectra by time and bin, and the size of the terms whose errors it carries."""
    size, _, hop, _ = framing
    margin, count = framing.margin, spectra.shape[-2]
    if length is None:
        length = size + hop * (count - 1) - 2 * margin
    count = min(count, -(-(length + 2 * margin) // hop))
    require(length > 0, _reasons.SHAPE)

    def summed(frames: torch.Tensor) -> torch.Tensor:
        return fit(overlap_add(frames, hop)[..., margin:], length)

    frames = inverse_real(spectra[..., :count, :], size)
    energy, reach = summed(
        torch.stack([weights * weights, weights.abs()])[:, None].expand(2, count, size)
    )
    energy = torch.where(energy > torch.finfo(torch.float32).tiny, energy, 1)
    # Where little of any window lies, the division magnifies rounding errors.
    require_values((reach == 0) | (reach > 1e-15))
    return summed(frames * weights) / energy, peaks(frames, batch) * (reach / energy).amax()


def istft(
    stft_matrix: Array,
    *,
    hop_length: Any = None,
    win_length: Any = None,
    n_fft: Any = None,
    window: Any = "hann",
    center: Any = True,
    dtype: Any = None,
    length: Any = None,
    out: None = None,
) -> Array:
    matrix = stft_matrix
    require(matrix.dtype in ("complex64", "complex128"), _reasons.DTYPE)
    require(len(matrix.shape) > 1, _reasons.SHAPE)
    require(dtype is None or dtype is np.float32 or dtype is np.float64)
    size = 2 * (matrix.shape[-2] - 1) if n_fft is None else n_fft
    framing = Framing.of(size, win_length, hop_length, center)
    length = None if length is None else positive(length)
    real = np.finfo(matrix.dtype).dtype
    result_type = np.dtype(dtype or real)
    held = torch_dtype(result_type, matrix.device)
    weights = tables.window(
        window, framing.window_length, framing.size, real, matrix.device
    ).weights
    signal, terms = synthesise(matrix.tensor.mT, weights, framing, length, matrix.batch)
    roundings = _ROUNDINGS + (framing.size / framing.hop) ** 0.5
    require_close(signal, terms * (roundings * roundoff(real, result_type)), matrix.batch)
    return Array(signal.to(held), result_type)
