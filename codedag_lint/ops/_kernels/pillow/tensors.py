"""torchvision's conversions to tensors, and the steps that follow them in a pipeline."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision import tv_tensors  # type: ignore[import-untyped]

from ... import _reasons
from ..._array import Array, constant, dense_strides
from ..._forms import TENSOR, Form
from ..._reasons import require
from .arguments import numbers
from .pictures import pixels

_FLOAT = np.dtype(np.float32)


class _Image:
    kind = "tensor"

    def wrap(self, values: NDArray[Any]) -> Any:
        return tv_tensors.Image(torch.from_numpy(values))


#: A `tv_tensors.Image` on the CPU.
TV_IMAGE: Form = _Image()


def _channels_first(image: Array) -> torch.Tensor:
    require(image.dtype == np.uint8 and len(image.shape) in (2, 3), _reasons.DTYPE)
    if image.kind == "array":  # torch refuses some layouts, and warns of read-only memory.
        require(image.host is not None and image.host.flags.carray)
    return pixels(image).permute(2, 0, 1)


def to_tensor(image: Array) -> Array:
    require(torch.get_default_dtype() == torch.float32, _reasons.DTYPE)
    levels = _channels_first(image).float()
    return Array(levels / constant(np.full(1, 255, _FLOAT), image.device), _FLOAT, form=TENSOR)


def pil_to_tensor(image: Array) -> Array:
    """The channels stay innermost in memory."""
    tensor = _channels_first(image)
    bands, _, width = tensor.shape
    return Array(tensor, image.dtype, (1, width * bands, bands), TENSOR)


def to_image(image: Array) -> Array:
    if image.kind == "pillow":
        plain = pil_to_tensor(image)
        return Array(plain.tensor, plain.dtype, plain.strides, TV_IMAGE)
    # An array whose order need not change would share its memory with the result.
    require(len(image.shape) == 3 and min(image.shape) > 1, _reasons.HOST_ALIAS)
    return Array(_channels_first(image), image.dtype, form=TV_IMAGE)


def _strides(image: Array, dtype: np.dtype[Any]) -> tuple[int, ...]:
    """Those of an elementwise result, which torch lays out as a dense input is."""
    order = sorted(range(3), key=lambda axis: -image.strides[axis])
    dense = dict(zip(order, dense_strides([image.shape[axis] for axis in order], 1), strict=True))
    long = [axis for axis in order if image.shape[axis] > 1]
    require(all(image.strides[axis] == dense[axis] * image.dtype.itemsize for axis in long))
    return tuple(dense[axis] * dtype.itemsize for axis in range(3))


def to_dtype(image: Array, dtype: Any, scale: Any) -> Array:
    require(dtype is torch.float32 and image.dtype in (np.uint8, _FLOAT), _reasons.DTYPE)
    require(image.dtype != _FLOAT, _reasons.HOST_ALIAS)
    strides, values = _strides(image, _FLOAT), image.tensor.float()
    return Array(
        values * float(np.float32(1 / 255)) if scale else values, _FLOAT, strides, image.form
    )


def normalize(image: Array, mean: Any, std: Any) -> Array:
    require(image.dtype == _FLOAT, _reasons.DTYPE)
    strides, columns = _strides(image, _FLOAT), []
    for given in (mean, std):
        require(type(given) in (list, tuple) and len(given) in (1, image.shape[0]))
        columns.append(np.array(numbers(given, len(given)), _FLOAT).reshape(-1, 1, 1))
    require(columns[1].all())
    # Devices differ in the NaN that they give.
    require(image.host is None or np.isfinite(image.host).all(), _reasons.VALUES)
    centre, spread = (constant(column, image.device) for column in columns)
    return Array((image.tensor - centre) / spread, _FLOAT, strides, image.form)


def normalize_plain(image: Array, mean: Any, std: Any) -> Array:
    """For v1, where the type of the result of a `tv_tensors.Image` depends on a global setting."""
    require(image.form is TENSOR, _reasons.NOT_AN_ARRAY)
    return normalize(image, mean, std)


def _reversed(image: Array, axis: int) -> Array:
    require(image.dtype in (np.uint8, _FLOAT), _reasons.DTYPE)
    strides = _strides(image, image.dtype)
    return Array(image.tensor.flip(axis), image.dtype, strides, image.form)


def mirror(image: Array) -> Array:
    return _reversed(image, -1)


def flip(image: Array) -> Array:
    return _reversed(image, -2)
