"""An approximation of soxr's high-quality resampler, by one Kaiser-windowed sinc in float64."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import soxr
import torch

from ... import _reasons
from ..._array import Array, torch_dtype, upload
from ..._reasons import Declined, require
from ..signals import (
    axis_from_end,
    fast_length,
    fit,
    is_moderate,
    number,
    peaks,
    require_floats,
    require_values,
)
from .tables import FLOAT64

# Fitted to soxr's frequency response. The cutoff is a share of the lower Nyquist frequency.
_CUTOFF = 0.95685
_CROSSINGS = 90
_BETA = 13.0
#: The length of soxr's irregular start, in samples at the lower rate.
_ONSET = 12
#: torchaudio tabulates the filter for each phase, so it suits only rates in a simple ratio.
_LARGEST_TABLE = 1 << 20
#: Its float64 convolution may unfold the signal, to about this many values.
_LARGEST_UNFOLDING = 1 << 25
_LARGEST_RATIO = 12
#: The filters differ most near the cutoff, which shows where little else of the signal remains.
_LARGEST_LOSS = 3


@lru_cache(maxsize=16)
def _polyphase(down: int, up: int, device: torch.device) -> Callable[[torch.Tensor], torch.Tensor]:
    try:
        from torchaudio.transforms import Resample
    except (ImportError, OSError):
        raise Declined(_reasons.NO_TORCHAUDIO) from None
    with torch.device("cpu"):
        module = Resample(
            down, up, "sinc_interp_kaiser", _CROSSINGS, _CUTOFF, _BETA, dtype=torch.float64
        )
    module.kernel = upload(module.kernel.numpy(), device)

    def run(signal: torch.Tensor) -> torch.Tensor:
        # torchaudio rounds the result's length in float32, so it is given samples to spare.
        spare = fit(signal, signal.shape[-1] + down + signal.shape[-1] // (1 << 20))
        with torch.device("cpu"):
            result: torch.Tensor = module.forward(spare.contiguous())
        return result

    return run


def _at_any_ratio(signal: torch.Tensor, ratio: float, count: int) -> torch.Tensor:
    """Filters the spectrum, and evaluates its Fourier series at the new times by a chirp-z."""
    band = _CUTOFF * min(1, ratio)
    reach = math.ceil(_CROSSINGS / band)
    period = fast_length(signal.shape[-1] + 2 * reach + _LARGEST_RATIO)

    def steps(start: int, stop: int) -> torch.Tensor:
        return torch.arange(start, stop, dtype=torch.float64, device=signal.device)

    offsets = np.arange(-reach, reach + 1) * band
    inside = np.clip(1 - (offsets / _CROSSINGS) ** 2, 0, None)
    taps = band * np.sinc(offsets) * np.i0(_BETA * np.sqrt(inside)) / np.i0(_BETA)
    centred = fit(upload(taps, signal.device), period).roll(-reach, -1)
    spectrum = torch.fft.rfft(signal, period) * torch.fft.rfft(centred).real
    spectrum[..., 0].mul_(0.5)
    bins = spectrum.shape[-1]

    def chirp(times: torch.Tensor) -> torch.Tensor:
        return torch.polar(torch.ones_like(times), times * times * (math.pi / (period * ratio)))

    size = fast_length(bins + count)
    product = torch.fft.fft(spectrum * chirp(steps(0, bins)), size)
    product = product * torch.fft.fft(chirp(steps(1 - bins, count)).conj(), size)
    series = torch.fft.ifft(product)[..., bins - 1 : bins - 1 + count] * chirp(steps(0, count))
    result: torch.Tensor = series.real * (2 / period)
    return result


@lru_cache(maxsize=16)
def _onset(old: float, new: float, device: torch.device) -> torch.Tensor:
    """soxr's own weights for its first samples, by input and output.

    Its stages drop what rings before time zero, so there it is not one time-invariant filter.
    """
    slow = min(old, new)
    inputs = math.ceil((_ONSET + _CROSSINGS / _CUTOFF) * old / slow)
    responses = soxr.resample(np.eye(inputs), old, new, "soxr_hq")
    return upload(responses[: math.ceil(_ONSET * new / slow)].T.copy(), device)


def resampled(signal: torch.Tensor, old: float, new: float, batch: int) -> torch.Tensor:
    """A float64 signal at another rate, with as many samples as soxr gives."""
    ratio = new / old
    require(1 / _LARGEST_RATIO <= ratio <= _LARGEST_RATIO)
    exact_count = signal.shape[-1] * new / old
    count = math.floor(exact_count + 0.5)
    # soxr's own rounding decides a tie, unless the ratio is a binary fraction.
    is_tie = abs(exact_count % 1 - 0.5) < 1e-6 and (old / new * 1024) % 1 != 0
    require(count > 0 and not is_tie, _reasons.SHAPE)
    common = math.gcd(int(old), int(new)) if old.is_integer() and new.is_integer() else 0
    unfolded = signal.numel() * 2 * _CROSSINGS * common / min(old, new)
    if common and old * new <= _LARGEST_TABLE * common**2 and unfolded <= _LARGEST_UNFOLDING:
        run = _polyphase(int(old) // common, int(new) // common, signal.device)
        result = run(signal)[..., :count]
    else:
        result = _at_any_ratio(signal, ratio, count)
    onset = _onset(old, new, signal.device)[:, :count]
    start = fit(signal, len(onset)) @ onset
    result = torch.cat([start, result[..., start.shape[-1] :]], -1)
    before = peaks(signal, batch)
    require_values(is_moderate(before) & (before <= peaks(result, batch) * _LARGEST_LOSS))
    return result


def resample(
    y: Array,
    *,
    orig_sr: Any,
    target_sr: Any,
    res_type: Any = "soxr_hq",
    fix: Any = True,
    scale: Any = False,
    axis: Any = -1,
    **kwargs: Any,
) -> Array:
    require_floats(y)
    old, new = number(orig_sr), number(target_sr)
    require(not isinstance(orig_sr, np.float32) and not isinstance(target_sr, np.float32))
    require(old > 0 and new > 0 and type(fix) is bool and type(scale) is bool and not kwargs)
    require(axis_from_end(axis, y) == -1)
    require(old != new, _reasons.HOST_ALIAS)
    wide = torch_dtype(FLOAT64, y.device)
    result = resampled(y.tensor.to(wide), old, new, y.batch)
    if fix:
        result = fit(result, math.ceil(y.shape[-1] * (new / old)))
    if scale:
        result = result * math.sqrt(old / new)
    return Array(result.to(y.tensor.dtype), y.dtype)
