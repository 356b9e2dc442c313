"""Random draws on the device: NumPy's distributions, but not its numbers.

Each call takes one key from NumPy's global stream and hashes a counter with it (SplitMix64). So
`np.random.seed` makes a run repeatable on any device, and torch's streams are left alone.
"""

import math
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, Place, constant, torch_dtype
from ..._reasons import require
from .accuracy import doubles
from .creation import is_integer, shape_of
from .promotion import rehearse

_DOUBLE = np.dtype(np.float64)
_INCREMENT = 0x9E3779B97F4A7C15 - (1 << 64)
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - (1 << 64)), (27, 0x94D049BB133111EB - (1 << 64)), (31, 1))
_BITS = 53
#: Up to this many choices, the remainder of `_BITS` bits favours none by more than 2**-21.
_MOST_CHOICES = 1 << 32
_LARGEST_PARAMETER = 1e300


def _shifted(bits: torch.Tensor, places: int) -> torch.Tensor:
    return (bits >> places) & ((1 << 64 - places) - 1)


def _bits(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    key = int.from_bytes(np.random.bytes(8), "little", signed=True)
    state = torch.arange(math.prod(shape), dtype=torch.int64, device=device) * _INCREMENT + key
    for places, factor in _ROUNDS:
        state = (state ^ _shifted(state, places)) * factor
    return _shifted(state, 64 - _BITS).reshape(shape)


def _fractions(shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    wide = doubles(device)
    return _bits(shape, device).to(wide) * 2.0**-_BITS


def _placed(place: Place, size: Any) -> tuple[tuple[int, ...], torch.device]:
    shape = shape_of(size)
    return shape, place(math.prod(shape))


def _real(value: Any) -> float:
    require(is_integer(value) or isinstance(value, float | np.floating))
    require(abs(value if type(value) is int else float(value)) < _LARGEST_PARAMETER)
    return float(value)


def uniform(place: Place, /, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
    start, span = _real(low), _real(high) - _real(low)
    require(span >= 0)
    return Array(_fractions(*_placed(place, size)) * span + start, _DOUBLE)


def normal(place: Place, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    centre, spread = _real(loc), _real(scale)
    require(math.copysign(1, spread) > 0)
    shape, device = _placed(place, size)
    radial, angular = _fractions((2, *shape), device).unbind()
    values = (torch.log1p(-radial) * -2).sqrt() * (angular * math.tau).cos()
    return Array(values * spread + centre, _DOUBLE)


def rand(place: Place, /, *shape: Any) -> Array:
    return uniform(place, size=shape)


def randn(place: Place, /, *shape: Any) -> Array:
    return normal(place, size=shape)


def randint(
    place: Place, /, low: Any, high: Any = None, size: Any = None, dtype: Any = int
) -> Array:
    low, high = (0, low) if high is None else (low, high)
    require(is_integer(low) and is_integer(high))
    low, high, final = int(low), int(high), rehearse(np.empty, 0, dtype).dtype
    require(final.kind in "iu", _reasons.DTYPE)
    require(np.iinfo(final).min <= low < high <= np.iinfo(final).max + 1)
    require(high - low <= _MOST_CHOICES)
    shape, device = _placed(place, size)
    held = torch_dtype(final, device)
    return Array((_bits(shape, device) % (high - low) + low).to(held), final)


def choice(place: Place, /, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Array:
    require(replace is True)
    if is_integer(a) and p is None:
        return randint(place, a, size=size)
    require(is_integer(a) or type(a) in (list, tuple, np.ndarray), _reasons.NOT_AN_ARRAY)
    pool = rehearse(np.arange if is_integer(a) else np.asarray, a)
    require(pool.ndim == 1 and pool.size, _reasons.SHAPE)
    shape, device = _placed(place, size)
    options = constant(pool, device)
    if p is None:
        return Array(options[_bits(shape, device) % pool.size], pool.dtype)
    weights = rehearse(np.asarray, p, _DOUBLE)
    require(weights.shape == pool.shape and weights.min() >= 0 and abs(weights.sum() - 1) < 1e-8)
    sums = weights.cumsum()
    edges = constant(sums / sums[-1], device)
    chosen = torch.searchsorted(edges, _fractions(shape, device), right=True)
    return Array(options[chosen], pool.dtype)
