"""Runs one call on a device: arguments in, kernel, self-check, result out."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _devices, _kept, _parity, _reasons, _recording, _selfcheck, _threads
from ._array import Alias, Array, is_plain_array
from ._call import Call, load_images, map_arrays
from ._reasons import Declined, require
from ._spec import Options, Spec

if TYPE_CHECKING:
    import torch


def attempt(call: Call, options: Options) -> Any:
    """The call's result, computed by its kernel. Raises `Declined` if the original must run."""
    load_images(call)
    return guarded(_run if call.spec.inputs else _create, call, options)


def guarded(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, with any failure as a reason to decline."""
    try:
        return _recording.uncompiled(function, *args)
    except (Declined, Warning):  # A warning is raised only where the user's filters ask for it.
        raise
    except Exception as error:
        raise Declined(_reasons.of_error(error)) from error


def _run(call: Call, options: Options) -> Any:
    spec = call.spec
    destination = call.argument(spec.writes) if spec.writes else None
    first = call.argument(spec.parameters[0])
    call = call.for_kernel()
    arrays = call.arrays()
    require_worthwhile(arrays, options)
    if destination is not None:
        # Outside a mask, the destination keeps its old values.
        require("mask" not in spec.inputs or call.argument("mask") is None)
        _check_destination(spec, destination, arrays)
    schedule = admit(call, options)
    is_small = sum(array.size for array in arrays) < _threads.MANY_ELEMENTS
    with _threads.one_thread() if is_small and arrays[0].device.type == "cpu" else nullcontext():
        result = run_kernel(call)
        verify(schedule, [call], [result])
        return _delivered(result, first, destination, options)


def _delivered(result: Any, first: Any, destination: Any, options: Options) -> Any:
    aliases = aliases_in(result)
    if aliases:
        followed = [_kept.follow(first, alias, on_device=options.keep) for alias in aliases]
        return followed[0] if type(result) is Alias else type(result)(followed)
    if destination is not None:
        # A function that returns several arrays takes a list of destinations.
        require(type(result) is Array or type(result[0]) is not Array)
        return map_arrays(lambda array: _write(array, destination), result)
    return map_arrays(_kept.keep if options.keep else Array.to_host, result)


def _create(call: Call, options: Options) -> Any:
    """Run a kernel that has no input. Its result's type decides its parity."""
    import numpy as np

    call, mode = call.for_kernel(), _parity.mode_of(call)
    try:
        _parity.promise(call.spec, mode, [np.dtype(int)], options)
    except Declined:
        _parity.promise(call.spec, mode, [np.dtype(float)], options)

    def place(size: int) -> torch.device:
        require(size, _reasons.SHAPE)
        is_small = options.setting == _devices.AUTO and size < _devices.MIN_ELEMENTS
        require(not is_small, _reasons.TOO_SMALL)
        return _devices.resolve(options.setting)

    result = run_kernel(call, place)
    require(type(result) is Array)
    tolerance = _parity.promise(call.spec, mode, [result.dtype], options)
    verify(_selfcheck.schedule(call, mode, tolerance, [result]), [call], [result])
    return _kept.keep(result)


def require_worthwhile(arrays: list[Array], options: Options) -> None:
    require(arrays, _reasons.NOT_AN_ARRAY)
    require(all(array.size for array in arrays), _reasons.SHAPE)
    if options.setting == _devices.AUTO and all(array.host is not None for array in arrays):
        require(sum(array.size for array in arrays) >= _devices.MIN_ELEMENTS, _reasons.TOO_SMALL)


def admit(call: Call, options: Options) -> _selfcheck.Schedule:
    """Give the inputs their device, if a kernel may run."""
    arrays, mode = call.arrays(), _parity.mode_of(call)
    require(arrays, _reasons.NOT_AN_ARRAY)
    tolerance = _parity.promise(call.spec, mode, [array.dtype for array in arrays], options)
    device = _devices.resolve(options.setting)
    for array in arrays:
        array.device = device
    return _selfcheck.schedule(call, mode, tolerance, arrays)


def verify(schedule: _selfcheck.Schedule, calls: list[Call], results: Iterable[Any]) -> None:
    """Compare the results of these calls with the original's, if a check is due."""
    if not calls[0].spec.checked or not schedule.is_due():
        return
    copies = [call.convert(lambda _, value: map_arrays(Array.to_host, value)) for call in calls]
    try:
        expected = [copy.run_original() for copy in copies]
    except Exception:
        raise Declined(_reasons.ARGUMENTS) from None
    actual = [map_arrays(Array.to_host, values_of(result)) for result in results]
    schedule.judge(actual, expected, [array for call in calls for array in call.arrays()])


def aliases_in(result: Any) -> list[Alias]:
    parts = result if type(result) in (list, tuple) else [result]
    return [part for part in parts if type(part) is Alias]


def values_of(result: Any) -> Any:
    """The result with an `Array` in place of each `Alias`."""
    if type(result) in (list, tuple):
        return type(result)(map(values_of, result))
    return result.values if type(result) is Alias else result


@cache
def _kernel(implementation: str) -> Any:
    module, _, name = implementation.rpartition(".")
    return getattr(import_module(f"._kernels.{module}", __package__), name)


def run_kernel(call: Call, *first: Any) -> Any:
    kernel = _kernel(call.spec.implementation)
    try:
        return kernel(*first, *call.args, **call.kwargs)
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
