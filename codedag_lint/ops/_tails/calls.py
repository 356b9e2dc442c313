"""Calls the function or transform that `step` was given, with what it is able to take."""

from __future__ import annotations

import sys
from functools import lru_cache, partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import torch

from .. import _dispatch, _kept
from .._originals import _unpatched, has_hooks, is_own
from . import permits, samples
from .deferred import take
from .ledger import Ledger
from .samples import Path
from .steps import KINDS, WARPS, Step
from .views import View, transforms_last

_OPS = __name__.rpartition("._tails.")[0]
_FLAGS = ("keep", "device", "exact", "approximate")
_HOMES = {
    "numpy": ("numpy",),
    "torch": ("torch",),
    "cv2": ("cv2",),
    "torchvision": ("torchvision.transforms.functional", "torchvision.transforms.v2.functional"),
}


def call_for(spared: tuple[Path, ...], function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The caller is proved to do nothing but steps with the `spared` parts of the result."""
    ledger = permits.fetch.ledger or Ledger()
    outer = len(ledger.held)
    ledger.hold((*args, *kwargs.values()))
    try:
        return samples.finished_except(call(function, *args, **kwargs), spared)
    except BaseException:
        ledger.finish()
        raise
    finally:
        del ledger.held[outer:]


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if permits.observer is None:
        return _call(function, args, kwargs)
    with permits.observer.stepping(function):
        return _call(function, args, kwargs)


def _call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _is_transform(function):
        if args and not kwargs:
            from .transforms import transform, transform_several

            return transform_several(function, args) if args[1:] else transform(function, args[0])
    elif args and (known := _library_function(function)):
        name, original = known
        plain = kwargs
        if function is _dispatch._functions.get(name):
            plain = {key: value for key, value in kwargs.items() if key not in _FLAGS}
        if name in KINDS:
            return take(Step(name, KINDS[name], original, args[1:], plain), args[0])
        if permits.fetch.takes_mixes and kwargs.get("approximate") and not kwargs.get("exact"):
            from .warping import warp

            args = tuple(_kept.to_host(samples.finished(each)) for each in args)
            if (warped := warp(original, args, plain)) is not None:
                return warped
    elif entrance := user_function(function):
        method, receiver = entrance
        if receiver and len(args) == 1 and transforms_last(method, *receiver):
            return through_transform(method, receiver[0], args[0])
        return _enter(method, (*receiver, *args), kwargs)
    return function(*map(samples.finished, args), **samples.finished(kwargs))


def _is_transform(function: Any) -> bool:
    if type(function) is torch.nn.Sequential:
        return any(map(_is_transform, function))
    return type(function).__module__.startswith(("torchvision.transforms.", f"{_OPS}.torchvision."))


def through_transform(method: FunctionType, dataset: Any, index: Any) -> Any:
    """A sample of one of torchvision's datasets, whose `transform` may defer."""
    return method(View(dataset, transform=partial(call, dataset.transform)), index)


def _enter(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    accepted, code = permits.accepted(function), function.__code__
    names = code.co_varnames[: code.co_argcount] + ("",) * len(args)

    def given(name: str, value: Any) -> Any:
        spared = [path[1:] for path in accepted if path[0] == name]
        return samples.finished_except(value, spared, is_argument=True)

    keywords = {name: given(name, value) for name, value in kwargs.items()}
    return permits.enter(function, *map(given, names, args), **keywords)


def user_function(callee: Any) -> tuple[FunctionType, tuple[Any, ...]] | None:
    """The plain function that a call of `callee` amounts to, and the receiver that it is given."""
    if type(callee) is FunctionType:
        return callee, ()
    if type(callee) is MethodType:
        function = callee.__func__
        return (function, (callee.__self__,)) if type(function) is FunctionType else None
    method = permits.plain_method(callee, "__call__")
    if method is torch.nn.Module.__call__:
        is_plain = not has_hooks(callee) and getattr(callee, "_compiled_call_impl", None) is None
        return user_function(callee.forward) if is_plain else None
    return (method, (callee,)) if method else None


def _library_function(function: Any) -> tuple[str, Any] | None:
    """The name among the steps, and the library's function, for that or for its `ops` form."""
    kind = type(function)
    # The attributes of any other object are the user's code, and need not be asked.
    is_function = kind in (FunctionType, BuiltinFunctionType) or issubclass(kind, type)
    return _looked_up(function) if is_function or kind.__module__ == "numpy" else None


@lru_cache(maxsize=256)
def _looked_up(function: Any) -> tuple[str, Any] | None:
    short = getattr(function, "__name__", "")
    for library, homes in _HOMES.items():
        name = f"{library}.{short}"
        for home in homes if name in KINDS or name in WARPS else ():
            found = getattr(sys.modules.get(home), short, None)
            original = _unpatched(found)
            is_meant = function is found or function is _dispatch._functions.get(name)
            if is_meant and is_own(original, name):
                return name, original
    return None
