"""The stand-in for an image whose tail is left to the batch.

It notes each step that it knows. For anything else it runs the noted steps as they were written,
and is the real value from then on.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import _forms, _kept
from . import memory, permits, probes, samples
from .mixes import Mix
from .probes import Traits
from .programs import Program, empty_program
from .steps import KINDS, Kind, Step

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PILLOW_MODES = ("L", "RGB", "RGBA")


class Tape:
    """A source and the steps taken from it. Replayed together, results alias as they would have."""

    __slots__ = ("mixes", "program", "source", "values")

    def __init__(self, source: NDArray[Any], program: Program) -> None:
        #: The user's array, which may still change, or from the first step that copies, a snapshot.
        self.source = source
        #: What happens to a snapshot before the program.
        self.mixes: tuple[Mix, ...] = ()
        self.program = program
        self.values: list[Any] | None = None

    def replay(self) -> list[Any]:
        if self.program.is_view:
            return self.program.run(self.source)
        source = probes.blank(self.program.traits, self.source.shape)
        source[...] = self.mixed_on_host()
        return self.program.run(source)

    def mixed_on_host(self) -> NDArray[Any]:
        return reduce(lambda array, mix: mix.on_host(array), self.mixes, self.source)


class Deferred(samples.Pending):
    __slots__ = ("_number", "_tape")

    def __init__(self, tape: Tape) -> None:
        self._tape, self._number = tape, len(tape.program.entries)

    @property
    def _levels(self) -> Any:
        return self._tape.program.probes[self._number].levels

    def _real(self) -> Any:
        if self._tape.values is None:
            self._tape.values = self._tape.replay()
        return self._tape.values[self._number]

    def _noted(self, step: Step) -> Deferred | None:
        tape = self._tape
        program = tape.program.after(self._number, step) if tape.values is None else None
        if program is None:
            return None
        if tape.program.is_view and not program.is_view:
            return Deferred(Tape(memory.snapshot(tape.source), program))
        tape.program = program
        return Deferred(tape)

    @property
    def shape(self) -> Any:
        if self._tape.values is not None:
            return self._real().shape
        _, rows, columns = probes.source_planes(self._tape.source).shape
        shape = self._levels.shape
        return type(shape)(probes.resized(shape, {probes.ROWS: rows, probes.COLUMNS: columns}))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        levels = self._levels
        if self._tape.values is None and hasattr(type(levels), name):
            if name in ("dtype", "ndim", "device"):
                return getattr(levels, name)
            if name == "size" and isinstance(levels, torch.Tensor):
                return lambda dim=None: self.shape if dim is None else self.shape[dim]
            if kind := KINDS.get(label := f"method.{name}"):
                return lambda *a, **k: take(Step(label, kind, _method(name), a, k), self)
        return getattr(self._real(), name)

    def __getitem__(self, index: Any) -> Any:
        return take(Step("method.__getitem__", Kind.LAYOUT, operator.getitem, (index,)), self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._real(), dtype) if copy else np.asarray(self._real(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name = f"numpy.{ufunc.__name__}"
        if method != "__call__" or name not in KINDS or kwargs or len(args) != ufunc.nin:
            return _for_real(getattr(ufunc, method), args, kwargs)
        if args[0] is self:
            return take(Step(name, Kind.VALUES, ufunc, args[1:]), self)
        return take(Step(name, Kind.VALUES, _reflected(ufunc), args[:1]), self)

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        return _for_real(function, args, kwargs)

    def __repr__(self) -> str:
        return f"<image deferred by ops.tail, after {self._number} steps>"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # Otherwise `isinstance(image, np.ndarray)` would take the other branch in silence.
        raise RuntimeError(
            "this image is deferred by `ops.tail`, and has reached code that is not a step of its "
            "tail. Run `codedag-lint --fix`: the `batchable-tail` rule finds that code."
        )


@cache
def _method(name: str) -> Callable[..., Any]:
    return lambda image, /, *args, **kwargs: getattr(image, name)(*args, **kwargs)


@cache
def _reflected(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda image, other: function(other, image)


def _for_real(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*samples.finished(args), **samples.finished(kwargs))


def _noting(name: str, function: Callable[[Any, Any], Any]) -> Callable[[Deferred, Any], Any]:
    return lambda self, other: take(Step(name, Kind.VALUES, function, (other,)), self)


def _forwarding(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: _for_real(function, args, {})


def _add_operators() -> None:
    steps = ("add", "sub", "mul", "truediv", "floordiv")
    for name in (*steps, "mod", "pow", "matmul", "and", "or", "xor", "lshift", "rshift"):
        plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
        for prefix, function in (("", plain), ("r", _reflected(plain)), ("i", in_place)):
            label = f"operator.{name}{'_' if prefix == 'i' else ''}"
            method = _noting(label, function) if name in steps else _forwarding(function)
            setattr(Deferred, f"__{prefix}{name}__", method)
    for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert", "setitem", "contains"):
        setattr(Deferred, f"__{name}__", _forwarding(getattr(operator, f"__{name}__")))
    for builtin in (len, iter, bool, int, float, str):
        setattr(Deferred, f"__{builtin.__name__}__", _forwarding(builtin))


_add_operators()


def _is_worthwhile(size: int) -> bool:
    smallest = permits.fetch.smallest
    if smallest is None or size < smallest:
        return False
    return permits.observer is None or bool(permits.observer.may_defer())


def begin(image: Any) -> Any:
    """A stand-in for a uint8 array or tensor that is worth one. Anything else is given back."""
    array, first = image, None
    if issubclass(form := type(image), torch.Tensor):
        is_known = form is torch.Tensor or form.__module__ == "torchvision.tv_tensors._image"
        if not (is_known and image.is_cpu and image.dtype is torch.uint8):
            return image
        if image.layout is not torch.strided or image.is_nested:
            return image
        array, first = image.numpy(), Step("tensor", Kind.VALUES, as_tensor, (form,))
    if type(array) is not np.ndarray or not _is_worthwhile(array.size):
        return image
    if not probes.is_image(array):
        return image
    if min(array.strides) < 0:
        # A probe cannot be made with negative strides, but it can be reversed as the image was.
        index = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in array.strides)
        array, first = array[index], Step("reversal", Kind.LAYOUT, operator.getitem, (index,))
    deferred = Deferred(Tape(array, empty_program(Traits.of(array))))
    noted = deferred._noted(first) if first else deferred
    return image if noted is None else noted


def mixed(image: NDArray[Any], mix: Mix) -> Deferred | None:
    """A stand-in for the new array that a mix makes of an image."""
    if not _is_worthwhile(image.size):
        return None
    copying = Step("method.copy", Kind.VALUES, _method("copy"))
    program = empty_program(Traits.of_new(image.shape)).after(0, copying)
    if program is None:
        return None
    tape = Tape(memory.snapshot(image), program)
    tape.mixes = (mix,)
    return Deferred(tape)


def as_tensor(array: NDArray[Any], form: type[torch.Tensor]) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor if form is torch.Tensor else tensor.as_subclass(form)


def _from_pillow(image: Any, step: Step) -> Deferred | None:
    """A Pillow image is deferred only by the step that makes an array or a tensor of it."""
    converts = step.kind is Kind.CHANNELS_FIRST or step.name in ("numpy.array", "numpy.float32")
    converts |= step.name == "numpy.asarray" and bool(step.args or step.kwargs)
    if not converts or image.mode not in _PILLOW_MODES:
        return None
    if not _is_worthwhile(image.width * image.height * len(image.mode)):
        return None
    if min(image.size) <= probes.MAX_CHANNELS:
        return None
    array = memory.pillow_snapshot(image)
    from PIL.Image import fromarray

    traits = Traits.of_new(array.shape)
    program = empty_program(traits).after(0, Step(probes.TO_PILLOW, Kind.VALUES, fromarray))
    return None if program is None else Deferred(Tape(array, program))._noted(step)


def take(step: Step, image: Any) -> Any:
    """The result of a step: noted if it can be, and otherwise run."""
    image = _kept.to_host(image)
    if type(image) is Deferred:
        noted = image._noted(step)
    elif _forms.is_pillow(image):
        noted = _from_pillow(image, step)
    else:
        held = begin(image)
        noted = held._noted(step) if type(held) is Deferred else None
    if noted is None:
        return _for_real(step.function, tuple(map(_kept.to_host, (image, *step.args))), step.kwargs)
    return noted
