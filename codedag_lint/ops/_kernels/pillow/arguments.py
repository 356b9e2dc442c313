"""Reads Pillow's arguments, and declines those that it rejects or treats specially."""

from typing import Any

import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import Image

from ... import _reasons
from ..._reasons import Declined, require

#: The major version of the installed Pillow.
RELEASE = int(PIL.__version__.partition(".")[0])
#: Larger numbers may overflow in Pillow's C code.
_LIMIT = 1 << 24


def integer(value: Any) -> int:
    require(type(value) in (int, np.int32, np.int64) and -_LIMIT < value < _LIMIT)
    return int(value)


def number(value: Any) -> float:
    """A finite number that Python calculates with in double precision."""
    require(type(value) in (int, float, np.int32, np.int64, np.float64))
    require(-_LIMIT < value < _LIMIT)
    return float(value)


def integers(values: Any, count: int) -> tuple[int, ...]:
    require(type(values) in (tuple, list) and len(values) == count)
    return tuple(map(integer, values))


def numbers(values: Any, count: int) -> tuple[float, ...]:
    require(type(values) in (tuple, list) and len(values) == count)
    return tuple(map(number, values))


def output_size(size: Any) -> tuple[int, int]:
    """A width and a height, neither empty nor so large that Pillow would warn."""
    width, height = integers(size, 2)
    require(width > 0 and height > 0, _reasons.SHAPE)
    limit = Image.MAX_IMAGE_PIXELS
    require(limit is None or width * height <= limit, _reasons.SHAPE)
    return width, height


def resampling(value: Any) -> str:
    """The name of a resampling filter."""
    require(type(value) in (int, Image.Resampling) and value in list(Image.Resampling))
    return Image.Resampling(value).name


def colour(mode: str, value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The bands of one pixel of this colour, as the installed Pillow reads it."""
    require(mode != "P" or type(value) is int)  # Any other colour is added to the palette.
    try:
        return np.frombuffer(Image.new(mode, (1, 1), value).tobytes(), dtype)
    except Exception:
        raise Declined(_reasons.ARGUMENTS) from None
