"""The functions of `ImageOps` that give each level of a band a new one."""

from typing import Any

import numpy as np
import torch

from ..._array import Array, constant, torch_dtype
from ..._forms import is_pillow
from ..._reasons import require
from .arguments import integer, integers, number, numbers
from .modes import luma
from .pictures import COLUMNS, ROWS, derived, look_up, picture, pixels, size_of, to_bytes

_MODES = ("L", "RGB")
_LEVELS = np.arange(256, dtype=np.uint8)


def invert(image: Array) -> Array:
    picture(image, _MODES)
    return derived(image, 255 - pixels(image))


def posterize(image: Array, bits: Any) -> Array:
    picture(image, _MODES)
    require(1 <= integer(bits) <= 8)
    return derived(image, pixels(image) & 256 - (256 >> int(bits)))


def solarize(image: Array, threshold: Any = 128) -> Array:
    picture(image, _MODES)
    table = np.where(np.arange(256) < number(threshold), _LEVELS, 255 - _LEVELS)
    return derived(image, look_up(table, pixels(image)))


def _counted(image: Array, mask: Any) -> torch.Tensor | None:
    """One for each pixel that the mask selects, and zero for the others."""
    picture(image, _MODES)
    if mask is None:
        return None
    require(is_pillow(mask) and mask.mode in ("1", "L") and mask.size == size_of(image))
    return constant(np.asarray(mask).reshape(-1, 1) != 0, image.device).long()


def _histograms(tensor: torch.Tensor, counted: torch.Tensor | None) -> torch.Tensor:
    """The counts by level and band."""
    levels = tensor.flatten(ROWS, COLUMNS).long()
    ones = levels.new_ones(1) if counted is None else counted
    empty = levels.new_zeros((*levels.shape[:-2], 256, levels.shape[-1]))
    return empty.scatter_add_(-2, levels, ones.expand(levels.shape))


def _remapped(image: Array, tables: torch.Tensor, usable: torch.Tensor) -> Array:
    """Each band through its table. A band whose table is not `usable` stays as it is."""
    tensor = pixels(image)
    tables = torch.where(usable, to_bytes(tables), constant(_LEVELS[:, None], image.device))
    tables = tables.expand(*tables.shape[:-1], tensor.shape[-1])
    found = tables.gather(-2, tensor.flatten(ROWS, COLUMNS).long())
    return derived(image, found.reshape(tensor.shape))


def autocontrast(
    image: Array, cutoff: Any = 0, ignore: Any = None, mask: Any = None, preserve_tone: Any = False
) -> Array:
    dark, light = numbers(cutoff if type(cutoff) is tuple else (cutoff, cutoff), 2)
    require(min(dark, light) >= 0 and type(preserve_tone) is bool)
    require(not preserve_tone or "transparency" not in picture(image).info)
    ignore = () if ignore is None else (ignore,) if type(ignore) is int else ignore
    require(type(ignore) in (list, tuple))
    require(all(0 <= level < 256 for level in integers(ignore, len(ignore))))
    doubles, counted = torch_dtype(np.dtype(float), image.device), _counted(image, mask)

    counts = _histograms(luma(pixels(image)) if preserve_tone else pixels(image), counted)
    counts = counts * constant(~np.isin(_LEVELS, ignore)[:, None], image.device)
    total = counts.sum(-2, keepdim=True).to(doubles)

    def levels_cut(ordered: torch.Tensor, percent: float) -> torch.Tensor:
        cut = (total * percent).long() // 100
        return (ordered.cumsum(-2) <= cut).sum(-2, keepdim=True).to(doubles)

    low, high = levels_cut(counts, dark), 255 - levels_cut(counts.flip(-2), light)
    gain = torch.full_like(low, 255) / (high - low).clamp(min=1)
    return _remapped(
        image, constant(_LEVELS[:, None], image.device) * gain - low * gain, high > low
    )


def equalize(image: Array, mask: Any = None) -> Array:
    counted = _counted(image, mask)
    counts = _histograms(pixels(image), counted)
    below = counts.cumsum(-2) - counts
    # Every pixel but those of the brightest level is spread over 255 steps.
    step = (below * (counts > 0)).amax(-2, keepdim=True) // 255
    return _remapped(image, (below + step // 2) // step.clamp(min=1), step > 0)
