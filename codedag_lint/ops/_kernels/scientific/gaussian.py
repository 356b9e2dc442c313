"""`scipy.ndimage.gaussian_filter`, with SciPy's weights and its order of additions."""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy.ndimage
import torch

from ... import _reasons
from ..._array import Array, is_plain_array, torch_dtype, upload
from ..._reasons import require
from ..signals import axis_from_end, is_whole, number
from ..values import require_finite

#: SciPy's border modes, by NumPy's names.
_BORDERS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}
_LARGEST_RADIUS = 1024


def _for_each_axis(value: Any, count: int) -> list[Any]:
    if type(value) in (list, tuple) or (is_plain_array(value) and value.ndim == 1):
        require(len(value) == count)
        return list(value)
    return [value] * count


@lru_cache(maxsize=64, typed=True)
def _weights(sigma: Any, order: int, radius: int) -> tuple[float, ...]:
    """The weights of the centre and of the samples before it, nearest first."""
    impulse = np.zeros(2 * radius + 1)
    impulse[radius] = 1
    response = scipy.ndimage.gaussian_filter1d(
        impulse, sigma, order=order, mode="constant", radius=radius
    )
    after, before = response[radius + 1 :], response[:radius][::-1]
    require(np.array_equal(after, -before if order % 2 else before))
    require(not order or (after.size and after.all()))  # The response hides the sign of a zero.
    return tuple(response[radius:].tolist())


@lru_cache(maxsize=64)
def _sources(length: int, radius: int, border: Any, device: torch.device) -> torch.Tensor:
    return upload(np.pad(np.arange(length, dtype=np.int64), radius, border), device)


def _correlate(
    lines: torch.Tensor, axis: int, weights: tuple[float, ...], odd: bool, border: str, fill: float
) -> torch.Tensor:
    length, radius = lines.shape[axis], len(weights) - 1
    if border == "constant":
        margins = (0, 0) * (-axis - 1) + (radius, radius)
        extended = torch.nn.functional.pad(lines, margins, value=fill)
    else:
        extended = lines.index_select(axis, _sources(length, radius, border, lines.device))
    total = lines * weights[0]
    for distance in range(radius, 0, -1):
        before = extended.narrow(axis, radius - distance, length)
        after = extended.narrow(axis, radius + distance, length)
        total.add_((before - after if odd else before + after).mul_(weights[distance]))
    return total


def gaussian_filter(
    input: Array,
    sigma: Any,
    order: Any = 0,
    output: None = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Array:
    dtype, is_float = input.dtype, input.dtype.kind == "f"
    require(dtype in ("uint8", "int8", "uint16", "int16", "float32", "float64"), _reasons.DTYPE)
    wide, held = torch_dtype(np.dtype(float), input.device), torch_dtype(dtype, input.device)
    fill = number(cval)
    require(is_float or np.iinfo(dtype).min <= fill <= np.iinfo(dtype).max)
    require(number(truncate) >= 0 and not isinstance(truncate, np.float32))
    if axes is None:
        axes = range(len(input.shape))
    elif type(axes) not in (list, tuple):
        axes = [axes]
    axes = [axis_from_end(axis, input) for axis in axes]
    require(axes == sorted(set(axes)))

    passes = []
    settings = (_for_each_axis(each, len(axes)) for each in (sigma, order, mode, radius))
    for axis, deviation, degree, border, reach in zip(axes, *settings, strict=True):
        if number(deviation) <= 1e-15:
            continue
        require(deviation > 1e-3 and type(border) is str and border in _BORDERS)
        # A derivative can leave the range of an integer type, and C does not define that cast.
        require(is_whole(degree) and 0 <= degree <= (4 if is_float else 0))
        reach = int(truncate * float(deviation) + 0.5) if reach is None else reach
        require(is_whole(reach) and 0 <= reach <= _LARGEST_RADIUS)
        weights = _weights(deviation, int(degree), int(reach))
        passes.append((axis, weights, bool(degree % 2), _BORDERS[border]))

    result = input.tensor
    for settings_of_pass in passes:
        result = _correlate(result.to(wide), *settings_of_pass, fill).to(held)
    require_finite(result)
    return Array(result, dtype)
