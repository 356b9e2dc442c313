"""Replaces parts of torch so that a script sees one thing and torch itself another."""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from codedag_lint.migration.importing import ImportWatch
from codedag_lint.simulator.internals import disguise

Function = Callable[..., Any]


@cache
def _is_disguised(module: str) -> bool:
    return module.startswith(disguise.RELAYS) or module.partition(".")[0] not in (
        "torch",
        "codedag_lint",
    )


def sees_gpus(depth: int = 1) -> bool:
    """Whether the caller's caller is shown GPUs. Libraries are, as the script is."""
    try:
        return _is_disguised(sys._getframe(depth + 1).f_globals.get("__name__") or "")
    except ValueError:  # Called from a thread of C++.
        return False


def wrap(owner: object, name: str) -> Callable[[Function], Function]:
    """Decorates a function that replaces `owner.name`, and is passed the original first."""

    def install(function: Function) -> Function:
        original = getattr(owner, name)

        @wraps(original)
        def wrapper(*values: Any, **options: Any) -> Any:
            return function(original, *values, **options)

        setattr(owner, name, wrapper)
        return wrapper

    return install


def two_faced(owner: object, name: str, shown: Function, real: Function | None = None) -> None:
    """The script calls `shown`. torch calls `real`, or else what was there."""
    original = getattr(owner, name)
    real = real or original

    @wraps(original)
    def either(*values: Any, **options: Any) -> Any:
        return (shown if sees_gpus() else real)(*values, **options)

    setattr(owner, name, either)
    disguise.script_as(either, original)


def stand_in(owner: object, name: str, make: Function) -> None:
    """For a class of C++: the script's calls go to `make`, and all else to the real class."""
    real = getattr(owner, name)
    base: Any = type(real)

    class Meta(base):  # type: ignore[misc]
        def __call__(cls, *values: Any, **options: Any) -> Any:
            if cls is not double:
                return super().__call__(*values, **options)
            return (make if sees_gpus() else real)(*values, **options)

        def __instancecheck__(cls, value: object) -> bool:
            return issubclass(type(value), cls)

        def __subclasscheck__(cls, other: type) -> bool:
            return issubclass(other, real) if cls is double else type.__subclasscheck__(cls, other)

        def __eq__(cls, other: object) -> bool:
            return cls is other or (cls is double and other is real)

        def __hash__(cls) -> int:
            return hash(real) if cls is double else id(cls)

    double: Any = None
    members = {"__module__": real.__module__, "__doc__": real.__doc__}
    try:
        double = Meta(name, (real,), members)
    except TypeError:  # `torch.device` cannot be subclassed.
        double = Meta(name, (), members)
    setattr(owner, name, double)
    disguise.script_as(double, real)


def when_imported(module: str, patch: Callable[[Any], object]) -> None:
    """For parts of torch that take long to import, and that few scripts use."""

    def imported() -> None:
        if module in sys.modules and module not in watch.loading and waiting:
            waiting.pop()(sys.modules[module])
            watch.remove()

    waiting = [patch]
    watch = ImportWatch([f"{module}.*"], imported)
    imported()


def returning(value: object) -> Function:
    return lambda *_values, **_options: value
