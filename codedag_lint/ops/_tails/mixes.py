"""Steps from uint8 to uint8 that no table can hold, with parameters drawn for each sample.

They come before a tail's other steps. Only a device gains by them, and it runs each kind once for
all the samples that drew it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: The one that is not exact. It is within a grey level.
WARP = "warp"


class Mix(NamedTuple):
    #: The kernel's name, and any option that the samples of a group must share.
    kind: tuple[str, ...]
    parameters: tuple[float, ...]
    #: The library's own call, on an array.
    on_host: Callable[[NDArray[Any]], NDArray[Any]]


def run(kind: tuple[str, ...], planes: torch.Tensor, parameters: torch.Tensor) -> torch.Tensor:
    """The planes are samples, channels, rows and columns. Each sample has its parameters."""
    name, *options = kind
    if name == WARP:
        return _warped(planes, parameters, *options)
    if name == "transposed":
        return planes.transpose(2, 3)
    if name in ("rows_reversed", "columns_reversed"):
        return planes.flip(2 if name == "rows_reversed" else 3)
    return _recoloured(name, planes.permute(0, 2, 3, 1), parameters).permute(0, 3, 1, 2)


def _recoloured(name: str, pixels: torch.Tensor, parameters: torch.Tensor) -> torch.Tensor:
    from .._kernels.pillow.blending import _mean_grey
    from .._kernels.pillow.modes import from_hsv, luma, to_hsv
    from .._kernels.pillow.pictures import to_bytes

    if name == "grayscale":
        return luma(pixels).expand_as(pixels)
    factors = parameters.view(-1, 1, 1, 1)
    if name == "adjust_hue":
        hsv = to_hsv(pixels)
        return from_hsv(torch.cat([hsv[..., :1] + factors.to(torch.uint8), hsv[..., 1:]], -1))
    if name == "adjust_brightness":
        return to_bytes(pixels * factors)
    plain = (_mean_grey(pixels) if name == "adjust_contrast" else luma(pixels)).float()
    return to_bytes(plain + (pixels - plain) * factors)


def _warped(planes: torch.Tensor, matrices: torch.Tensor, padding: str) -> torch.Tensor:
    """Each matrix takes a pixel to its place in the source, which spans -1 to 1."""
    rows, columns = (
        torch.arange(n, dtype=torch.float32, device=planes.device) for n in planes.shape[2:]
    )
    terms = matrices.view(-1, 1, 1, 3, 3)
    # Not a matrix product, which CUDA may round to TF32.
    places = (
        terms[..., 0] * columns.view(-1, 1) + terms[..., 1] * rows.view(-1, 1, 1) + terms[..., 2]
    )
    grid = places[..., :2] / places[..., 2:]
    sampled = torch.nn.functional.grid_sample(planes.float(), grid, "bilinear", padding, True)
    return sampled.round().to(torch.uint8)
