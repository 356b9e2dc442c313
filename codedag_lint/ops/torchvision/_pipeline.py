"""Takes one value through a list of transforms, and keeps it on the device between known ones.

Random numbers are drawn on the host, once, and give steps that draw none. So a step can be checked
against torchvision, or left to it, without disturbing the random stream.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors  # type: ignore[import-untyped]

from .. import _devices, _dispatch, _forms, _kept, _reasons, _selfcheck, _stats, _tolerance
from .._array import Array
from .._attempt import guarded
from .._call import Call, for_kernel
from .._composites import exact_spec
from .._kernels.pillow.tensors import TV_IMAGE
from .._kernels.pillow.transforms import rotate
from .._reasons import Declined, require
from ._recipes import Step, recipe_for


class Placed:
    """A `Compose` that takes the keywords of `ops`.

    Every kernel is bit-exact, so `exact` and `approximate` change nothing.
    """

    def __init__(
        self,
        transforms: Any,
        *,
        device: object = None,
        exact: bool = False,
        approximate: bool = False,
    ) -> None:
        super().__init__(transforms)  # type: ignore[call-arg]
        self._ops_device = device


def run(source: str, transforms: Iterable[Any], value: Any, device: object) -> Any:
    setting, value = _devices.setting(device), _kept.to_host(value)
    try:
        require(not torch.compiler.is_compiling(), _reasons.RECORDED)
        if reason := _devices.quick_refusal(setting):
            raise Declined(reason)
        place = guarded(_devices.resolve, setting)
    except Declined as declined:
        _stats.count(source, declined.reason)
        for transform in transforms:
            value = transform(value)
        return value
    smallest = _devices.MIN_ELEMENTS if setting == _devices.AUTO else 1
    journey = Journey(source, value, place, smallest)
    for transform in transforms:
        journey.through(transform)
    return journey.on_host()


def _replay(value: Any, steps: list[Step]) -> Any:
    return reduce(lambda result, step: step.on_host(result), steps, value)


def _comparable(value: Any) -> tuple[type, Any]:
    is_tensor = isinstance(value, torch.Tensor)
    return type(value), value.as_subclass(torch.Tensor) if is_tensor else value


class Journey:
    """A host value, and the steps that the device has taken from it since."""

    def __init__(self, source: str, value: Any, device: torch.device, smallest: int) -> None:
        self._spec = exact_spec(source, "", "value", "pillow array tensor")
        self._device, self._smallest = device, smallest
        self._value = value
        self._steps: list[Step] = []
        #: The host value as kernels take it, and then the result of each step.
        self._start: Array | None = None
        self._latest: Array | None = None

    @property
    def kind(self) -> str:
        """`pillow`, `array` or `tensor`, and empty for anything that no kernel takes."""
        if self._latest is not None:
            return self._latest.kind
        if type(self._value) in (torch.Tensor, tv_tensors.Image):
            return "tensor" if self._value.is_cpu and self._value.ndim == 3 else ""
        if type(self._value) is np.ndarray:
            return "array"
        return "pillow" if _forms.is_pillow(self._value) else ""

    @property
    def shape(self) -> tuple[int, ...]:
        """The channels, height and width of an image."""
        if self.kind != "pillow":
            return tuple((self._value if self._latest is None else self._latest).shape)
        if self._latest is None:
            return len(self._value.getbands()), self._value.height, self._value.width
        return (*self._latest.shape, 1)[2], *self._latest.shape[:2]

    def through(self, transform: Any) -> None:
        recipe = recipe_for(transform, self.kind)
        if recipe is None:
            self._value = transform(self.on_host())
        else:
            recipe(transform, self)

    def take(self, step: Step) -> None:
        try:
            if self._latest is None and self.kind == "pillow":
                _forms.decode(self._value, rotating=step.kernel is rotate)
            before = self._latest or guarded(self._depart)
            # A step that writes in place must reach the caller's own tensor.
            require(not step.in_place or before is not self._start, _reasons.HOST_ALIAS)
            self._latest = guarded(step.kernel, before, *step.arguments)
        except Declined as declined:
            self._fall_back(declined)
            self._value = step.on_host(self.on_host())
        else:
            self._steps.append(step)

    def _fall_back(self, declined: Declined) -> None:
        if not _dispatch.fall_back:
            raise declined
        _stats.count(self._spec.source, declined.reason)

    def _depart(self) -> Array:
        require(all(self.shape), _reasons.SHAPE)
        require(np.prod(self.shape) >= self._smallest, _reasons.TOO_SMALL)
        is_image = type(self._value) is tv_tensors.Image
        plain = self._value.as_subclass(torch.Tensor) if is_image else self._value
        start: Array = for_kernel(self._spec, "value", plain)
        require(type(start) is Array, _reasons.NOT_AN_ARRAY)
        start.device, start.form = self._device, TV_IMAGE if is_image else start.form
        self._start = start
        return start

    def on_host(self) -> Any:
        """The value so far, as torchvision would have it."""
        start, latest, steps = self._start, self._latest, self._steps
        self._start, self._latest, self._steps = None, None, []
        if start is not None and latest is not None and latest is not start:
            try:
                self._value = guarded(self._arrive, start, latest, steps)
            except Declined as declined:
                self._fall_back(declined)
                self._value = _replay(self._value, steps)
            else:
                _stats.count(self._spec.source, None)
        return self._value

    def _arrive(self, start: Array, latest: Array, steps: list[Step]) -> Any:
        # Each set of kernels is a mode of its own, so one that is rarely drawn is checked too.
        mode = " ".join(sorted({step.kernel.__name__ for step in steps}))
        call = Call(self._spec, _replay, (), {})
        schedule = _selfcheck.schedule(call, mode, _tolerance.NONE, [start])
        result = latest.to_host()
        if schedule.is_due():
            expected = None
            with suppress(Exception):
                expected = _replay(start.to_host(), steps)
            require(expected is not None)
            schedule.judge(_comparable(result), _comparable(expected), [start])
        return result
