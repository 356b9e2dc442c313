"""Turns a declaration into the function that rewritten code calls.

This is the whole path of a call that falls back for want of a device, so it is kept short and
imports no numeric library.
"""

from typing import Any, Protocol, cast

from . import _devices, _kept, _namespaces, _reasons, _recording, _stats
from ._originals import Original
from ._reasons import Declined
from ._spec import EXACT, Options, Spec, Variant


class Operation(Protocol):
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def batched(self, *args: Any, **kwargs: Any) -> Any: ...


#: The operations declared so far, by the original's dotted name.
SPECS: dict[str, Spec] = {}
_functions: dict[str, Operation] = {}

#: Tests turn this off, so that the original cannot hide a kernel that declines or fails.
fall_back = True
#: Set by `--verify`. While its `is_free()` is true, its `call` takes each call, and makes it again.
observer: Any = None


def operation(
    source: str,
    implementation: str,
    parameters: str,
    *,
    inputs: str = "",
    accepts: str = "",
    creates: bool = False,
    variants: tuple[Variant, ...] = EXACT,
    writes: str = "",
    in_place: bool = False,
    aliases: bool = False,
    mode: str = "",
    default_mode: str = "",
    mode_flags: int = 0,
    vectorised: bool = False,
    checked: bool = True,
    numpy_device: bool = False,
) -> Operation:
    """Declare an operation. `Spec` describes most fields.

    `inputs` defaults to the first parameter, or to none if the function `creates` an array.
    `numpy_device` says that the original has NumPy's own `device` keyword.
    """
    names = tuple(parameters.split())
    spec = SPECS[source] = Spec(
        source,
        implementation,
        names,
        () if creates else tuple(inputs.split()) or names[:1],
        tuple(accepts.split()) or ("pillow" if source.startswith("PIL.") else "array",),
        variants,
        writes,
        in_place,
        aliases,
        mode,
        default_mode,
        mode_flags,
        vectorised,
        checked,
    )
    originals = Original(source)
    find_original, is_compiled = originals.find, _recording.is_compiled
    is_operator = spec.library == "operator"

    def refusal(device: object, is_own: bool, keep: bool) -> tuple[str, str | None]:
        """The device setting, and the reason for the original to run if one is known already."""
        # NumPy's keyword has this one value, which asks for nothing but an ordinary array.
        setting = _devices.setting(None if numpy_device and device == "cpu" else device)
        if not is_own:
            return setting, _reasons.PATCHED
        reason = _devices.quick_refusal(setting)
        return setting, _reasons.NOT_KEPT if creates and not (keep or reason) else reason

    def call(
        *args: Any,
        keep: bool = False,
        device: object = None,
        exact: bool = False,
        approximate: bool = False,
        **kwargs: Any,
    ) -> Any:
        if is_compiled():  # torch is to read what the program has written, and nothing of ours.
            args, kwargs = _on_host(spec, args, kwargs)
            return originals.as_written(*args, **kwargs)
        if observer is not None and observer.is_free():
            return observer.call(spec, call, args, kwargs, (keep, device, exact, approximate))
        original, is_own = find_original()
        setting, reason = refusal(device, is_own, keep)
        if reason is None:
            from ._attempt import attempt
            from ._call import Call

            options = Options(setting, keep, exact, approximate)
            try:
                result = attempt(Call(spec, original, args, kwargs), options)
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

    def batched(
        *args: Any,
        keep: bool = False,
        device: object = None,
        exact: bool = False,
        approximate: bool = False,
        **kwargs: Any,
    ) -> Any:
        """The same call for each item of an array, a tensor or a list."""
        from . import _batched
        from ._call import Call

        if observer is not None and observer.is_free():
            return observer.call(spec, batched, args, kwargs, (keep, device, exact, approximate))
        original, is_own = find_original()
        setting, reason = refusal(device, is_own, keep)
        whole = Call(spec, original, args, kwargs)
        name = _batched.parameter(whole)
        try:
            if reason is not None:
                raise Declined(reason)
            result = _batched.attempt(whole, name, Options(setting, keep, exact, approximate))
        except Declined as declined:
            if not fall_back:
                raise
            _stats.count(source, declined.reason)
        else:
            _stats.count(source, None)
            return result
        return _batched.loop(Call(spec, original, *_on_host(spec, args, kwargs)), name)

    # With their public names, the functions can be pickled for a spawned worker.
    call.__module__ = batched.__module__ = _namespaces.namespace(source)
    call.__name__ = call.__qualname__ = source.rpartition(".")[2]
    batched.__qualname__ = f"{call.__name__}.batched"
    call.__doc__ = f"`{source}({', '.join(names)})`, as a torch kernel where one applies."
    vars(call)["batched"] = batched
    _functions[source] = cast(Operation, call)
    return _functions[source]


def find(source: str) -> Operation | None:
    """The operation that stands for the original of this dotted name, if there is one."""
    *owner, _ = source.split(".")
    is_public = owner and all(part.isidentifier() and part[0] != "_" for part in owner)
    if is_public and source not in _functions:
        _namespaces.load(_namespaces.namespace(source))
    return _functions.get(source)


def _on_host(
    spec: Spec, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    # These go first, so that any other argument that shares their memory still does on the host.
    for name in (spec.writes, spec.parameters[0] if spec.aliases else ""):
        if name:  # The compiler of torch 2.4 cannot follow `filter`.
            index = spec.parameters.index(name)
            _kept.to_host(args[index] if index < len(args) else kwargs.get(name), shared=True)
    return (
        tuple(map(_kept.to_host, args)),
        {name: _kept.to_host(value) for name, value in kwargs.items()},
    )
