"""librosa's mel spectrogram, cepstral coefficients and frame energy.

Spectra are taken in float64, as librosa takes them. In float32 the faint bands would be close to
the peak but far from their own values, which a logarithm then shows.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, dense_strides, torch_dtype
from ..._reasons import require
from ..signals import (
    is_moderate,
    number,
    peaks,
    positive,
    require_close,
    require_floats,
    require_moderate,
    require_values,
    roundoff,
)
from . import tables
from .decibels import PER_UNIT, decibels, floored
from .frames import Framing, in_blocks, padded
from .release import RELEASE, level_axes

#: Bands this far below the largest amplitude that a frame could have may be rounding noise.
_FAINTEST = 1e-5
#: NumPy adds pairwise only along the axis of the smallest stride. Along another, the error of a
#: longer float32 sum is not small enough.
_LONGEST_RUNNING_SUM = 300
#: Wider mel bands are summed in float64.
_WIDEST_BAND = 128


def _only_input(y: Any, S: Any) -> Array:
    require((y is None) != (S is None))
    given: Array = S if y is None else y
    require(type(given) is Array, _reasons.NOT_AN_ARRAY)
    require(S is None or len(given.shape) > 1, _reasons.SHAPE)
    return given


def _squared_magnitude(spectra: torch.Tensor) -> torch.Tensor:
    real, imaginary = torch.view_as_real(spectra).unbind(-1)
    return (real * real).addcmul_(imaginary, imaginary)


def _summing_type(bank: tables.MelBank, dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if bank.widest <= _WIDEST_BAND else tables.FLOAT64


def _mel_of_signal(
    y: Array,
    sr: Any,
    /,
    *,
    n_fft: Any = 2048,
    hop_length: Any = 512,
    win_length: Any = None,
    window: Any = "hann",
    center: Any = True,
    pad_mode: Any = "constant",
    power: Any = 2.0,
    **filters: Any,
) -> tuple[torch.Tensor, np.dtype[Any]]:
    """Values by band and time, and the type that librosa gives them."""
    require_floats(y)
    framing = Framing.of(n_fft, win_length, hop_length, center)
    require(1 <= number(power, weak=True) <= 4)
    wide = torch_dtype(tables.FLOAT64, y.device)
    bank = tables.mel_bank(y.device, sr=sr, n_fft=n_fft, **filters)
    weights, gain = tables.window(
        window, framing.window_length, framing.size, tables.FLOAT64, y.device
    )

    dtype = np.result_type(y.dtype, bank.dtype)
    held = torch_dtype(_summing_type(bank, dtype), y.device)

    def bands(frames: torch.Tensor) -> torch.Tensor:
        spectra = torch.fft.rfft(frames * weights)
        by_bin = spectra.new_empty(
            (spectra.shape[-1], *spectra.shape[:-1]), dtype=held.to_complex()
        )
        by_bin.movedim(0, -1).copy_(spectra)
        squares = torch.view_as_real(by_bin).square_()
        if power == 2:  # The sum of the two parts can wait until there are fewer of them.
            return torch.add(*bank.apply(squares).unbind(-1)).movedim(0, -1)
        return bank.apply(torch.add(*squares.unbind(-1)).pow_(power / 2)).movedim(0, -1)

    frames, peak = framing.cut(y, pad_mode, wide)
    loudest = peak * gain
    # Neither the squares nor their powers may leave the range of float32.
    require_values(is_moderate(loudest, 10 ** (24 / max(power, 2))))
    mel = in_blocks(bands, frames)
    require_values(peaks(mel, y.batch) >= (loudest * _FAINTEST) ** power * bank.gain)
    return mel.mT, dtype


def _memory_order(array: Array) -> tuple[int, ...]:
    """The axes, from the largest stride to the smallest."""
    steps = [abs(step) for step in array.strides]
    used = [step for step, length in zip(steps, array.shape, strict=True) if length > 1]
    require(0 not in used and len(set(used)) == len(used), _reasons.SHAPE)
    return tuple(sorted(range(len(steps)), key=lambda axis: -steps[axis]))


@lru_cache(maxsize=64)
def _einsum_order(shape: tuple[int, ...], order: tuple[int, ...], bands: int) -> tuple[int, ...]:
    """The memory order that the installed NumPy gives the product of spectra and filters."""
    spectra = np.zeros([shape[axis] for axis in order]).transpose(np.argsort(order))
    product = np.einsum("...ft,mf->...mt", spectra, np.zeros((bands, shape[-2])), optimize=True)
    return tuple(sorted(range(len(shape)), key=lambda axis: -product.strides[axis]))


def melspectrogram(
    *,
    y: Any = None,
    sr: Any = 22050,
    S: Any = None,
    n_fft: Any = 2048,
    hop_length: Any = 512,
    win_length: Any = None,
    window: Any = "hann",
    center: Any = True,
    pad_mode: Any = "constant",
    power: Any = 2.0,
    **kwargs: Any,
) -> Array:
    given = _only_input(y, S)
    if S is None:
        mel, dtype = _mel_of_signal(
            y, sr, n_fft=n_fft, hop_length=hop_length, win_length=win_length, window=window,
            center=center, pad_mode=pad_mode, power=power, **kwargs,
        )  # fmt: skip
        bins, order = 2, tuple(reversed(range(len(y.shape) + 1)))
    else:
        require_floats(S)
        bins, order = S.shape[-2], _memory_order(S)
        fits = n_fft is not None and positive(n_fft) // 2 + 1 == bins
        size = positive(n_fft if fits else 2 * (bins - 1))
        bank = tables.mel_bank(S.device, sr=sr, n_fft=size, **kwargs)
        dtype = np.result_type(S.dtype, bank.dtype)
        held = torch_dtype(_summing_type(bank, dtype), S.device)
        mel = bank.apply(S.tensor.to(held).movedim(-2, 0)).movedim(0, -2)
        require_moderate(S.tensor, S.batch)
        require_moderate(mel, S.batch)
        require_values(S.tensor.amin() >= 0)
    shape = mel.shape[bool(given.batch) :]
    small = tuple(min(length, 2) for length in (*shape[:-2], bins, shape[-1]))
    order = _einsum_order(small, order, min(shape[-2], 2))
    steps = dense_strides([shape[axis] for axis in order], dtype.itemsize)
    strides = tuple(steps[order.index(axis)] for axis in range(len(shape)))
    return Array(mel.to(torch_dtype(dtype, given.device)), dtype, strides)


def mfcc(
    *,
    y: Any = None,
    sr: Any = 22050,
    S: Any = None,
    n_mfcc: Any = 20,
    dct_type: Any = 2,
    norm: Any = "ortho",
    lifter: Any = 0,
    mel_norm: Any = "slaney",
    **kwargs: Any,
) -> Array:
    given = _only_input(y, S)
    require_floats(given)
    count, lifter = positive(n_mfcc), number(lifter)
    require(lifter == 0 or lifter >= 1)
    wide = torch_dtype(tables.FLOAT64, given.device)
    if S is None:
        require(RELEASE >= (0, 11) or mel_norm == "slaney")
        mel, dtype = _mel_of_signal(y, sr, norm=mel_norm, **kwargs)
        levels = floored(decibels(mel, 1e-10), 80, level_axes(len(y.shape) + 1)).to(wide)
    else:
        levels, dtype = S.tensor.to(wide), S.dtype
    shape = levels.shape[bool(given.batch) :]
    require(count <= shape[-2] or not lifter)
    basis = tables.cosine_basis(shape[-2], count, dct_type, norm, lifter, given.device)
    result = basis.matrix @ levels
    terms = (peaks(levels, given.batch) + PER_UNIT) * basis.gain
    require_close(result, terms * (8 * roundoff(given.dtype, dtype)), given.batch)
    # librosa returns the first rows of the whole transform.
    return Array(
        result.to(torch_dtype(dtype, given.device)), dtype, dense_strides(shape, dtype.itemsize)
    )


def rms(
    *,
    y: Any = None,
    S: Any = None,
    frame_length: Any = 2048,
    hop_length: Any = 512,
    center: Any = True,
    pad_mode: Any = "constant",
    dtype: Any = np.float32,
) -> Array:
    given, size = _only_input(y, S), positive(frame_length)
    require(dtype is np.float32 or dtype is np.float64)
    result_type = np.dtype(dtype)
    held = torch_dtype(result_type, given.device)
    order = [axis for axis in _memory_order(given) if given.shape[axis] > 1]
    if S is None:
        require_floats(y)
        hop = positive(hop_length)
        require(type(center) is bool)
        require(order == sorted(order), _reasons.SHAPE)
        require(size <= y.shape[-1] + center * (size // 2 * 2), _reasons.SHAPE)
        require(hop > 1 or size <= _LONGEST_RUNNING_SUM)
        signal = y.tensor.to(held)
        squares = padded(signal * signal, size // 2, pad_mode) if center else signal * signal
        power = squares.unfold(-1, size, hop).sum(-1).unsqueeze(-2) * (1 / size)
    else:
        require(S.dtype in ("float32", "float64", "complex64", "complex128"), _reasons.DTYPE)
        bins = S.shape[-2]
        require(bins == size // 2 + 1 and bins > 1, _reasons.SHAPE)
        require(len(S.shape) == 2 or order == sorted(order), _reasons.SHAPE)
        is_pairwise = order[-1] == len(S.shape) - 2
        require(is_pairwise or bins <= _LONGEST_RUNNING_SUM or dtype is np.float64, _reasons.SHAPE)
        is_complex = S.dtype.kind == "c"
        squares = _squared_magnitude(S.tensor).to(held) if is_complex else S.tensor.to(held) ** 2
        squares[..., 0, :].mul_(0.5)
        if size % 2 == 0:
            squares[..., -1, :].mul_(0.5)
        power = squares.sum(-2, keepdim=True) * (2 / size**2)
        # A NumPy integer widens float32, and so did a large Python one before NumPy 2.
        result_type = (np.ones(1, result_type) / frame_length**2).dtype
    require_moderate(given.tensor, given.batch, 1e12)
    require_moderate(power, given.batch)
    return Array(power.sqrt_().to(torch_dtype(result_type, given.device)), result_type)
