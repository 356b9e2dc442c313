"""librosa's conversions to and from decibels."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array
from ..._originals import _unpatched, is_own
from ..._reasons import Declined, require
from ..arrays.promotion import like, rehearse
from ..signals import (
    is_moderate,
    number,
    peaks,
    require_close,
    require_floats,
    require_values,
    roundoff,
)
from .release import level_axes

#: A relative change of a power, as decibels.
PER_UNIT = 10 / math.log(10)


def _median(items: torch.Tensor) -> torch.Tensor:
    ordered, count = items.sort(-1).values, items.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) * 0.5


_Statistic = Callable[[torch.Tensor], torch.Tensor]
_STATISTICS: dict[str, _Statistic] = {
    "max": lambda items: items.amax(-1),
    "amax": lambda items: items.amax(-1),
    "min": lambda items: items.amin(-1),
    "amin": lambda items: items.amin(-1),
    "median": _median,
}


def _statistic(ref: Any) -> _Statistic:
    for name, statistic in _STATISTICS.items():
        if _unpatched(getattr(np, name)) is _unpatched(ref):
            require(is_own(_unpatched(ref), f"numpy.{name}"), _reasons.PATCHED)
            return statistic
    raise Declined(_reasons.ARGUMENTS)


def decibels(power: torch.Tensor, least: float) -> torch.Tensor:
    return power.clamp(min=least).log10_().mul_(10)


def floored(levels: torch.Tensor, top_db: float, axes: tuple[int, ...]) -> torch.Tensor:
    return levels.maximum(levels.amax(axes, keepdim=True) - top_db)


def _to_db(S: Array, ref: Any, amin: Any, top_db: Any, *, squared: bool) -> Array:
    require_floats(S)
    exponent = 2 if squared else 1
    least = number(amin, weak=True) ** exponent
    require(1e-36 < least < 1e30 and (top_db is None or number(top_db, weak=True) >= 0))
    statistic = _statistic(ref) if callable(ref) else None
    fixed = 1 if statistic else abs(number(ref)) ** exponent
    require(fixed < 1e30 and not (squared and isinstance(ref, np.integer)))
    model, axes = rehearse(np.negative, S), level_axes(len(S.shape))

    magnitude = S.tensor.abs() if squared else S.tensor
    require_values(peaks(magnitude, S.batch) < 1e30 ** (1 / exponent))
    if statistic:
        reference = statistic(magnitude.flatten(axes[0]))
        offset = decibels(reference**exponent, least)
    else:
        level = 10 * math.log10(max(least, fixed))
        offset = magnitude.new_full(magnitude.shape[: axes[0]], level)
    levels = decibels(magnitude * magnitude if squared else magnitude, least)
    offset = offset.reshape((*offset.shape, *[1] * len(axes)))
    levels.sub_(offset)
    if top_db is not None:
        levels = floored(levels, top_db, axes)
    precision = roundoff(S.dtype, np.asarray(1.0 if statistic else ref).dtype)
    require_close(levels, (peaks(offset, S.batch) + PER_UNIT) * (8 * precision), S.batch)
    return like(model, levels)


def power_to_db(S: Array, *, ref: Any = 1.0, amin: Any = 1e-10, top_db: Any = 80.0) -> Array:
    return _to_db(S, ref, amin, top_db, squared=False)


def amplitude_to_db(S: Array, *, ref: Any = 1.0, amin: Any = 1e-5, top_db: Any = 80.0) -> Array:
    return _to_db(S, ref, amin, top_db, squared=True)


def _from_db(S_db: Array, ref: Any, *, squared: bool) -> Array:
    require_floats(S_db)
    require(not isinstance(ref, np.integer))
    scale = number(ref) ** (2 if squared else 1)
    require(1e-30 < abs(scale) < 1e30)
    model = rehearse(lambda levels: ref * np.negative(levels), S_db)
    require(model.dtype == S_db.dtype, _reasons.DTYPE)
    ratio = torch.pow(10.0, S_db.tensor * 0.1)
    peak = peaks(ratio, S_db.batch)
    for each in (peak, peak * abs(scale)):
        require_values((each > 0) & is_moderate(each, 1e25))
    power = ratio.mul_(scale)
    return like(model, power.sqrt_() if squared else power)


def db_to_power(S_db: Array, *, ref: Any = 1.0) -> Array:
    return _from_db(S_db, ref, squared=False)


def db_to_amplitude(S_db: Array, *, ref: Any = 1.0) -> Array:
    return _from_db(S_db, ref, squared=True)
