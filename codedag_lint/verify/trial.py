"""Runs a migrated call alone, on copies of the golden input, and leaves no trace of that."""

import copy
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from codedag_lint.ops._array import Array
from codedag_lint.verify.values import is_a, is_kept

_GENERATORS = (("random", "Random"), ("numpy.random", "Generator"), ("numpy.random", "RandomState"))


class NotRepeatable(Exception):
    """An argument cannot be given to two calls."""


def duplicate(value: Any, copies: dict[int, Any]) -> Any:
    """A value that a call may write to or draw from. Raises NotRepeatable.

    An array that is given twice, as source and destination, is still one array.
    """
    if id(value) not in copies:
        copies[id(value)] = _duplicate(value, copies)
    return copies[id(value)]


def _duplicate(value: Any, copies: dict[int, Any]) -> Any:
    if is_kept(value) or isinstance(value, Iterator):
        raise NotRepeatable
    if type(value) in (list, tuple):
        return type(value)(duplicate(item, copies) for item in value)
    if type(value) is dict:
        return {key: duplicate(item, copies) for key, item in value.items()}
    if is_a(value, "numpy", "ndarray"):
        return _array(value)
    if is_a(value, "torch", "Tensor"):
        return value.detach().clone().requires_grad_(value.requires_grad)
    if is_a(value, "torch", "Generator"):
        return type(value)(value.device).set_state(value.get_state())
    if is_a(value, "PIL.Image", "Image"):
        return value.copy()
    return copy.deepcopy(value) if any(is_a(value, *each) for each in _GENERATORS) else value


def _array(array: Any) -> Any:
    """With the same strides, because a kernel may be wrong for only some layouts."""
    if type(array) is not sys.modules["numpy"].ndarray or array.dtype.hasobject:
        return array.copy()
    twin = Array.on_host(array).blank()
    twin[...] = array
    twin.flags.writeable = array.flags.writeable
    return twin


def _streams() -> Iterator[tuple[Callable[[], Any], Callable[[Any], object]]]:
    yield random.getstate, random.setstate
    if hasattr(numpy := sys.modules.get("numpy.random"), "set_state"):
        yield numpy.get_state, numpy.set_state  # type: ignore[union-attr]
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "set_rng_state"):
        yield torch.get_rng_state, torch.set_rng_state
        if torch.cuda.is_initialized():
            yield torch.cuda.get_rng_state, torch.cuda.set_rng_state


@contextmanager
def same_random_numbers_after() -> Iterator[None]:
    states = [(restore, read()) for read, restore in _streams()]
    try:
        yield
    finally:
        for restore, state in states:
            restore(state)
