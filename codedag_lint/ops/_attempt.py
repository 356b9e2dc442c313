"""Runs one call on a device: arguments in, kernel, self-check, result out."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from . import _devices, _kept, _reasons, _selfcheck
from ._array import Alias, Array, is_plain_array
from ._reasons import Declined, require
from ._spec import PARITIES, Parity, Spec, Variant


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

    def arrays(self) -> Iterator[Array]:
        for name in self.spec.inputs:
            value = self.argument(name.lstrip("*"))
            for item in value if type(value) in (list, tuple) and name[0] == "*" else (value,):
                if type(item) is Array:
                    yield item


def attempt(call: Call, setting: str, keep: bool, exact: bool, approximate: bool) -> Any:
    """The call's result, computed by its kernel. Raises `Declined` if the original must run."""
    try:
        return _run(call, setting, keep, exact, approximate)
    except (Declined, Warning):  # A warning is raised only where the user's filters ask for it.
        raise
    except Exception as error:
        memory = isinstance(error, MemoryError) or "out of memory" in str(error)
        raise Declined(_reasons.OUT_OF_MEMORY if memory else _reasons.DEVICE_ERROR) from error


def _run(call: Call, setting: str, keep: bool, exact: bool, approximate: bool) -> Any:
    spec = call.spec
    destination = call.argument(spec.writes) if spec.writes else None
    first = call.argument(spec.parameters[0])
    call = call.convert(lambda name, value: _for_kernel(spec, name, value))
    arrays = list(call.arrays())
    require(arrays, _reasons.NOT_AN_ARRAY)
    require(all(array.size for array in arrays), _reasons.SHAPE)
    if setting == _devices.AUTO and all(array.host is not None for array in arrays):
        require(sum(array.size for array in arrays) >= _devices.MIN_ELEMENTS, _reasons.TOO_SMALL)
    if destination is not None:
        _check_destination(spec, destination, arrays)
    mode = _mode(call)
    parity, tolerance = _parity(spec, mode, any(array.dtype.kind == "f" for array in arrays))
    require(parity != "none", _reasons.DTYPE)
    require(parity == "exact" or not exact, _reasons.NOT_EXACT)
    require(parity != "approximate" or approximate, _reasons.APPROXIMATE)

    device = _devices.resolve(setting)
    for array in arrays:
        array.device = device
    schedule = _selfcheck.schedule(spec.source, mode, call.original, arrays)
    result = _run_kernel(call)
    if schedule.is_due():
        copies = call.convert(lambda _, value: _map_arrays(Array.copy_to_host, value))
        try:
            expected = call.original(*copies.args, **copies.kwargs)
        except Exception:
            raise Declined(_reasons.ARGUMENTS) from None
        actual = _map_arrays(Array.download, result.values if type(result) is Alias else result)
        schedule.judge(actual, expected, parity, tolerance, arrays)

    if type(result) is Alias:
        return _kept.follow(first, result, on_device=keep)
    if destination is not None:
        # A function that returns several arrays takes a list of destinations.
        require(type(result) is Array or type(result[0]) is not Array)
        return _map_arrays(lambda array: _write(array, destination), result)
    return _map_arrays(_kept.keep if keep else Array.download, result)


def _for_kernel(spec: Spec, name: str, value: Any) -> Any:
    if name in spec.inputs:
        return _as_array(value)
    if f"*{name}" in spec.inputs and type(value) in (list, tuple):
        return [_as_array(item) for item in value]
    return None if name and name == spec.writes else _kept.to_host(value)


def _as_array(value: Any) -> Any:
    if type(value) is _kept.KeptOnDevice:
        value = _kept.content(value)
        if type(value) is Array:
            return value.share()
    return Array.on_host(value) if is_plain_array(value) and value.ndim else value


def _map_arrays(function: Callable[[Array], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(function(item) if type(item) is Array else item for item in value)
    return function(value) if type(value) is Array else value


def _mode(call: Call) -> int | None:
    spec = call.spec
    if not spec.mode:
        return None
    default = getattr(sys.modules[spec.library], spec.default_mode, None)
    mode = call.argument(spec.mode, default)
    require(type(mode) is int or isinstance(mode, sys.modules["numpy"].integer))
    return int(mode)


@cache
def _variants(spec: Spec) -> dict[int, Variant]:
    library = sys.modules[spec.library]
    return {
        getattr(library, name): variant
        for variant in spec.variants
        for name in variant.modes.split()
        if hasattr(library, name)
    }


def _parity(spec: Spec, mode: int | None, floating: bool) -> tuple[Parity, float]:
    """The parity of this mode for this kind of input, and its tolerance."""
    variants = [spec.variants[0]]
    if mode is not None:
        flags = mode & spec.mode_flags
        parts = (mode ^ flags, flags) if flags else (mode,)
        known = _variants(spec)
        require(all(part in known for part in parts))
        variants = [known[part] for part in parts]
    parities = [variant.floating if floating else variant.integer for variant in variants]
    return max(parities, key=PARITIES.index), max(variant.tolerance for variant in variants)


@cache
def _kernel(implementation: str) -> Any:
    module, _, name = implementation.partition(".")
    return getattr(import_module(f"._kernels.{module}", __package__), name)


def _run_kernel(call: Call) -> Any:
    kernel = _kernel(call.spec.implementation)
    try:
        return kernel(*call.args, **call.kwargs)
    except TypeError as error:
        # Without a frame below this one, it was the kernel's signature that refused.
        require(error.__traceback__ and error.__traceback__.tb_next)
        raise


def _check_destination(spec: Spec, destination: Any, inputs: list[Array]) -> None:
    """Leave every destination but the ordinary one to the original, which has its own rules."""
    require(is_plain_array(destination))
    require(destination.flags.writeable and destination.flags.c_contiguous)
    overlap = sys.modules["numpy"].may_share_memory
    for array in inputs:
        if array.host is not None and overlap(array.host, destination):
            require(spec.in_place and array.host is destination, _reasons.HOST_ALIAS)


def _write(result: Array, destination: Any) -> Any:
    require(result.shape == destination.shape and result.dtype == destination.dtype)
    # The download can fail part way, so it does not go straight into the destination.
    destination[...] = result.download()
    return destination
