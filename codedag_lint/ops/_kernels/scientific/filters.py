"""`scipy.signal.convolve` and `lfilter`, as products of float64 spectra.

What separates them from SciPy is then SciPy's own rounding. Each estimates that, and declines
where it is too large: for a float32 result that mostly cancels, or an ill-conditioned recursion.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.signal
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, constant, dense_strides, is_plain_array, torch_dtype, upload
from ..._originals import _unpatched
from ..._reasons import Declined, require
from ..signals import axis_from_end, fit, full_convolution, peaks, require_close, roundoff

_FLOAT64 = np.dtype(np.float64)
#: An impulse response is cut where what remains of it is this share of the whole.
_NEGLIGIBLE = 1e-18


def _numbers(value: Any) -> NDArray[Any]:
    """An argument such as a filter's coefficients, as a finite real array."""
    require(is_plain_array(value) or type(value) in (list, tuple, int, float, np.float64))
    try:
        array = np.asarray(value)
    except Exception:
        raise Declined(_reasons.ARGUMENTS) from None
    require(array.dtype.kind in "iu" or array.dtype in ("float32", "float64"), _reasons.DTYPE)
    require(array.size and (np.abs(array.astype(float)) < 1e15).all(), _reasons.VALUES)
    return array


def _result_type(signal: Array, *others: NDArray[Any]) -> np.dtype[Any]:
    require(signal.dtype.kind in "iuf" and signal.dtype != "float16", _reasons.DTYPE)
    dtype = np.result_type(signal.dtype, *(each.dtype for each in others))
    require(dtype.kind == "f", _reasons.DTYPE)
    torch_dtype(_FLOAT64, signal.device)
    return dtype


def convolve(in1: Array, in2: Any, mode: Any = "full", method: Any = "auto") -> Array:
    require(type(mode) is str and mode in ("full", "same", "valid"))
    require(type(method) is str and method in ("auto", "direct", "fft"))
    taps, rank = _numbers(in2), len(in1.shape)
    dtype = _result_type(in1, taps)
    require(taps.ndim == rank and rank <= 3, _reasons.SHAPE)
    sizes = list(zip(in1.shape, taps.shape, strict=True))
    # SciPy swaps a larger `in2` with `in1`, and may then return a reversed view.
    require((mode == "full" and rank == 1) or all(n >= k for n, k in sizes), _reasons.SHAPE)
    # Its transforms skip an axis of length 1, and the memory order then depends on the method.
    is_c_order = in1.strides == dense_strides(in1.shape, in1.dtype.itemsize)
    require(rank == 1 or is_c_order or min(taps.shape) > 1, _reasons.SHAPE)
    if method == "auto" and taps.dtype.kind == in1.dtype.kind == "f":
        shaped = np.broadcast_to(in1.dtype.type(0), in1.shape)
        method = scipy.signal.choose_conv_method(shaped, taps, mode)
    roundings = 4 + (0 if method == "fft" else min(taps.size, in1.size) / (32 if rank == 1 else 4))
    precision = roundoff(dtype) if method == "direct" else roundoff(dtype, in1.dtype, taps.dtype)

    signal, taps = in1.tensor.to(torch.float64), taps.astype(float)
    result = full_convolution(signal, constant(taps, in1.device), rank)
    if mode != "full":
        for axis, (n, k) in enumerate(sizes, -rank):
            start, length = ((k - 1) // 2, n) if mode == "same" else (k - 1, n - k + 1)
            result = result.narrow(axis, start, length)
    gain = float(np.abs(taps).sum())
    require_close(result, peaks(signal, in1.batch) * (gain * roundings * precision), in1.batch)
    return Array(result.to(torch_dtype(dtype, in1.device)), dtype)


class _Response(NamedTuple):
    taps: torch.Tensor
    #: The sum of their magnitudes.
    gain: float


@lru_cache(maxsize=32)
def _impulse_response(
    b: tuple[float, ...], a: tuple[float, ...], length: int, device: torch.device
) -> _Response | None:
    """Its first `length` samples, less a negligible tail. None if it grows out of range."""
    taps = _unpatched(scipy.signal.lfilter)(b, a, scipy.signal.unit_impulse(length))
    if not (np.abs(taps) < 1e15).all():
        return None
    remaining = np.abs(taps[::-1]).cumsum()[::-1]
    kept = max(1, int(np.count_nonzero(remaining > remaining[0] * _NEGLIGIBLE)))
    return _Response(upload(taps[:kept], device), float(remaining[0]))


def _response(b: NDArray[Any], a: NDArray[Any], samples: int, device: torch.device) -> _Response:
    length = 1 << (samples - 1).bit_length()
    found = _impulse_response(tuple(b.tolist()), tuple(a.tolist()), length, device)
    if found is None:
        raise Declined(_reasons.VALUES)
    return found


def lfilter(
    b: Any, a: Any, x: Array, axis: Any = -1, zi: Any = None
) -> Array | tuple[Array, Array]:
    b, a = np.atleast_1d(_numbers(b)), np.atleast_1d(_numbers(a))
    require(b.ndim == a.ndim == 1 and abs(float(a[0])) > 1e-15)
    axis, order = axis_from_end(axis, x), max(len(a), len(b)) - 1
    state = None if zi is None else _numbers(zi)
    dtype = _result_type(x, b, a, *([] if state is None else [state]))
    samples, others = x.shape[axis], x.shape[:axis] + x.shape[axis:][1:]
    if state is not None:
        require(state.ndim == len(x.shape), _reasons.SHAPE)
        state = np.moveaxis(state, axis, -1).astype(float)
        require(state.shape == (*others, order), _reasons.SHAPE)
    b, a = b.astype(float) / float(a[0]), a.astype(float) / float(a[0])
    forward, backward = float(np.abs(b).sum()), float(np.abs(a).sum())

    def convolved(signal: torch.Tensor, taps: torch.Tensor) -> torch.Tensor:
        return fit(full_convolution(signal, taps), samples + order)

    response = _response(b, a, samples, x.device)
    feedback = _response(np.ones(1), a, samples, x.device)
    signal = x.tensor.to(torch.float64).movedim(axis, -1)
    result = convolved(signal, response.taps)[..., :samples]
    terms = peaks(signal, x.batch) * (forward + (len(a) > 1) * backward * response.gain)
    if state is not None:
        start = constant(state, x.device)
        result = result + convolved(start, feedback.taps)[..., :samples]
        terms = terms + float(np.abs(state).sum(-1).max()) * backward * feedback.gain
    error = terms * (feedback.gain * (4 + order / 32) * roundoff(dtype))
    require_close(result, error, x.batch)

    def delivered(tensor: torch.Tensor) -> Array:
        strides = None
        if len(a) == 1:  # SciPy then returns parts of a full convolution, made along the last axis.
            steps = list(dense_strides((*others, samples + order), dtype.itemsize))
            steps.insert(len(x.shape) + axis, steps.pop())
            strides = tuple(steps)
        return Array(tensor.movedim(-1, axis).to(torch_dtype(dtype, x.device)), dtype, strides)

    if state is None:
        return delivered(result)
    # The final state is what the difference equation still owes to the samples after the last.
    owed = convolved(signal, constant(b, x.device)) - convolved(result, constant(a, x.device))
    final = (owed + fit(start, samples + order))[..., samples:]
    require_close(final, error * backward, x.batch)
    return delivered(result), delivered(final)
