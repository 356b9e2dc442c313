"""Moves the end of a dataset's work on each sample to the batch.

The functions mark that tail. They do nothing except while `DataLoader`, whose first use imports
torch, reads a sample for a batch that it will finish.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from . import _kept
from ._tails import permits
from ._tails.samples import finished, is_pending, paths

__all__ = ["accepts", "defer", "give", "step", "store"]

_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def defer(image: _Value) -> _Value:
    """The image, or a stand-in that notes the steps that follow and leaves them to the batch."""
    image = _kept.to_host(image)
    if not permits.covers(sys._getframe(1)):
        return image
    from ._tails.deferred import begin

    return begin(image)  # type: ignore[no-any-return]


def step(function: _Function, *parts: Any) -> _Function:
    """The function or transform, in a form that may take and give a deferred image.

    If the result is a container, `parts` says where in it an image may stay deferred: each a key,
    an index, `...` for any, or a tuple of those.
    """
    if not permits.covers(sys._getframe(1)):
        return function
    from ._tails.calls import call_for

    return partial(call_for, paths(parts) or ((),), function)  # type: ignore[return-value]


def give(sample: _Value) -> _Value:
    """The argument of a call through `step`, which the caller will not look at again."""
    if permits.covers(sys._getframe(1)) and permits.fetch.ledger:
        permits.fetch.ledger.given.append(sample)
    return sample


def store(image: _Value, sample: object) -> _Value:
    """The image to assign to a key of `sample`. It stays deferred if that dict was given up."""
    ledger = permits.fetch.ledger
    if is_pending(image) and not (ledger and ledger.admits(sample)):
        return finished(image)  # type: ignore[no-any-return]
    return _kept.to_host(image)  # type: ignore[no-any-return]


def accepts(*parameters: Any) -> Callable[[_Function], _Function]:
    """Declares that a function does nothing but steps of a tail with these parameters.

    A tuple names a parameter, and the keys that lead to the image in it.
    """

    def declare(function: _Function) -> _Function:
        # With the code, because `functools.wraps` copies the attribute to other functions.
        vars(function)[permits.ACCEPTS] = (hash(function.__code__), paths(parameters))
        return function

    return declare


def __getattr__(name: str) -> Any:
    if name != "DataLoader":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._tails.loader import DataLoader

    return DataLoader
