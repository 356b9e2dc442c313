"""Turns a table row into the function that rewritten code calls.

This is the whole path of a call that falls back for want of a device, so it is kept short and
imports no numeric library.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from . import _devices, _kept, _stats
from ._reasons import Declined
from ._spec import EXACT, Spec, Variant

#: Every operation, by the original's dotted name.
SPECS: dict[str, Spec] = {}
_functions: dict[str, Callable[..., Any]] = {}

#: Tests turn this off, so that the original cannot hide a kernel that declines or fails.
fall_back = True


def operation(
    source: str,
    implementation: str,
    parameters: str,
    *,
    inputs: str = "",
    variants: tuple[Variant, ...] = EXACT,
    writes: str = "",
    in_place: bool = False,
    aliases: bool = False,
    mode: str = "",
    default_mode: str = "",
    mode_flags: int = 0,
) -> Callable[..., Any]:
    """Declare an operation. `Spec` describes the fields; `inputs` defaults to the first one."""
    names = tuple(parameters.split())
    spec = SPECS[source] = Spec(
        source,
        implementation,
        names,
        tuple(inputs.split()) or names[:1],
        variants,
        writes,
        in_place,
        aliases,
        mode,
        default_mode,
        mode_flags,
    )
    *_, namespace, name = source.split(".")
    find_original = _method(name) if namespace == "ndarray" else _function(namespace, name)
    is_operator = namespace == "operator"

    def call(
        *args: Any,
        keep: bool = False,
        device: object = None,
        exact: bool = False,
        approximate: bool = False,
        **kwargs: Any,
    ) -> Any:
        original = find_original()
        setting = _devices.setting(device)
        reason = _devices.quick_refusal(setting)
        if reason is None:
            from ._attempt import Call, attempt

            try:
                result = attempt(
                    Call(spec, original, args, kwargs), setting, keep, exact, approximate
                )
            except Declined as declined:
                if not fall_back:
                    raise
                reason = declined.reason
            else:
                _stats.count(source, None)
                return result
        elif not fall_back:
            raise Declined(reason)
        _stats.count(source, reason)
        if _kept.in_use:
            args, kwargs = _on_host(spec, args, kwargs)
        if is_operator and len(args) == 2 and not kwargs:
            # NumPy reuses a temporary operand's memory, but only if nothing else refers to it.
            operands = list(args)
            del args
            return original(operands.pop(0), operands.pop())
        return original(*args, **kwargs)

    # With its public name, the function can be pickled for a spawned worker.
    call.__module__ = f"{__package__}.{namespace}"
    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"`{source}({', '.join(names)})`, as a torch kernel where one applies."
    _functions[source] = call
    return call


def find(source: str) -> Callable[..., Any] | None:
    """The operation that stands for the original of this dotted name, if there is one."""
    return _functions.get(source)


def _function(module: str, name: str) -> Callable[[], Any]:
    # Looked up at each call, because users patch these modules.
    def find() -> Any:
        try:
            return getattr(sys.modules[module], name)
        except (KeyError, AttributeError):
            # This also waits for an import that another thread has begun.
            return getattr(import_module(module), name)

    return find


def _method(name: str) -> Callable[[], Any]:
    def method(receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(receiver, name)(*args, **kwargs)

    return lambda: method


def _on_host(
    spec: Spec, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    # These go first, so that any other argument that shares their memory still does on the host.
    for name in filter(None, (spec.writes, spec.parameters[0] if spec.aliases else "")):
        index = spec.parameters.index(name)
        _kept.to_host(args[index] if index < len(args) else kwargs.get(name), shared=True)
    return (
        tuple(map(_kept.to_host, args)),
        {name: _kept.to_host(value) for name, value in kwargs.items()},
    )
