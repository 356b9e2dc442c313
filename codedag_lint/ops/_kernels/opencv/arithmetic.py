"""OpenCV's saturating arithmetic and bitwise operations."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch

from ... import _reasons
from ..._array import Array, constant, is_plain_array
from ..._reasons import require
from ..values import require_finite, require_significant
from .images import CHANNELS, COMMON_DTYPES, dimensions, image, pixels, real
from .rounding import cast, depth
from .tables import ask, map_byte_pairs, map_bytes

Binary = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_INTEGERS = ("uint8", "int8", "uint16", "int16", "int32")
_SCALABLE = ("uint8", "float32", "float64")


def _is_image(value: Any) -> bool:
    return type(value) is Array and len(value.shape) > 1


def _channels(src: Array, dtypes: tuple[str, ...]) -> int:
    height, width, channels = dimensions(src, dtypes)
    # OpenCV may read a short row or column as a scalar.
    require(min(height, width) > 1 or max(height, width) > max(channels, 4), _reasons.SHAPE)
    return channels


def _scalar(value: Any) -> Any:
    """A cv::Scalar, in the form in which it was given."""
    if type(value) is Array:
        require(not value.batch, _reasons.SHAPE)
        value = value.host
    if is_plain_array(value):
        require(value.ndim == 1 and value.size <= 4, _reasons.SHAPE)
        parts = value.tolist()
    else:
        parts = value if type(value) is tuple else [value]
    require(0 < len([real(part) for part in parts]) <= 4)
    require(not any(part == 0 and np.signbit(part) for part in parts), _reasons.VALUES)
    return value


def _leading(src1: Any, src2: Any, dtypes: tuple[str, ...]) -> Array:
    """The first operand that is an image. If both are, they must be alike."""
    images: list[Array] = [each for each in (src1, src2) if _is_image(each)]
    require(images, _reasons.NOT_AN_ARRAY)
    for each in images:
        _channels(each, dtypes)
    require(dimensions(images[0], dtypes) == dimensions(images[-1], dtypes), _reasons.SHAPE)
    require(images[0].dtype == images[-1].dtype, _reasons.DTYPE)
    return images[0]


def _with_scalar(name: str, src1: Any, src2: Any, stand_in: Any, **options: Any) -> Any:
    operands = [stand_in if _is_image(each) else _scalar(each) for each in (src1, src2)]
    return ask(getattr(cv2, name), *operands, **options)


def _operands(name: str, src1: Any, src2: Any, lead: Array) -> list[torch.Tensor]:
    """Both operands as tensors. A scalar takes the type of a float image."""
    if _is_image(src1) and _is_image(src2):
        return [pixels(src1), pixels(src2)]
    require(lead.dtype.kind == "f", _reasons.DTYPE)
    zeros = np.zeros((5, 5, dimensions(lead)[2]), lead.dtype)
    _with_scalar(name, src1, src2, zeros)
    # Whether a bare number serves every channel, or only the first, depends on the release.
    colour = _with_scalar("add", src1, src2, -zeros)[0, 0].reshape(-1)
    return [
        pixels(each) if _is_image(each) else constant(colour, lead.device) for each in (src1, src2)
    ]


def _masked(result: Array, lead: Array, mask: Any) -> Array:
    if mask is None:
        return result
    require(type(mask) is Array, _reasons.NOT_AN_ARRAY)
    require(dimensions(mask, ("uint8",)) == (*lead.shape[:2], 1), _reasons.SHAPE)
    chosen = pixels(mask) != 0
    if (*lead.shape, 1)[2] == 1:
        chosen = chosen.squeeze(CHANNELS)
    return Array(torch.where(chosen, result.tensor, result.tensor.new_zeros(())), result.dtype)


def _bytes_and_scalar(name: str, src1: Any, src2: Any, lead: Array, **options: Any) -> Array | None:
    if lead.dtype != np.uint8 or (_is_image(src1) and _is_image(src2)):
        return None
    return map_bytes(lead, lambda levels: _with_scalar(name, src1, src2, levels, **options))


def _additive(name: str, function: Binary, src1: Any, src2: Any, mask: Any, dtype: Any) -> Array:
    lead = _leading(src1, src2, COMMON_DTYPES)
    wanted = depth(dtype, lead.dtype)
    options = {} if dtype == -1 else {"dtype": dtype}
    result = _bytes_and_scalar(name, src1, src2, lead, **options)
    if result is None:
        floating = lead.dtype.kind == "f"
        require(wanted == lead.dtype or lead.dtype == np.uint8, _reasons.DTYPE)
        operands = _operands(name, src1, src2, lead)
        tensor = function(*(each if floating else each.int() for each in operands))
        require_finite(tensor)
        result = image(cast(tensor, wanted), wanted)
    return _masked(result, lead, mask)


def add(src1: Any, src2: Any, dst: None = None, mask: Any = None, dtype: Any = -1) -> Array:
    return _additive("add", torch.add, src1, src2, mask, dtype)


def subtract(src1: Any, src2: Any, dst: None = None, mask: Any = None, dtype: Any = -1) -> Array:
    return _additive("subtract", torch.sub, src1, src2, mask, dtype)


def absdiff(src1: Any, src2: Any, dst: None = None) -> Array:
    return _additive("absdiff", lambda first, second: (first - second).abs(), src1, src2, None, -1)


def _scaled(name: str, function: Binary, src1: Any, src2: Any, scale: Any, dtype: Any) -> Array:
    lead = _leading(src1, src2, _SCALABLE)
    wanted, factor = depth(dtype, lead.dtype), real(scale)
    if lead.dtype == np.uint8:
        result = _bytes_and_scalar(name, src1, src2, lead, scale=factor, dtype=dtype)
        return result or map_byte_pairs(name, src1, src2, scale=factor, dtype=dtype)
    require(wanted == lead.dtype, _reasons.DTYPE)
    tensor = function(*_operands(name, src1, src2, lead)) * factor
    require_finite(tensor)
    return image(tensor, wanted)


def multiply(src1: Any, src2: Any, dst: None = None, scale: Any = 1, dtype: Any = -1) -> Array:
    return _scaled("multiply", torch.mul, src1, src2, scale, dtype)


def divide(src1: Any, src2: Any, dst: None = None, scale: Any = 1, dtype: Any = -1) -> Array:
    # With a number first, OpenCV may choose its overload `divide(scale, src2)`.
    require(_is_image(src1), _reasons.NOT_AN_ARRAY)
    return _scaled("divide", torch.div, src1, src2, scale, dtype)


def addWeighted(
    src1: Any, alpha: Any, src2: Any, beta: Any, gamma: Any, dst: None = None, dtype: Any = -1
) -> Array:
    lead = _leading(src1, src2, _SCALABLE)
    wanted = depth(dtype, lead.dtype)
    weights = {"alpha": real(alpha), "beta": real(beta), "gamma": real(gamma), "dtype": dtype}
    if not (_is_image(src1) and _is_image(src2)):
        require(lead is src1 and lead.dtype == np.uint8, _reasons.NOT_AN_ARRAY)
        # `addWeighted(image, contrast, 0, 0, brightness)`. Any other weight has two roundings.
        require(not beta and wanted == lead.dtype)
        return _weighted_alone(lead, _scalar(src2), weights)
    if lead.dtype == np.uint8:
        # In OpenCV 4.14, the rounding of a float result depends on the value's place in the image.
        require(wanted.kind != "f", _reasons.DTYPE)
        return map_byte_pairs("addWeighted", src1, src2, **weights)
    require(wanted == lead.dtype, _reasons.DTYPE)
    first, second = pixels(src1) * real(alpha), pixels(src2) * real(beta)
    tensor = first + second + real(gamma)
    require_significant(tensor, first.abs() + second.abs())
    return image(tensor, wanted)


def _weighted_alone(src: Array, scalar: Any, weights: dict[str, Any]) -> Array:
    return map_bytes(src, lambda levels: ask(cv2.addWeighted, src1=levels, src2=scalar, **weights))


def _bitwise(name: str, function: Binary, src1: Any, src2: Any, mask: Any) -> Array:
    lead = _leading(src1, src2, _INTEGERS)
    result = _bytes_and_scalar(name, src1, src2, lead)
    result = result or image(function(*_operands(name, src1, src2, lead)), lead.dtype)
    return _masked(result, lead, mask)


def bitwise_and(src1: Any, src2: Any, dst: None = None, mask: Any = None) -> Array:
    return _bitwise("bitwise_and", torch.bitwise_and, src1, src2, mask)


def bitwise_or(src1: Any, src2: Any, dst: None = None, mask: Any = None) -> Array:
    return _bitwise("bitwise_or", torch.bitwise_or, src1, src2, mask)


def bitwise_xor(src1: Any, src2: Any, dst: None = None, mask: Any = None) -> Array:
    return _bitwise("bitwise_xor", torch.bitwise_xor, src1, src2, mask)


def bitwise_not(src: Any, dst: None = None, mask: Any = None) -> Array:
    lead = _leading(src, src, _INTEGERS)
    tensor = pixels(lead) ^ 0xFFFF if lead.dtype == np.uint16 else ~pixels(lead)
    return _masked(image(tensor, lead.dtype), lead, mask)


def inRange(src: Array, lowerb: Any, upperb: Any, dst: None = None) -> Array:
    channels = _channels(src, COMMON_DTYPES)
    bounds = [np.array(_scalar(bound), np.float64).reshape(-1) for bound in (lowerb, upperb)]
    require(all(bound.size == channels for bound in bounds), _reasons.SHAPE)
    ask(cv2.inRange, np.zeros((5, 5, channels), src.dtype), lowerb, upperb)
    tensor = pixels(src)
    require_finite(tensor)
    low, high = (
        constant(
            bound.astype(src.dtype) if src.dtype.kind == "f" else np.rint(bound).astype(np.int32),
            src.device,
        )
        for bound in bounds
    )
    inside = ((tensor >= low) & (tensor <= high)).all(CHANNELS, keepdim=True)
    return image(inside.byte() * 255, np.dtype(np.uint8))
