"""OpenCV functions that judge each pixel by its surroundings."""

import math
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch

from ... import _reasons
from ..._array import Array, constant
from ..._reasons import require
from ..values import require_finite
from .borders import border_type, extend, surround
from .filters import Sobel, is_exact, rounded_alike, separable
from .images import CHANNELS, dimensions, image, integer, pixels, real, saturate, to_bytes
from .rounding import cast
from .smoothing import blur

_BYTES = np.dtype(np.uint8)
#: The tangent of 22.5 degrees, with 15 bits of fraction.
_TANGENT = 13573
_AROUND = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
_MAX_RADIUS = 15


def _moved(wide: torch.Tensor, margin: int, y: int, x: int) -> torch.Tensor:
    """The neighbour at this offset of each pixel, from an image extended by `margin`."""
    height, width = (length - 2 * margin for length in wide.shape[-3:-1])
    return wide[..., margin + y : margin + y + height, margin + x : margin + x + width, :]


def _ridges(dx: torch.Tensor, dy: torch.Tensor, strength: torch.Tensor) -> torch.Tensor:
    """Where the gradient is strongest along its own direction."""
    wide = extend(strength, (1, 1), (1, 1), cv2.BORDER_CONSTANT)

    def is_peak(y: int, x: int) -> torch.Tensor:
        before, after = _moved(wide, 1, -y, -x), _moved(wide, 1, y, x)
        return (strength > before) & (strength > after if x and y else strength >= after)

    run, rise = dx.abs(), dy.abs() << 15
    diagonal = torch.where((dx ^ dy) < 0, is_peak(1, -1), is_peak(1, 1))
    steep = torch.where(rise > run * (_TANGENT + (1 << 16)), is_peak(1, 0), diagonal)
    return torch.where(rise < run * _TANGENT, is_peak(0, 1), steep)


def _linked(strong: torch.Tensor, weak: torch.Tensor) -> torch.Tensor:
    """The strong pixels, and the weak ones that are connected to them.

    Weak pixels are numbered from 1, and every strong one is 0. Each takes the least label around
    it, and labels are followed to their own labels, so a long line needs few rounds.
    """
    strong, weak = (extend(each, (1, 1), (1, 1), cv2.BORDER_CONSTANT) for each in (strong, weak))
    places = weak.flatten().nonzero()[:, 0]
    count = len(places)
    labels = torch.arange(count + 2, dtype=torch.int64, device=places.device)
    numbers = ((~strong.flatten()).long() * (count + 1)).scatter_(0, places, labels[1:-1])
    steps = np.array([y * weak.shape[-2] + x for y, x in _AROUND], np.int64)
    around = numbers[constant(steps, places.device)[:, None] + places]
    while count:
        least = labels[around].amin(0)
        merged = labels.scatter_reduce(0, labels[1:-1], least, "amin")
        merged = merged[merged]
        if torch.equal(merged, labels):
            break
        labels = merged
    return _moved((labels == 0)[numbers].view(weak.shape), 1, 0, 0)


def Canny(
    image: Array,
    threshold1: Any,
    threshold2: Any,
    edges: None = None,
    apertureSize: Any = 3,
    L2gradient: Any = False,
) -> Array:
    *_, channels = dimensions(image, ("uint8",))
    require(integer(apertureSize) in (3, 5) and type(L2gradient) in (bool, int))
    levels = sorted((real(threshold1), real(threshold2)))
    if L2gradient:
        levels = [min(level, 32767) ** 2 if level > 0 else level for level in levels]
    low, high = map(math.floor, levels)
    require(low >= 0)
    dx, dy = (
        Sobel(
            image, cv2.CV_16S, *order, None, apertureSize, 1, 0, cv2.BORDER_REPLICATE
        ).tensor.int()
        for order in ((1, 0), (0, 1))
    )
    if channels == 1:
        dx, dy = dx.unsqueeze(CHANNELS), dy.unsqueeze(CHANNELS)
    strength = dx * dx + dy * dy if L2gradient else dx.abs() + dy.abs()
    if channels > 1:
        strongest = strength.argmax(CHANNELS, keepdim=True)
        dx, dy, strength = (each.gather(CHANNELS, strongest) for each in (dx, dy, strength))
    ridges = _ridges(dx, dy, strength) & (strength > low)
    strong = ridges & (strength > high)
    return Array(_linked(strong, ridges & ~strong).squeeze(CHANNELS).byte() * 255, _BYTES)


def _gaussian_mean(src: Array, size: int) -> torch.Tensor:
    require(min(src.shape[:2]) > 1, _reasons.SHAPE)
    weights = cv2.getGaussianKernel(size, 0, cv2.CV_32F).ravel().astype(np.float64)
    wide = surround(pixels(src), (size, size), (size // 2,) * 2, cv2.BORDER_REPLICATE).float()
    function = partial(separable, weights, weights, 0.0)
    if is_exact(_BYTES, np.outer(weights, weights), 0.0):
        return to_bytes(function(wide, False))
    return rounded_alike(function, wide, _BYTES)


def adaptiveThreshold(
    src: Array,
    maxValue: Any,
    adaptiveMethod: Any,
    thresholdType: Any,
    blockSize: Any,
    C: Any,
    dst: None = None,
) -> Array:
    require(dimensions(src, ("uint8",))[2] == 1, _reasons.SHAPE)
    size, top, offset = integer(blockSize), saturate(real(maxValue), _BYTES), real(C)
    require(1 < size < 256 and size % 2)
    require(integer(thresholdType) in (cv2.THRESH_BINARY, cv2.THRESH_BINARY_INV))
    if integer(adaptiveMethod) == cv2.ADAPTIVE_THRESH_MEAN_C:
        mean = blur(src, (size, size), borderType=cv2.BORDER_REPLICATE).tensor.unsqueeze(CHANNELS)
    else:
        require(adaptiveMethod == cv2.ADAPTIVE_THRESH_GAUSSIAN_C)
        mean = _gaussian_mean(src, size)
    excess = pixels(src).int() - mean
    if thresholdType == cv2.THRESH_BINARY:
        chosen = excess > -math.ceil(offset)
    else:
        chosen = excess <= -math.floor(offset)
    return image(chosen.byte() * int(top), _BYTES)


def bilateralFilter(
    src: Array,
    d: Any,
    sigmaColor: Any,
    sigmaSpace: Any,
    dst: None = None,
    borderType: Any = cv2.BORDER_DEFAULT,
) -> Array:
    """kornia's window is a square and OpenCV's a disc, which changes pixels by many levels."""
    *_, channels = dimensions(src, ("uint8", "float32"))
    require(channels in (1, 3), _reasons.SHAPE)
    colour, space, border = real(sigmaColor), real(sigmaSpace), border_type(borderType)
    require(min(colour, space) > 1e-3)
    radius = max(integer(d) // 2 if integer(d) > 0 else round(space * 1.5), 1)
    require(radius <= _MAX_RADIUS)
    tensor = pixels(src)
    require_finite(tensor)
    if src.dtype.kind == "f":
        # OpenCV's table of weights has 4,096 steps across the image's own range.
        require(border != cv2.BORDER_CONSTANT)
        require((tensor.amax() - tensor.amin() < colour * 100).item(), _reasons.VALUES)
    margins = (radius, radius)
    wide = extend(tensor, margins, margins, border).float()
    centre = tensor.float()
    total, shares = torch.zeros_like(centre), torch.zeros_like(centre[..., :1])
    for y in range(-radius, radius + 1):
        reach = math.isqrt(radius * radius - y * y)
        for x in range(-reach, reach + 1):
            other = _moved(wide, radius, y, x)
            distance = (other - centre).abs_().sum(CHANNELS, keepdim=True).square_()
            exponent = distance.mul_(-0.5 / colour**2).sub_((x * x + y * y) / (2 * space**2))
            weight = exponent.clamp_(min=-60).exp_()
            total.addcmul_(other, weight)
            shares.add_(weight)
    return image(cast(total / shares, src.dtype), src.dtype)
