"""What each known transform draws, and the steps that it then takes.

A recipe draws what the transform's `forward` would, through the transform's own methods wherever
it has them. Each step pairs a kernel with the call of torchvision that it stands for.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torchvision import transforms as v1  # type: ignore[import-untyped]
from torchvision.transforms import functional, v2  # type: ignore[import-untyped]

from .._array import Array
from .._kernels.pillow import geometry, tensors
from .._kernels.pillow import transforms as kernels
from .._originals import is_intact

if TYPE_CHECKING:
    from ._pipeline import Journey


class Step(NamedTuple):
    on_host: Callable[[Any], Any]
    kernel: Callable[..., Array]
    #: What the kernel takes after the image.
    arguments: tuple[Any, ...] = ()
    in_place: bool = False


Recipe = Callable[[Any, "Journey"], None]


def _stand_in(journey: Journey) -> torch.Tensor:
    """Something of the image's size, which is all that a draw looks at."""
    return torch.empty(journey.shape, device="meta")


def _fixed(kernel: Callable[..., Array], *attributes: str) -> Recipe:
    """For a transform that draws nothing. The kernel is given these attributes of it."""

    def recipe(transform: Any, journey: Journey) -> None:
        arguments = tuple(getattr(transform, name) for name in attributes)
        journey.take(Step(transform, kernel, arguments, getattr(transform, "inplace", False)))

    return recipe


def _call(function: Callable[..., Any], kernel: Callable[..., Array], *arguments: Any) -> Step:
    return Step(lambda image: function(image, *arguments), kernel, arguments)


def _sometimes(function: Callable[..., Any], kernel: Callable[..., Array]) -> Recipe:
    def recipe(transform: Any, journey: Journey) -> None:
        if torch.rand(1) < transform.p:
            journey.take(Step(function, kernel))

    return recipe


def _random_grayscale(transform: Any, journey: Journey) -> None:
    if torch.rand(1) < transform.p:
        library = functional if type(transform) is v1.RandomGrayscale else v2.functional
        journey.take(_call(library.rgb_to_grayscale, kernels.grayscale, journey.shape[0]))


def _random_crop(transform: Any, journey: Journey) -> None:
    def pad(padding: Any) -> None:
        arguments = padding, transform.fill, transform.padding_mode
        journey.take(_call(functional.pad, kernels.pad, *arguments))

    if transform.padding is not None:
        pad(transform.padding)
    _, height, width = journey.shape
    if transform.pad_if_needed and width < transform.size[1]:
        pad([transform.size[1] - width, 0])
    if transform.pad_if_needed and height < transform.size[0]:
        pad([0, transform.size[0] - height])
    box = transform.get_params(_stand_in(journey), transform.size)
    journey.take(_call(functional.crop, kernels.crop, *box))


def _random_resized_crop(transform: Any, journey: Journey) -> None:
    box = transform.get_params(_stand_in(journey), transform.scale, transform.ratio)
    rest = transform.size, transform.interpolation, transform.antialias
    journey.take(_call(functional.resized_crop, kernels.resized_crop, *box, *rest))


def _random_rotation(transform: Any, journey: Journey) -> None:
    angle = transform.get_params(transform.degrees)
    rest = transform.interpolation, transform.expand, transform.center, transform.fill
    journey.take(_call(functional.rotate, kernels.rotate, angle, *rest))


_QUALITIES = ("brightness", "contrast", "saturation", "hue")


def _jitter(order: torch.Tensor, factors: list[Any], library: Any, journey: Journey) -> None:
    for index in order.tolist():
        name = f"adjust_{_QUALITIES[index]}"
        if factors[index] is not None:
            journey.take(_call(getattr(library, name), getattr(kernels, name), factors[index]))


def _colour_jitter(transform: Any, journey: Journey) -> None:
    order, *factors = transform.get_params(*(getattr(transform, name) for name in _QUALITIES))
    _jitter(order, factors, functional, journey)


def _random_apply(transform: Any, journey: Journey) -> None:
    draw = torch.rand(1)
    skips = transform.p < draw if type(transform) is v1.RandomApply else draw >= transform.p
    for inner in () if skips else transform.transforms:
        journey.through(inner)


def _colour_jitter_v2(transform: Any, journey: Journey) -> None:
    drawn = transform.make_params([_stand_in(journey)])
    factors = [drawn[f"{name}_factor"] for name in _QUALITIES]
    _jitter(drawn["fn_idx"], factors, v2.functional, journey)


def _drawn(kernel: Callable[..., Array], *names: str) -> Recipe:
    """For a transform of v2. The kernel is given these of its draws, or else of its attributes."""

    def recipe(transform: Any, journey: Journey) -> None:
        drawn = transform.make_params([_stand_in(journey)])
        arguments = tuple((vars(transform) | drawn)[name] for name in names)
        journey.take(Step(partial(transform.transform, params=drawn), kernel, arguments))

    return recipe


_BOX = ("top", "left", "height", "width")
_RESIZE = _fixed(kernels.resize, "size", "interpolation", "max_size", "antialias")
#: For transforms of Pillow images.
_PILLOW: dict[type, Recipe] = {
    v1.Resize: _RESIZE,
    v2.Resize: _RESIZE,
    v1.CenterCrop: _fixed(kernels.center_crop, "size"),
    v2.CenterCrop: _fixed(kernels.center_crop, "size"),
    v1.Pad: _fixed(kernels.pad, "padding", "fill", "padding_mode"),
    v2.Pad: _fixed(kernels.pad, "padding", "_fill", "padding_mode"),
    v1.Grayscale: _fixed(kernels.grayscale, "num_output_channels"),
    v2.Grayscale: _fixed(kernels.grayscale, "num_output_channels"),
    v1.RandomGrayscale: _random_grayscale,
    v2.RandomGrayscale: _random_grayscale,
    v1.RandomHorizontalFlip: _sometimes(functional.hflip, geometry.mirror),
    v2.RandomHorizontalFlip: _sometimes(v2.functional.horizontal_flip, geometry.mirror),
    v1.RandomVerticalFlip: _sometimes(functional.vflip, geometry.flip),
    v2.RandomVerticalFlip: _sometimes(v2.functional.vertical_flip, geometry.flip),
    v1.RandomCrop: _random_crop,
    v2.RandomCrop: _drawn(kernels.padded_crop, *_BOX, "padding", "_fill", "padding_mode"),
    v1.RandomResizedCrop: _random_resized_crop,
    v2.RandomResizedCrop: _drawn(kernels.resized_crop, *_BOX, "size", "interpolation", "antialias"),
    v1.RandomRotation: _random_rotation,
    v2.RandomRotation: _drawn(
        kernels.rotate, "angle", "interpolation", "expand", "center", "_fill"
    ),
    v1.ColorJitter: _colour_jitter,
    v2.ColorJitter: _colour_jitter_v2,
    v1.RandomApply: _random_apply,
    v2.RandomApply: _random_apply,
    v1.PILToTensor: _fixed(tensors.pil_to_tensor),
    v2.PILToTensor: _fixed(tensors.pil_to_tensor),
}
_CONVERSIONS: dict[type, Recipe] = {
    v1.ToTensor: _fixed(tensors.to_tensor),
    v2.ToTensor: _fixed(tensors.to_tensor),
    v2.ToImage: _fixed(tensors.to_image),
}
_TENSOR: dict[type, Recipe] = {
    v1.Normalize: _fixed(tensors.normalize_plain, "mean", "std"),
    v2.Normalize: _fixed(tensors.normalize, "mean", "std"),
    v2.ToDtype: _fixed(tensors.to_dtype, "dtype", "scale"),
    v2.RandomHorizontalFlip: _sometimes(v2.functional.horizontal_flip, tensors.mirror),
    v2.RandomVerticalFlip: _sometimes(v2.functional.vertical_flip, tensors.flip),
}
_RECIPES = {"pillow": _PILLOW | _CONVERSIONS, "array": _CONVERSIONS, "tensor": _TENSOR}


def recipe_for(transform: Any, kind: str) -> Recipe | None:
    """None unless it is a known transform of this kind of value, as torchvision made it."""
    recipe = _RECIPES.get(kind, {}).get(type(transform))
    if recipe is None:
        return None
    if isinstance(transform, v2.Transform) and not hasattr(transform, "make_params"):
        return None  # Before torchvision 0.21, its draws are private.
    return recipe if is_intact(transform) else None
