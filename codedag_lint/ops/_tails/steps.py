"""The steps that a tail can hold, and the arguments with which each is known to be such a step."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Callable
from enum import Enum, auto
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
import torch

#: No image has more channels, and no probe has so few rows or columns.
MAX_CHANNELS = 4


class Kind(Enum):
    #: Each result depends on one value and on its channel, and is rounded the same anywhere.
    VALUES = auto()
    #: Values move, and none changes.
    LAYOUT = auto()
    #: torchvision's conversions: values may change, and the channels of an array come first.
    CHANNELS_FIRST = auto()


def _table(kind: Kind, **names: str) -> dict[str, Kind]:
    return {f"{owner}.{name}": kind for owner, listed in names.items() for name in listed.split()}


#: By library and name. Powers and logarithms are absent: vector code rounds them differently.
KINDS = {
    **_table(
        Kind.VALUES,
        method="astype clip copy round float double half long int byte bool to type contiguous "
        "clone numpy add sub mul div clamp add_ sub_ mul_ div_ clamp_ clamp_min clamp_max "
        "detach cpu",
        numpy="array asarray ascontiguousarray copy float16 float32 float64 clip add subtract "
        "multiply divide true_divide minimum maximum rint round",
        torch="from_numpy as_tensor tensor FloatTensor Tensor clamp clip add sub mul div",
        cv2="LUT",
        torchvision="normalize convert_image_dtype to_dtype Normalize ConvertImageDtype ToDtype "
        "ToPureTensor",
    ),
    **_table(
        Kind.LAYOUT,
        method="transpose swapaxes permute movedim moveaxis flip unsqueeze repeat __getitem__",
        numpy="transpose swapaxes moveaxis rollaxis flip fliplr flipud rot90 expand_dims repeat",
        torch="flip permute rot90 transpose movedim moveaxis unsqueeze",
        cv2="flip rotate cvtColor",
        torchvision="hflip vflip horizontal_flip vertical_flip",
    ),
    **_table(
        Kind.CHANNELS_FIRST,
        torchvision="to_tensor pil_to_tensor to_image ToTensor PILToTensor ToImage",
    ),
}
#: These can only begin a tail, on a device, and where the call allows an approximate result.
WARPS = ("cv2.warpAffine", "cv2.warpPerspective")
_BGR2RGB, _GRAY2BGR = 4, 8
_BY_VALUE = (bool, int, str, type(None), type(...), torch.dtype, torch.memory_format)
_PLAIN = (*_BY_VALUE, float, type, np.dtype, np.number)
#: `alpha` is fused into the addition by vector code only.
_UNSUPPORTED_KEYWORDS = frozenset({"out", "dst", "where", "alpha", "rounding_mode", "device"})


class Step(NamedTuple):
    """`function(image, *args, **kwargs)`."""

    name: str
    kind: Kind
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}  # noqa: RUF012

    def run(self, image: Any) -> Any:
        return self.function(image, *self.args, **self.kwargs)

    def identity(self) -> tuple[Any, ...] | None:
        """The same for steps that do the same. None if a parameter is large or of unknown type."""
        function = self.function
        try:
            settings = _settings(function) if self._is_transform else None
            given = _identity(
                (self.args, self.kwargs, settings) if self.kwargs or settings else self.args
            )
        except TypeError:
            return None
        return (type(function) if self._is_transform else function), given

    @property
    def _is_transform(self) -> bool:
        return self.name.startswith("torchvision.") and type(self.function) is not FunctionType

    @property
    def is_supported(self) -> bool:
        given = (*self.args, *self.kwargs.values())
        if self.kwargs.keys() & _UNSUPPORTED_KEYWORDS:
            return False
        if self.name == "cv2.LUT":
            return len(given) == 1 and type(given[0]) is np.ndarray
        if self.name == "cv2.cvtColor":
            return len(given) == 1 and type(given[0]) is int and given[0] in (_BGR2RGB, _GRAY2BGR)
        if self.name == "torchvision.Normalize":
            given = tuple(_settings(self.function).values())
        return all(map(_is_small_index if self.kind is Kind.LAYOUT else _is_per_channel, given))

    @property
    def may_write(self) -> bool:
        """Whether it may change its input."""
        name = self.name.rpartition(".")[2]
        flagged = name == "normalize" and len(self.args) > 2
        asked = self.kwargs.get("inplace") or getattr(self.function, "inplace", False)
        return bool(flagged or asked or (name.endswith("_") and not name.endswith("__")))

    def frozen(self) -> Step:
        """With its parameters as they are now, whatever becomes of them before the batch."""
        function = self.function
        if self._is_transform:
            function = object.__new__(type(function))
            vars(function).update(_frozen(vars(self.function)))
        return Step(self.name, self.kind, function, _frozen(self.args), _frozen(self.kwargs))


def _settings(transform: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(transform).items() if name[0] != "_"}


def _identity(value: Any) -> tuple[Any, ...]:
    kind = type(value)
    if kind is tuple or kind is list:
        return kind, *map(_identity, value)
    if kind is float:
        return kind, value.hex()  # 0.0 equals -0.0.
    if kind in _BY_VALUE or issubclass(kind, type | np.dtype):
        return kind, value
    if kind is slice:
        return kind, _identity((value.start, value.stop, value.step))
    if kind is dict:
        return kind, tuple(value), *map(_identity, value.values())
    is_tensor = kind is torch.Tensor and value.is_cpu and not value.requires_grad
    array = value.numpy() if is_tensor else value
    is_array = type(array) is np.ndarray or issubclass(kind, np.number)
    if not is_array or array.size > 256 * MAX_CHANNELS:
        raise TypeError
    return kind, array.dtype, array.shape, array.strides, array.tobytes()


def _is_per_channel(value: Any) -> bool:
    """Whether it is too short to vary along the rows or the columns of an image."""
    kind = type(value)
    if kind is list or kind is tuple:
        return len(value) <= MAX_CHANNELS and all(map(_is_per_channel, value))
    if kind is np.ndarray:
        return value.dtype.kind in "biuf" and max(value.shape, default=1) <= MAX_CHANNELS
    if kind is torch.Tensor:
        is_plain = value.is_cpu and not value.requires_grad
        return bool(is_plain and max(value.shape, default=1) <= MAX_CHANNELS)
    # A string that is not a NumPy type or order may name a device.
    is_device = kind is str and value.startswith(("cuda", "mps", "xpu", "meta"))
    return issubclass(kind, _PLAIN) and not is_device


def _is_small_index(value: Any) -> bool:
    """A larger bound might cut an image and leave its probe whole."""
    kind = type(value)
    if kind is list or kind is tuple:
        return len(value) <= MAX_CHANNELS + 1 and all(map(_is_small_index, value))
    if kind is slice:
        return _is_small_index((value.start, value.stop, value.step))
    if kind is int or issubclass(kind, np.integer):
        return bool(abs(value) <= MAX_CHANNELS)
    return value is None or value is ...


def _frozen(value: Any) -> Any:
    kind = type(value)
    if kind is list or kind is tuple:
        return kind(map(_frozen, value))
    if kind is torch.Tensor:
        return value.clone()
    if kind is dict or kind is OrderedDict:
        return kind((key, _frozen(each)) for key, each in value.items())
    return copy.copy(value) if kind is np.ndarray else value
