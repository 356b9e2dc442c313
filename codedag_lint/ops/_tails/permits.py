"""Which code may defer: only a function that the loader, or a `step` of such a function, called.

The caller's frame is the permit. So it cannot leak to a nested `self[j]`, to a base class, to
another thread, or past an exception.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from types import FrameType, FunctionType, GeneratorType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .ledger import Ledger

#: The attribute in which `accepts` notes a function's parameters. A program may load two copies of
#: this package, and one's marks do not know the other's stand-ins.
ACCEPTS = f"__accepts_{__package__}__"


class _Fetch(threading.local):
    #: The fewest elements that are worth deferring in the fetch under way. None defers nothing.
    smallest: int | None = None
    #: The batch will go to an accelerator in one piece, so single calls should not.
    keeps_to_host = False
    #: A device will finish the batch, and can take steps that the host would gain nothing by.
    takes_mixes = False
    #: Whether each transform, by its identity, is the library's own. It is asked once for a batch.
    intact: dict[int, tuple[Any, bool]] | None = None
    #: That of the sample being read.
    ledger: Ledger | None = None
    #: The generator whose next item reaches the loader through nothing but `yield from`.
    delegate: FrameType | None = None


fetch = _Fetch()
#: Set by `--verify`. It chooses each loader's `route`, is told of each step through the context
#: `stepping`, and is asked whether an image `may_defer`.
observer: Any = None


def enter(function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a plain function, which may then defer. Anything else could hide a cache."""
    return function(*args, **kwargs)


def _resume(generator: Any) -> Any:
    """A generator that is yet to be started by `yield from` gives its first item finished."""
    inner, before = generator, fetch.delegate
    while type(inner.gi_yieldfrom) is GeneratorType:
        inner = inner.gi_yieldfrom
    fetch.delegate = inner.gi_frame
    try:
        return next(generator)
    finally:
        fetch.delegate = before


def advance(iterator: Iterator[Any]) -> Any:
    """The next item, which a generator or a plain `__next__` may defer."""
    if type(iterator) is GeneratorType:
        return _resume(iterator)
    method = plain_method(iterator, "__next__")
    return enter(method, iterator) if method else next(iterator)


def plain_method(owner: object, name: str) -> FunctionType | None:
    """The method of the object's class, if that is an ordinary function."""
    for cls in type(owner).__mro__:
        if name in vars(cls):
            method = vars(cls)[name]
            return method if type(method) is FunctionType else None
    return None


def covers(frame: FrameType) -> bool:
    # Before Python 3.12, these have frames of their own.
    while frame.f_code.co_name in ("<listcomp>", "<dictcomp>") and frame.f_back:
        frame = frame.f_back
    caller = frame.f_back
    return frame is fetch.delegate or (
        caller is not None
        and (caller.f_code is enter.__code__ or caller.f_code is _resume.__code__)
    )


def accepted(function: FunctionType) -> tuple[tuple[Any, ...], ...]:
    """Where the function takes deferred images: each a parameter, and a path into its value."""
    code, parameters = vars(function).get(ACCEPTS, (None, ()))
    return tuple(parameters) if parameters and code == hash(function.__code__) else ()
