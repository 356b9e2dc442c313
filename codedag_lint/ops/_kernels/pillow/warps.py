"""`Image.rotate`, and Pillow's ways of sampling under an affine map."""

import math
from typing import Any

import numpy as np
import torch
from PIL.Image import Resampling, Transpose

from ... import _reasons
from ..._array import Array, constant, torch_dtype
from ..._reasons import require
from .alpha import PREMULTIPLIED, premultiplied, straight
from .arguments import colour, number, numbers, output_size, resampling
from .geometry import transpose
from .pictures import COLUMNS, LEVEL_MODES, ROWS, derived, picture, pixels, size_of, to_bytes
from .weights import nearest

Size = tuple[int, int]
#: The source's x and y, each as the factors of the result's x and y and an offset.
Matrix = list[tuple[float, float, float]]

_TURNS = {90.0: Transpose.ROTATE_90, 180.0: Transpose.ROTATE_180, 270.0: Transpose.ROTATE_270}


def rotate(
    image: Array,
    /,
    angle: Any,
    resample: Any = Resampling.NEAREST,
    expand: Any = False,
    center: Any = None,
    translate: Any = None,
    fillcolor: Any = None,
) -> Array:
    mode, (width, height) = picture(image).mode, size_of(image)
    angle, name = number(angle) % 360, resampling(resample)
    require(name in ("NEAREST", "BILINEAR", "BICUBIC") and type(expand) in (bool, int))
    if center is None and translate is None:
        if angle == 0:
            return derived(image, pixels(image))
        if angle in _TURNS and (angle == 180 or expand or width == height):
            return transpose(image, _TURNS[angle])
    center = (width / 2, height / 2) if center is None else numbers(center, 2)
    shift = (0, 0) if translate is None else numbers(translate, 2)
    matrix, size = _rotation(angle, (width, height), center, shift, bool(expand))

    blends = name != "NEAREST" and mode != "P"
    if blends:
        picture(image, LEVEL_MODES)
        torch_dtype(np.dtype(float), image.device)
    working = PREMULTIPLIED.get(mode, mode) if blends else mode
    fill = None
    if fillcolor is not None:
        fill = constant(colour(working, fillcolor, image.dtype), image.device)
    if not blends:
        return derived(image, _nearest(pixels(image), size, matrix, fill))
    tensor = pixels(image) if working == mode else premultiplied(pixels(image))
    tensor = _interpolated(tensor, size, matrix, name == "BICUBIC", fill)
    return derived(image, tensor if working == mode else straight(tensor))


def _mapped(matrix: Matrix, x: Any, y: Any) -> list[Any]:
    return [across * x + down * y + offset for across, down, offset in matrix]


def _rotation(
    angle: float, size: Size, centre: tuple[float, ...], shift: tuple[float, ...], expand: bool
) -> tuple[Matrix, Size]:
    """The map and the result's size. The order of the arithmetic decides pixels on a boundary."""
    cos, sin = (round(function(-math.radians(angle)), 15) for function in (math.cos, math.sin))

    def placed(x: float, y: float) -> Matrix:
        return [(cos, sin, x), (-sin, cos, y)]

    x, y = _mapped(placed(0, 0), -centre[0] - shift[0], -centre[1] - shift[1])
    matrix = placed(x + centre[0], y + centre[1])
    if not expand:
        return matrix, size
    sides = zip(*_corners(matrix, size), strict=True)
    width, height = output_size([math.ceil(max(each)) - math.floor(min(each)) for each in sides])
    return placed(*_mapped(matrix, (size[0] - width) / 2, (size[1] - height) / 2)), (width, height)


def _corners(matrix: Matrix, size: Size) -> list[list[float]]:
    return [_mapped(matrix, x, y) for x in (0, size[0]) for y in (0, size[1])]


def _grid(size: Size, dtype: torch.dtype, device: torch.device) -> tuple[Any, Any]:
    x, y = (torch.arange(side, dtype=dtype, device=device) for side in size)
    return x, y[:, None]


def _at(tensor: torch.Tensor, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The pixels at these positions, or at the nearest edge."""
    height, width = tensor.shape[ROWS:-1]
    index = y.clamp(0, height - 1) * width + x.clamp(0, width - 1)
    found = tensor.flatten(ROWS, COLUMNS).index_select(COLUMNS, index.flatten())
    return torch.unflatten(found, COLUMNS, index.shape)


def _filled(
    values: torch.Tensor,
    source: torch.Tensor,
    x: torch.Tensor,
    y: torch.Tensor,
    fill: torch.Tensor | None,
) -> torch.Tensor:
    inside = (x >= 0) & (x < source.shape[COLUMNS]) & ((y >= 0) & (y < source.shape[ROWS]))
    return torch.where(inside[..., None], values, values.new_zeros(1) if fill is None else fill)


def stepped(
    tensor: torch.Tensor,
    size: Size,
    start: tuple[float, float],
    step: tuple[float, float],
    fill: torch.Tensor | None,
) -> torch.Tensor:
    """The nearest pixels under a map that only scales and shifts."""
    x, y = (nearest(start[axis], step[axis], size[axis], tensor.device) for axis in (0, 1))
    return _filled(_at(tensor, x, y[:, None]), tensor, x, y[:, None], fill)


def _nearest(
    tensor: torch.Tensor, size: Size, matrix: Matrix, fill: torch.Tensor | None
) -> torch.Tensor:
    (a, b, c), (d, e, f) = matrix
    if b == d == 0:
        return stepped(tensor, size, (c, f), (a, e), fill)
    # Pillow steps through coordinates with 16 fractional bits, as long as they fit in 32.
    require(np.abs(_corners(matrix, size)).max() < 32767, _reasons.SHAPE)
    centred = [(a, b, c + a * 0.5 + b * 0.5), (d, e, f + d * 0.5 + e * 0.5)]
    fixed: Any = [[math.floor(value * 65536 + 0.5) for value in row] for row in centred]
    x, y = (each >> 16 for each in _mapped(fixed, *_grid(size, torch.int64, tensor.device)))
    return _filled(_at(tensor, x, y), tensor, x, y, fill)


def _between(values: list[torch.Tensor], share: torch.Tensor) -> torch.Tensor:
    """The line through two values, or Pillow's cubic through four."""
    if len(values) == 2:
        return values[0] + (values[1] - values[0]) * share
    a, b, c, d = values
    return b + share * (c - a + share * (2 * (a - b) + c - d + share * (b - a - c + d)))


def _interpolated(
    tensor: torch.Tensor, size: Size, matrix: Matrix, cubic: bool, fill: torch.Tensor | None
) -> torch.Tensor:
    columns, rows = _grid(size, torch.float64, tensor.device)
    x, y = _mapped(matrix, columns + 0.5, rows + 0.5)
    left, top = ((each - 0.5).floor().long() for each in (x, y))
    across, down = (x - 0.5 - left)[..., None], (y - 0.5 - top)[..., None]
    offsets, tensor = range(-1, 3) if cubic else range(2), tensor.contiguous()
    lines = [
        _between([_at(tensor, left + column, top + row).double() for column in offsets], across)
        for row in offsets
    ]
    return _filled(to_bytes(_between(lines, down)), tensor, x, y, fill)
