"""torchvision's transforms as steps of a tail. The objects are only read, so they can be shared."""

from __future__ import annotations

from functools import partial
from types import FunctionType, SimpleNamespace
from typing import Any

import torch
from torchvision import transforms as v1  # type: ignore[import-untyped]
from torchvision import tv_tensors
from torchvision.transforms import v2  # type: ignore[import-untyped]

from .. import _forms
from .._originals import has_hooks, is_intact
from ..torchvision import _compose_v1, _compose_v2
from . import calls, jitter, permits, samples
from .deferred import Deferred, begin, take
from .steps import KINDS, Kind, Step

_FLIPS = {
    v1.RandomHorizontalFlip: v1.functional.hflip,
    v1.RandomVerticalFlip: v1.functional.vflip,
    v2.RandomHorizontalFlip: v2.functional.horizontal_flip,
    v2.RandomVerticalFlip: v2.functional.vertical_flip,
}
_OURS = (_compose_v1.Compose, _compose_v2.Compose)
#: These treat each of several inputs by itself, and draw nothing.
_SEPARATE = (v2.ToDtype, v2.Normalize, v2.ToPureTensor)
#: How a classifier's `weights.transforms()` ends, and all the names in its code, in their order.
_PRESET_STEPS = ("pil_to_tensor", "convert_image_dtype", "normalize")
_PRESET_NAMES = (
    "F", "resize", "resize_size", "interpolation", "antialias", "center_crop", "crop_size",
    "isinstance", "Tensor", "pil_to_tensor", "convert_image_dtype", "torch", "float", "normalize",
    "mean", "std",
)  # fmt: skip


def transform(function: Any, image: Any) -> Any:
    kind = type(function)
    if _is_pipeline(function):
        return _pipeline(function, image)
    if _is_preset(function):
        return _preset(function, samples.finished(image))
    if _is_lambda(function):
        return calls.call(function.lambd, image)
    if kind in _FLIPS and issubclass(type(image), torch.Tensor) and _is_step(function):
        image = begin(image)
    if not _is_step(function) or (kind in _FLIPS and type(image) is not Deferred):
        return _whole(function, image)
    if kind not in _FLIPS:
        name = f"torchvision.{kind.__name__}"
        # v2 takes a container of several images too, and treats each by its type.
        is_one = not samples.is_collated_by_parts(image)
        return take(Step(name, KINDS[name], function), image) if is_one else _whole(function, image)
    if not isinstance(image._levels, torch.Tensor):
        return _whole(function, image)
    flip = Step("torchvision.flip", Kind.LAYOUT, _FLIPS[kind])
    return take(flip, image) if torch.rand(1) < function.p else image


def transform_several(function: Any, inputs: tuple[Any, ...]) -> Any:
    """As v2 transforms an image with its mask or its boxes. Only the first input is deferred."""
    inputs = samples.finished(inputs)
    is_v2 = type(function) in (v2.Compose, _compose_v2.Compose) and _is_pipeline(function)
    members = _members(function) if is_v2 else []
    cut = len(members)
    while cut and type(members[cut - 1]) in _SEPARATE and _is_intact(members[cut - 1]):
        cut -= 1
    if cut == len(members):
        return function(*inputs)
    outputs = _head(function, members[:cut])(*inputs) if cut else inputs
    for member in members[cut:]:
        image, *others = outputs
        image = begin(image) if others and type(image) is tv_tensors.Image else image
        if type(image) is Deferred and type(image._levels) is tv_tensors.Image:
            # What becomes of the others depends on there being an image among the inputs.
            outputs = transform(member, image), *member(image._levels.clone(), *others)[1:]
        else:
            outputs = member(samples.finished(image), *others)
    return outputs


def _members(pipeline: Any) -> list[Any]:
    return list(pipeline if type(pipeline) is torch.nn.Sequential else pipeline.transforms)


def _head(pipeline: Any, members: list[Any]) -> Any:
    if type(pipeline) is torch.nn.Sequential:
        return v1.Compose(members)
    head = object.__new__(type(pipeline))
    vars(head).update(vars(pipeline), transforms=members)
    return head


def _whole(function: Any, image: Any) -> Any:
    return function(samples.finished(image))


def _is_intact(function: Any) -> bool:
    known = permits.fetch.intact
    if known is None:
        return is_intact(function)
    if id(function) not in known:
        known[id(function)] = function, is_intact(function)  # Held, so that its identity lasts.
    return known[id(function)][1]


def _is_pipeline(function: Any) -> bool:
    if type(function) in _OURS:
        return not has_hooks(function) and "forward" not in vars(function)
    kinds = v1.Compose, v2.Compose, torch.nn.Sequential
    return type(function) in kinds and _is_intact(function)


def _is_lambda(function: Any) -> bool:
    return type(function) is v1.Lambda and _is_intact(function)


def _is_preset(function: Any) -> bool:
    kind = type(function)
    if (kind.__module__, kind.__name__) != (
        "torchvision.transforms._presets",
        "ImageClassification",
    ):
        return False
    return _is_intact(function) and function.forward.__code__.co_names == _PRESET_NAMES


def _preset(preset: Any, image: Any) -> Any:
    """Runs its own `forward`, whose last functions may then defer."""
    forward = preset.forward.__func__
    library = forward.__globals__["F"]
    steps = {name: partial(calls.call, getattr(library, name)) for name in _PRESET_STEPS}
    functions = SimpleNamespace(resize=library.resize, center_crop=library.center_crop, **steps)
    return FunctionType(forward.__code__, forward.__globals__ | {"F": functions})(preset, image)


def _is_step(function: Any) -> bool:
    kind = type(function)
    is_known = kind in _FLIPS or f"torchvision.{kind.__name__}" in KINDS
    return is_known and kind.__module__.startswith("torchvision.") and _is_intact(function)


def _takes_deferred(function: Any) -> bool:
    if _is_pipeline(function):
        return all(map(_takes_deferred, _members(function)))
    if _is_step(function):
        return True
    entrance = calls.user_function(function.lambd if _is_lambda(function) else function)
    return entrance is not None and bool(permits.accepted(entrance[0]))


def _may_begin(function: Any) -> bool:
    is_library = type(function).__module__.startswith("torchvision.")
    return not is_library or _is_pipeline(function) or _is_lambda(function) or _is_preset(function)


def _pipeline(pipeline: Any, image: Any) -> Any:
    """Defers from the last transform that needs a real image, which may itself begin the tail."""
    members = _members(pipeline)
    cut = len(members)
    while cut and _takes_deferred(members[cut - 1]):
        cut -= 1
    if cut and _may_begin(members[cut - 1]):
        cut -= 1
    start, end = _jitter_span(members, cut) if permits.fetch.takes_mixes else (cut, cut)
    if start:
        image = _whole(_head(pipeline, members[:start]), image)
    if start < end and _forms.is_pillow(image) and image.mode == "RGB":
        image, start = _jittered(image, members[start:end], members[end]), end + 1
    for member in members[start:]:
        image = calls.call(member, samples.as_argument(image))
    return image


def _jitter_span(members: list[Any], cut: int) -> tuple[int, int]:
    """The jitter and the flips just before the transform that makes a tensor of the image."""
    end = next((i for i in range(cut, len(members)) if type(members[i]) not in _FLIPS), None)
    if (
        end is None
        or KINDS.get(f"torchvision.{type(members[end]).__name__}") is not Kind.CHANNELS_FIRST
    ):
        return cut, cut
    start = end
    while start and _is_step(members[end]) and jitter.is_jitter(members[start - 1]):
        start -= 1
    return (start, end) if start <= cut else (cut, cut)


def _jittered(image: Any, transforms: list[Any], conversion: Any) -> Any:
    draws = jitter.Draws(image)
    for each in transforms:
        draws.through(each)
    result = transform(conversion, image)
    if type(result) is not Deferred:
        return conversion(draws.applied(image))
    result._tape.mixes = draws.mixes()
    return result
