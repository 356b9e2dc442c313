"""librosa's time stretch, pitch shift and pre-emphasis.

Before 1.0, librosa accumulates a float32 signal's unwrapped phases in float32, where they soon lose
most of their digits. The vocoder here rounds at the same steps. torchaudio's does not, and drifts
away with length.
"""

import math
from typing import Any

import librosa
import numpy as np
import scipy.fft
import torch

from ... import _reasons
from ..._array import Array, constant, dense_strides, is_plain_array, torch_dtype, upload
from ..._reasons import require
from ..signals import (
    fit,
    is_moderate,
    number,
    peaks,
    positive,
    require_close,
    require_floats,
    require_values,
    roundoff,
)
from . import tables
from .frames import Framing
from .release import RELEASE
from .resampling import resampled
from .spectra import synthesise

#: Below this share of its frame's peak, a bin's phase depends on how the transform rounds.
_FAINTEST = 1e-12
#: The most that one differently rounded phase may change, as a share of the strongest bin.
_LARGEST_SLIP = 0.02
_LARGEST_LOSS = 8


def _polar_spectra(frames: torch.Tensor, y: Array) -> tuple[torch.Tensor, torch.Tensor]:
    """Magnitudes and angles by time and bin, with two more frames of zeros."""
    spectra = torch.fft.rfft(frames)
    magnitude = spectra.abs()
    loudest = magnitude.amax(-1, keepdim=True)
    silent = loudest == 0
    # The angle of a zero depends on its signs, which are known only for a frame of positive zeros.
    is_known = torch.where(
        silent, ~frames.signbit().any(-1, keepdim=True), magnitude > loudest * _FAINTEST
    )
    require_values(is_known)
    library = librosa.get_fftlib() if hasattr(librosa, "get_fftlib") else scipy.fft
    silence = np.angle(library.rfft(np.zeros(frames.shape[-1])))
    real, imaginary = torch.view_as_real(spectra).to(y.tensor.dtype).to(frames.dtype).unbind(-1)
    angle = torch.where(silent, constant(silence, y.device), torch.atan2(imaginary + 0.0, real))
    extra = (0, 0, 0, 2)
    pad = torch.nn.functional.pad
    return pad(magnitude, extra), pad(angle.to(y.tensor.dtype), extra)


def _unwrapped(first: torch.Tensor, turns: torch.Tensor, size: int, hop: int) -> torch.Tensor:
    """The running phase, with the whole turns that each bin's frequency makes in a hop."""
    advance = constant(hop * librosa.fft_frequencies(sr=2 * np.pi, n_fft=size), first.device)
    turns = turns - advance
    turns = turns - math.tau * (turns / turns.new_full((), math.tau)).round()
    phases = [first]
    for step in (advance + turns).unbind(-2)[:-1]:
        phases.append((phases[-1] + step).to(first.dtype))
    return torch.stack(phases, -2)


def _vocoded(frames: torch.Tensor, y: Array, rate: float, hop: int) -> torch.Tensor:
    magnitude, angle = _polar_spectra(frames, y)
    times = upload(np.arange(0, frames.shape[-2], rate, dtype=np.float64), y.device)
    before = times.to(torch.int64)
    turns = angle.index_select(-2, before + 1) - angle.index_select(-2, before)
    if RELEASE >= (1, 0):
        require(frames.shape[-2] > 1, _reasons.SHAPE)
        # Past the last frame, the phase stands still and the magnitude keeps its slope.
        last = frames.shape[-2] - 1
        turns, before = turns * (before < last)[:, None], before.clamp(max=last - 1)
        phase = torch.cat([angle[..., :1, :], turns[..., :-1, :]], -2).to(frames.dtype).cumsum(-2)
    else:
        phase = _unwrapped(angle[..., 0, :], turns, frames.shape[-1], hop).to(frames.dtype)
    magnitude = torch.lerp(
        magnitude.index_select(-2, before),
        magnitude.index_select(-2, before + 1),
        (times - before)[:, None],
    )
    slip = peaks(magnitude * phase, y.batch) * (2 * roundoff(y.dtype))
    require_values(slip <= peaks(magnitude, y.batch) * _LARGEST_SLIP)
    return torch.polar(torch.ones_like(phase), phase) * magnitude


def _stretched(
    y: Array,
    rate: float,
    /,
    *,
    n_fft: Any = 2048,
    hop_length: Any = None,
    win_length: Any = None,
    window: Any = "hann",
    center: Any = True,
    **others: Any,
) -> torch.Tensor:
    require_floats(y)
    require(1 / 16 <= rate <= 16 and not others)
    framing = Framing.of(n_fft, win_length, hop_length, center)
    wide = torch_dtype(tables.FLOAT64, y.device)
    weights, _ = tables.window(
        window, framing.window_length, framing.size, tables.FLOAT64, y.device
    )
    frames, peak = framing.cut(y, "constant", wide)
    require_values(is_moderate(peak, 1e15))
    frames = frames * weights
    spectra = _vocoded(frames, y, rate, framing.size // 4 if hop_length is None else framing.hop)
    signal, terms = synthesise(spectra, weights, framing, round(y.shape[-1] / rate), y.batch)
    require_values(terms <= peaks(signal, y.batch) * _LARGEST_LOSS)
    return signal


def time_stretch(y: Array, *, rate: Any, **kwargs: Any) -> Array:
    require(not isinstance(rate, np.float32))
    return Array(_stretched(y, number(rate), **kwargs).to(y.tensor.dtype), y.dtype)


def pitch_shift(
    y: Array,
    *,
    sr: Any,
    n_steps: Any,
    bins_per_octave: Any = 12,
    res_type: Any = "soxr_hq",
    scale: Any = False,
    **kwargs: Any,
) -> Array:
    octaves, new = number(n_steps) / positive(bins_per_octave), number(sr)
    require(
        abs(octaves) <= 4 and new > 0 and type(scale) is bool and not isinstance(sr, np.float32)
    )
    rate = 2.0**-octaves
    signal, old = _stretched(y, rate, **kwargs), new / rate
    count = math.ceil(signal.shape[-1] * (new / old))
    if old != new:
        signal = resampled(signal, old, new, y.batch) * (math.sqrt(old / new) if scale else 1)
    # librosa cuts a longer result without copying it.
    strides = dense_strides((*y.shape[:-1], max(count, y.shape[-1])), y.dtype.itemsize)
    return Array(fit(signal, y.shape[-1]).to(y.tensor.dtype), y.dtype, strides)


def preemphasis(
    y: Array, *, coef: Any = 0.97, zi: Any = None, return_zf: Any = False
) -> Array | tuple[Array, Array]:
    require_floats(y)
    require(type(return_zf) is bool and not isinstance(coef, np.integer))
    weight = float(y.dtype.type(-number(coef)))
    require(y.shape[-1] > 1, _reasons.SHAPE)
    if zi is None:
        first = y.tensor[..., :1] * 2 - y.tensor[..., 1:2]
    else:
        state = np.atleast_1d(zi if is_plain_array(zi) else number(zi))
        require(state.dtype.kind in "fi" and state.shape == (*y.shape[:-1], 1))
        require((np.abs(state.astype(float)) < 1e30).all(), _reasons.VALUES)
        first = constant(state.astype(y.dtype), y.device).expand(*y.tensor.shape[:-1], 1)
    delayed = y.tensor * weight
    result = y.tensor + torch.cat([first, delayed[..., :-1]], -1)
    require_close(result, peaks(delayed, y.batch) * (2 * roundoff(y.dtype)), y.batch)
    if RELEASE >= (1, 1):  # The results take the order of the signal's axes.
        require(list(y.strides) == sorted(y.strides, reverse=True), _reasons.SHAPE)
        strides = None
    else:  # Both are parts of one convolution, which is a sample longer than the signal.
        strides = dense_strides((*y.shape[:-1], y.shape[-1] + 1), y.dtype.itemsize)
    filtered = Array(result, y.dtype, strides)
    return (filtered, Array(delayed[..., -1:], y.dtype, strides)) if return_zf else filtered
