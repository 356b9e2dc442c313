"""Cuts a signal into overlapping frames, and adds frames up to a signal."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array
from ..._reasons import require
from ..signals import PerItem, fit, peaks, positive, require_values

# Frames are transformed in blocks of about this many bytes. On the CPU a block stays in the cache,
# and on an accelerator it bounds the memory that a long recording takes.
_CPU_BLOCK = 1 << 20
_DEVICE_BLOCK = 1 << 28


def padded(signal: torch.Tensor, margin: int, mode: Any) -> torch.Tensor:
    """`np.pad` at both ends of the last axis."""
    require(type(mode) is str and mode in ("constant", "reflect", "edge"))
    if mode == "constant":
        return torch.nn.functional.pad(signal, (margin, margin))
    if mode == "edge":
        shape = (*signal.shape[:-1], margin)
        return torch.cat(
            [signal[..., :1].expand(shape), signal, signal[..., -1:].expand(shape)], -1
        )
    require(margin < signal.shape[-1], _reasons.SHAPE)
    before, after = signal[..., 1 : margin + 1], signal[..., -margin - 1 : -1]
    return torch.cat([before.flip(-1), signal, after.flip(-1)], -1)


class Framing(NamedTuple):
    size: int
    window_length: int
    hop: int
    centred: bool

    @classmethod
    def of(cls, n_fft: Any, win_length: Any, hop_length: Any, center: Any) -> "Framing":
        size = positive(n_fft)
        length = size if win_length is None else positive(win_length)
        hop = positive(length // 4 if hop_length is None else hop_length)
        require(type(center) is bool and hop <= size and size > 1)
        return cls(size, length, hop, center)

    @property
    def margin(self) -> int:
        return self.size // 2 if self.centred else 0

    def cut(self, y: Array, pad_mode: Any, dtype: torch.dtype) -> tuple[torch.Tensor, PerItem]:
        """The frames of `librosa.stft`, as a view by time and sample, and the signal's peak."""
        samples = y.shape[-1]
        require(self.size <= samples, _reasons.SHAPE)  # librosa warns of a shorter signal.
        mode = pad_mode if self.centred else "constant"
        require(type(mode) is str)
        if mode == "reflect":
            # librosa reflects only the samples of the last frames, which can be one too few.
            last_inside = (samples + self.margin - self.size) // self.hop
            require(samples != (last_inside + 1) * self.hop or self.size % 2, _reasons.SHAPE)
        if mode == "constant" and y.device.type == "cpu" and y.host is not None and not y.batch:
            signal, peak = _between_zeros(y.host, self.margin, dtype)
        else:
            signal = padded(y.tensor, self.margin, mode) if self.centred else y.tensor
            signal, peak = signal.to(dtype), peaks(y.tensor, y.batch)
        return signal.unfold(-1, self.size, self.hop), peak


def _between_zeros(
    host: NDArray[Any], margin: int, dtype: torch.dtype
) -> tuple[torch.Tensor, PerItem]:
    """Uploads to the CPU, converts and pads in one copy. It also gives the peak."""
    peak = max(float(host.max()), -float(host.min()))
    require_values(math.isfinite(peak))
    end = margin + host.shape[-1]
    signal = np.empty((*host.shape[:-1], end + margin), "f8" if dtype is torch.float64 else "f4")
    signal[..., :margin] = signal[..., end:] = 0
    signal[..., margin:end] = host
    return torch.from_numpy(signal), peak


def _empty(model: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    if model.device.type != "cpu":
        return model.new_empty(shape)
    # NumPy asks for huge pages. torch does not, and its page faults cost as much as the transform.
    return torch.from_numpy(np.empty(shape, model.numpy().dtype))


def in_blocks(
    function: Callable[[torch.Tensor], torch.Tensor], frames: torch.Tensor
) -> torch.Tensor:
    """`function(frames)`, for a function that treats each frame alone."""
    *outer, count, size = frames.shape
    budget = _CPU_BLOCK if frames.device.type == "cpu" else _DEVICE_BLOCK
    step = max(1, budget // (size * frames.element_size()))
    if frames.numel() <= 2 * step * size:
        return function(frames)
    rows = frames.reshape(-1, count, size)
    together = max(1, step // count)
    step = -(-count // max(1, count // step))
    result = None
    for row in range(0, len(rows), together):
        for start in range(0, count, step):
            block = slice(row, row + together), slice(start, start + step)
            part = function(rows[block])
            if result is None:
                result = _empty(part, (len(rows), count, part.shape[-1]))
            result[block] = part
    assert result is not None
    return result.reshape(*outer, count, -1)


def overlap_add(frames: torch.Tensor, hop: int) -> torch.Tensor:
    """The sum of frames that start `hop` apart, in an order that is the same on every device."""
    *outer, count, size = frames.shape
    pieces = -(-size // hop)
    total = frames.new_zeros((*outer, count + pieces - 1, hop))
    for index in reversed(range(pieces)):
        piece = frames[..., index * hop : (index + 1) * hop]
        total[..., index : index + count, : piece.shape[-1]].add_(piece)
    return fit(total.flatten(-2), size + hop * (count - 1))
