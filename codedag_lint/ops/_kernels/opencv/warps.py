"""OpenCV's warps. The coordinates and borders are OpenCV's, and kornia interpolates."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ... import _reasons
from ..._array import Array, is_plain_array, torch_dtype, upload
from ..._reasons import require
from ..values import require_finite, require_significant
from .borders import border_type, extend
from .images import (
    COLUMNS,
    ROWS,
    colour_of,
    dimensions,
    image,
    integer,
    kornia,
    pair,
    pixels,
    require_default_hint,
)
from .rounding import cast, doubles
from .tables import ask

Coordinates = list[torch.Tensor]

_DTYPES = ("uint8", "float32")
_REPEATING = (cv2.BORDER_REFLECT, cv2.BORDER_REFLECT_101, cv2.BORDER_WRAP)
#: Beyond this, OpenCV's float32 coordinates are too coarse for the stated tolerance.
_FURTHEST = 1 << 14
#: OpenCV's older code moves in steps of this fraction of a pixel.
_STEPS = 32
#: A coordinate this near to half way may round either way, and this share of them may.
_DOUBT, _DOUBTFUL_SHARE = 2e-3, 0.02


class _Sampler:
    """Reads an image between and beyond its pixels."""

    def __init__(self, src: Array, interpolation: int, border: Any, value: Any) -> None:
        self.height, self.width, self.channels = dimensions(src, _DTYPES)
        require(self.channels <= 4 and max(src.shape) < _FURTHEST // 2, _reasons.SHAPE)
        require(interpolation in (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC))
        self.src, self.interpolation = src, interpolation
        self.border = border_type(border, wrap=True)
        require(self.border == border)
        self.colour = colour_of(0 if value is None else value, src.dtype, self.channels)

    def is_stepped(self, name: str) -> bool:
        kind = (self.src.dtype.name, self.channels, self.interpolation, self.border)
        return _is_stepped(name, *kind, cv2.useOptimized())

    def _folded(self, position: torch.Tensor, length: int) -> torch.Tensor:
        """A position near the image that reads the same values."""
        if self.border == cv2.BORDER_CONSTANT:
            return position.clamp(-2, length + 1)
        if self.border == cv2.BORDER_REPLICATE or length == 1:
            return position.clamp(-1, length)
        if self.border == cv2.BORDER_WRAP:
            return position.remainder(length)
        edge = 0.5 if self.border == cv2.BORDER_REFLECT else 0
        span = length - 1 + 2 * edge
        return span - edge - ((position + edge).remainder(2 * span) - span).abs()

    def read(self, x: torch.Tensor, y: torch.Tensor) -> Array:
        src, is_nearest = self.src, self.interpolation == cv2.INTER_NEAREST
        remap = None if is_nearest else kornia().geometry.transform.remap
        if self.interpolation == cv2.INTER_CUBIC and self.border in _REPEATING:
            # OpenCV 5 reads other pixels beyond the first repeat of the image.
            for position, length in ((x, self.width), (y, self.height)):
                is_near = (position > 3 - length) & (position < 2 * length - 4)
                require(is_near.all().item(), _reasons.VALUES)
        wide = extend(pixels(src), (2, 2), (2, 2), self.border, self.colour)
        x, y = (
            self._folded(position.round() if is_nearest else position, length).float() + 2
            for position, length in ((x, self.width), (y, self.height))
        )
        if remap is None:
            index = (y.long() * wide.shape[COLUMNS] + x.long()).flatten()
            found = wide.flatten(ROWS, COLUMNS).index_select(COLUMNS, index)
            return image(found.view(*found.shape[:COLUMNS], *x.shape, -1), src.dtype)
        require_finite(wide)
        # The items of a batch share their coordinates, so they pass as channels of one image.
        planes = wide.movedim(-1, ROWS).float()
        mode = "bilinear" if self.interpolation == cv2.INTER_LINEAR else "bicubic"
        found = remap(planes.flatten(0, ROWS)[None], x[None], y[None], mode, "border", True)
        result = cast(found.view(*planes.shape[:-2], *x.shape).movedim(ROWS, -1), src.dtype)
        require_significant(result, wide * 8)
        return image(result, src.dtype)


@lru_cache(maxsize=256)
def _is_stepped(
    name: str, dtype: str, channels: int, interpolation: int, border: int, _optimised: bool
) -> bool:
    """Whether the installed OpenCV ignores a shift of less than half a step."""
    stripes = (np.indices((16, 16, channels))[1] % 4 * 80).astype(dtype)
    shift = np.array([[1, 0, 0.015], [0, 1, 0], [0, 0, 1]])
    options = {"borderMode": border}
    if name == "remap":
        y, x = np.indices((16, 16), np.float32)
        moved = ask(cv2.remap, stripes, x + np.float32(0.015), y, interpolation, **options)
    else:
        matrix = shift[:2] if name == "warpAffine" else shift
        moved = ask(getattr(cv2, name), stripes, matrix, (16, 16), flags=interpolation, **options)
    return bool(abs(moved.reshape(stripes.shape) - stripes.astype(float))[4:12, 4:12].max() < 0.1)


def _backwards(matrix: Any, rows: int, flags: int) -> NDArray[np.float64]:
    """The 3 x 3 matrix that takes a pixel of the result to its place in the source."""
    require(is_plain_array(matrix), _reasons.NOT_AN_ARRAY)
    require(matrix.dtype in ("float32", "float64") and matrix.shape == (rows, 3))
    require((abs(matrix) < 1e30).all(), _reasons.VALUES)
    matrix = matrix.astype(np.float64)
    if not flags & cv2.WARP_INVERSE_MAP:
        matrix = cv2.invertAffineTransform(matrix) if rows == 2 else cv2.invert(matrix)[1]
    return np.vstack([matrix, [0, 0, 1]])[:3]


def _require_tame(matrix: NDArray[np.float64], width: int, height: int) -> None:
    """Decline a horizon within the result, a flat map, and coordinates that lose precision."""
    require((abs(matrix) < 1e30).all(), _reasons.VALUES)
    corners = np.array([[0, width - 1] * 2, [0, 0, height - 1, height - 1], [1] * 4])
    depths, terms = matrix[2] @ corners, abs(matrix) @ corners
    require((depths > 0).all() or (depths < 0).all(), _reasons.VALUES)
    require((terms[:2] * terms[2] < _FURTHEST * depths**2).all(), _reasons.VALUES)
    require(abs(np.linalg.det(matrix)) > 1e-6 * abs(depths[0]) ** 3, _reasons.VALUES)


def _affine_steps(matrix: NDArray[np.float64], x: torch.Tensor, y: torch.Tensor) -> Coordinates:
    """Each axis's share is rounded to 10 bits before their sum is rounded to a step."""
    sums = [
        (x * a * 1024).round() + ((y * b + c) * 1024).round() for a, b, c in matrix[:2].tolist()
    ]
    return [((total + 16) * (_STEPS / 1024)).floor() * (1 / _STEPS) for total in sums]


def _projected(matrix: NDArray[np.float64], x: torch.Tensor, y: torch.Tensor) -> Coordinates:
    # Ties between two steps fall as they do in OpenCV, which works in blocks of 1,024 pixels.
    within = x.remainder(1024 // min(len(y), 16))
    *planes, depths = ((x - within) * a + y * b + c + within * a for a, b, c in matrix.tolist())
    return [plane * depths.reciprocal() for plane in planes]


def _stepped(coordinates: Coordinates) -> Coordinates:
    return [(each * _STEPS).round() * (1 / _STEPS) for each in coordinates]


def _warp(name: str, src: Array, M: Any, dsize: Any, flags: Any, border: Any, value: Any) -> Array:
    sampler = _Sampler(src, integer(flags) & ~cv2.WARP_INVERSE_MAP, border, value)
    width, height = (0, 0) if dsize is None else pair(dsize)
    if (width, height) == (0, 0):
        width, height = sampler.width, sampler.height
    require(0 < width < _FURTHEST and 0 < height < _FURTHEST)
    matrix = _backwards(M, 2 if name == "warpAffine" else 3, flags)
    _require_tame(matrix, width, height)
    precise = torch_dtype(matrix.dtype, src.device)
    x, y = (torch.arange(length, dtype=precise, device=src.device) for length in (width, height))
    y = y[:, None]
    if sampler.interpolation == cv2.INTER_NEAREST:
        coordinates = _projected(matrix, x, y)
        across, down = ((each - each.round()).abs() > 0.5 - _DOUBT for each in coordinates)
        require((across | down).sum().item() <= _DOUBTFUL_SHARE * width * height, _reasons.VALUES)
    elif not sampler.is_stepped(name):
        coordinates = _projected(matrix, x, y)
    elif name == "warpAffine":
        coordinates = _affine_steps(matrix, x, y)
    else:
        coordinates = _stepped(_projected(matrix, x, y))
    return sampler.read(*coordinates)


def _warper(name: str) -> Callable[..., Array]:
    def kernel(
        src: Array,
        M: Any,
        dsize: Any,
        dst: None = None,
        flags: Any = cv2.INTER_LINEAR,
        borderMode: Any = cv2.BORDER_CONSTANT,
        borderValue: Any = 0,
        hint: Any = ...,
    ) -> Array:
        _require_hint(hint)
        return _warp(name, src, M, dsize, flags, borderMode, borderValue)

    return kernel


warpAffine, warpPerspective = _warper("warpAffine"), _warper("warpPerspective")


def _require_hint(hint: Any) -> None:
    require_default_hint(hint)
    require(hint is ... or not cv2.__version__.startswith("4."))


def remap(
    src: Array,
    map1: Any,
    map2: Any,
    interpolation: Any,
    dst: None = None,
    borderMode: Any = cv2.BORDER_CONSTANT,
    borderValue: Any = 0,
    hint: Any = ...,
) -> Array:
    _require_hint(hint)
    maps = [map1] if map2 is None else [map1, map2]
    require(all(map(is_plain_array, maps)), _reasons.NOT_AN_ARRAY)
    sampler = _Sampler(src, integer(interpolation), borderMode, borderValue)
    shapes = {dimensions(Array.on_host(each), ("float32",)) for each in maps}
    require(len(shapes) == 1 and map1.size and max(map1.shape) < _FURTHEST, _reasons.SHAPE)
    require(shapes.pop()[2] * len(maps) == 2, _reasons.SHAPE)
    both = np.dstack(maps)
    require(abs(both).max() < _FURTHEST, _reasons.VALUES)
    coordinates = list(doubles(upload(both, src.device)).unbind(-1))
    if interpolation != cv2.INTER_NEAREST and sampler.is_stepped("remap"):
        coordinates = _stepped(coordinates)
    return sampler.read(*coordinates)
