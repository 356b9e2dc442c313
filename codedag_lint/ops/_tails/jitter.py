"""torchvision's colour jitter and flips of a Pillow image, drawn now and left to the device."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image
from torchvision import transforms as v1  # type: ignore[import-untyped]
from torchvision.transforms import v2  # type: ignore[import-untyped]

from ..torchvision._recipes import Step, recipe_for
from .mixes import Mix

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NAMES = ("ColorJitter", "RandomGrayscale", "RandomHorizontalFlip", "RandomVerticalFlip")
_KNOWN = frozenset(getattr(library, name) for library in (v1, v2) for name in _NAMES)
_TURNS = {"mirror": "columns_reversed", "flip": "rows_reversed"}


def is_jitter(transform: Any) -> bool:
    if type(transform) in (v1.RandomApply, v2.RandomApply):
        is_known = all(map(is_jitter, transform.transforms))
    else:
        is_known = type(transform) in _KNOWN
    return is_known and recipe_for(transform, "pillow") is not None


class Draws:
    """Takes the place of a recipe's journey, and only notes the steps that it draws."""

    def __init__(self, image: Image.Image) -> None:
        self.shape = 3, image.height, image.width
        self._steps: list[Step] = []

    def through(self, transform: Any) -> None:
        recipe: Any = recipe_for(transform, "pillow")
        recipe(transform, self)

    def take(self, step: Step) -> None:
        self._steps.append(step)

    def applied(self, image: Image.Image) -> Image.Image:
        for step in self._steps:
            image = step.on_host(image)
        return image

    def mixes(self) -> tuple[Mix, ...]:
        return tuple(map(_mix, self._steps))


def _mix(step: Step) -> Mix:
    name, factors = step.kernel.__name__, tuple(map(float, step.arguments))
    if name == "adjust_hue":
        factors = (int(factors[0] * 255) % 256,)
    return Mix((_TURNS.get(name, name),), factors, partial(_on_array, step.on_host))


def _on_array(function: Callable[[Any], Any], array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(function(Image.fromarray(array)))
