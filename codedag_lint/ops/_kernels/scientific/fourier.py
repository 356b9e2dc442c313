"""The transforms of `scipy.fft`."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype
from ..._reasons import require
from ..signals import (
    axis_from_end,
    inverse_real,
    is_whole,
    positive,
    require_moderate,
)


def _input(x: Array, norm: Any, overwrite_x: Any, workers: Any, plan: Any) -> torch.Tensor:
    """`x` in the precision that SciPy computes in."""
    require(norm is None or (type(norm) is str and norm in ("backward", "ortho", "forward")))
    require(overwrite_x is False and plan is None)
    require(workers is None or (is_whole(workers) and 0 < abs(workers) <= (os.cpu_count() or 1)))
    dtype = np.result_type(x.dtype, np.float32) if x.dtype.kind in "fc" else np.dtype(float)
    held = torch_dtype(dtype, x.device)
    return x.tensor.to(held)


def _result(tensor: torch.Tensor, x: Array) -> Array:
    require_moderate(tensor, x.batch, 1e25)
    return Array(tensor.resolve_conj(), np.dtype(str(tensor.dtype).removeprefix("torch.")))


def _along_one_axis(transform: Callable[..., torch.Tensor]) -> Callable[..., Array]:
    def kernel(
        x: Array,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        *,
        plan: Any = None,
    ) -> Array:
        require(x.dtype.kind != "c" or transform is not torch.fft.rfft, _reasons.DTYPE)
        length, axis = None if n is None else positive(n), axis_from_end(axis, x)
        return _result(
            transform(_input(x, norm, overwrite_x, workers, plan), length, axis, norm), x
        )

    return kernel


def _along_two_axes(transform: Callable[..., torch.Tensor]) -> Callable[..., Array]:
    def kernel(
        x: Array,
        s: Any = None,
        axes: Any = (-2, -1),
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        *,
        plan: Any = None,
    ) -> Array:
        require(type(axes) in (tuple, list) and 0 < len(axes) <= 3)
        axes = [axis_from_end(axis, x) for axis in axes]
        require(len(set(axes)) == len(axes))
        require(s is None or (type(s) in (tuple, list) and len(s) == len(axes)))
        sizes = None if s is None else list(map(positive, s))
        return _result(transform(_input(x, norm, overwrite_x, workers, plan), sizes, axes, norm), x)

    return kernel


def _inverse_real(tensor: torch.Tensor, length: int | None, axis: int, norm: Any) -> torch.Tensor:
    length = positive(2 * (tensor.shape[axis] - 1) if length is None else length)
    if not tensor.is_complex():
        tensor = torch.complex(tensor, torch.zeros_like(tensor))
    return inverse_real(tensor.movedim(axis, -1), length, norm).movedim(-1, axis)


fft = _along_one_axis(torch.fft.fft)
ifft = _along_one_axis(torch.fft.ifft)
rfft = _along_one_axis(torch.fft.rfft)
irfft = _along_one_axis(_inverse_real)
fft2 = _along_two_axes(torch.fft.fftn)
ifft2 = _along_two_axes(torch.fft.ifftn)
