"""One call, and its arguments as a kernel takes them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import _forms, _kept, _reasons
from ._array import Array, is_plain_array
from ._reasons import require
from ._spec import Spec
from ._tails.samples import is_pending


class Call(NamedTuple):
    spec: Spec
    original: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def argument(self, name: str, default: Any = None) -> Any:
        index = self.spec.parameters.index(name)
        return self.args[index] if index < len(self.args) else self.kwargs.get(name, default)

    def convert(self, function: Callable[[str, Any], Any]) -> Call:
        """The same call with `function(parameter, value)` in place of each argument."""
        names = self.spec.parameters + ("",) * len(self.args)
        args = tuple(map(function, names, self.args))
        kwargs = {name: function(name, value) for name, value in self.kwargs.items()}
        return Call(self.spec, self.original, args, kwargs)

    def given(self, name: str, value: Any) -> Call:
        """The same call with another value for one of its arguments."""
        return self.convert(lambda each, old: value if each == name else old)

    def inputs(self) -> Iterator[Any]:
        for name in self.spec.inputs:
            value = self.argument(name.lstrip("*"))
            yield from value if type(value) in (list, tuple) and name[0] == "*" else (value,)

    def arrays(self) -> list[Array]:
        return [value for value in self.inputs() if type(value) is Array]

    def for_kernel(self) -> Call:
        return self.convert(lambda name, value: for_kernel(self.spec, name, value))

    def run_original(self) -> Any:
        return self.original(*self.args, **self.kwargs)


def for_kernel(spec: Spec, name: str, value: Any) -> Any:
    require(not is_pending(value), _reasons.BATCHED)
    if name in spec.inputs:
        return _as_array(spec, value)
    if f"*{name}" in spec.inputs and type(value) in (list, tuple):
        return [_as_array(spec, item) for item in value]
    return None if name and name == spec.writes else _kept.to_host(value)


def _as_array(spec: Spec, value: Any) -> Any:
    if type(value) is _kept.KeptOnDevice:
        value = _kept.content(value)
        if type(value) is Array:
            require(value.kind in spec.accepts, _reasons.NOT_AN_ARRAY)
            return value.share()
    if is_plain_array(value):
        return Array.on_host(value) if value.ndim and "array" in spec.accepts else value
    if "pillow" in spec.accepts and _forms.is_pillow(value):
        if spec.source.startswith("PIL.Image.Image."):
            name = spec.source.rpartition(".")[2]
            inherited = getattr(type(value), name) is getattr(sys.modules["PIL.Image"].Image, name)
            require(inherited and name not in vars(value), _reasons.PATCHED)
        import numpy as np

        picture = _forms.Picture.of(value)
        return Array.on_host(np.asarray(value), picture)
    if "tensor" in spec.accepts and _forms.is_tensor(value):
        require(value.device.type == "cpu" and value.ndim, _reasons.NOT_AN_ARRAY)
        require(not value.requires_grad, _reasons.NOT_AN_ARRAY)
        return Array.on_host(value.numpy(), _forms.TENSOR)
    return value


def load_images(call: Call) -> None:
    if "pillow" in call.spec.accepts:
        for value in filter(_forms.is_pillow, call.inputs()):
            _forms.decode(value, rotating=call.spec.source.endswith(".rotate"))


def map_arrays(function: Callable[[Array], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map_arrays(function, item) for item in value)
    return function(value) if type(value) is Array else value
