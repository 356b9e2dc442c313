"""librosa's short-time Fourier transform."""

from functools import lru_cache
from typing import Any

import librosa
import numpy as np
import torch

from ... import _reasons
from ..._array import Array, dense_strides, is_plain_array, torch_dtype, upload
from ..._reasons import Declined, require
from ..values import require_finite


def _positive(value: Any) -> int:
    require((type(value) is int or isinstance(value, np.integer)) and value > 0)
    return int(value)


def _padded_window(window: Any, length: int, n_fft: int, dtype: np.dtype[Any]) -> Any:
    try:
        values = librosa.util.pad_center(librosa.filters.get_window(window, length), size=n_fft)
    except Exception:
        raise Declined(_reasons.ARGUMENTS) from None
    require(values.ndim == 1 and values.dtype.kind == "f")
    return values.astype(dtype)


@lru_cache(maxsize=64)
def _named_window(
    window: Any, length: int, n_fft: int, dtype: np.dtype[Any], device: torch.device
) -> torch.Tensor:
    return upload(_padded_window(window, length, n_fft, dtype), device)


def _window(window: Any, length: int, n_fft: int, signal: Array) -> torch.Tensor:
    if is_plain_array(window):
        return upload(_padded_window(window, length, n_fft, signal.dtype), signal.device)
    parts = window if type(window) is tuple else (window,)
    require(all(type(part) in (str, int, float) for part in parts))
    return _named_window(window, length, n_fft, signal.dtype, signal.device)


def _centred(y: Array, n_fft: int, hop: int, pad_mode: Any) -> torch.Tensor:
    margin = n_fft // 2
    require(type(pad_mode) is str and pad_mode in ("constant", "reflect"))
    if pad_mode == "constant":
        return torch.nn.functional.pad(y.tensor, (margin, margin))
    # librosa reflects only the samples of the last frames, which can be one too few.
    last_inside = (y.shape[-1] + margin - n_fft) // hop
    require(y.shape[-1] - (last_inside + 1) * hop != 0 or n_fft % 2, _reasons.SHAPE)
    before, after = y.tensor[..., 1 : margin + 1], y.tensor[..., -margin - 1 : -1]
    return torch.cat([before.flip(-1), y.tensor, after.flip(-1)], -1)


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
    require(y.dtype in ("float32", "float64"), _reasons.DTYPE)
    size = _positive(n_fft)
    length = size if win_length is None else _positive(win_length)
    hop = _positive(length // 4 if hop_length is None else hop_length)
    require(type(center) is bool and hop <= size and size > 1)
    require(size <= y.shape[-1], _reasons.SHAPE)  # librosa warns of a shorter signal.
    require(dtype is None or any(dtype is each for each in (np.complex64, np.complex128)))
    result_type = np.dtype(dtype or np.result_type(y.dtype, np.complex64))
    held = torch_dtype(result_type, y.device)
    weights = _window(window, length, size, y)
    signal = _centred(y, size, hop, pad_mode) if center else y.tensor
    require_finite(y.tensor)
    result = torch.fft.rfft(signal.unfold(-1, size, hop) * weights).to(held).transpose(-1, -2)
    require_finite(result)
    shape = result.shape[bool(y.batch) :]
    return Array(result, result_type, dense_strides(shape, result_type.itemsize, order="F"))
