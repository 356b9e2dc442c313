"""Compares calls 1, 2, 4, 8... of each kind with the installed original.

The schedule takes no lock. A race between threads can repeat a check or shift it by a call, but
no call goes unchecked before the first check has passed.
"""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from typing import Any

from . import _reasons
from ._array import Array, is_plain_array
from ._reasons import Declined, require
from ._spec import Parity

#: A `close` result is within this share of the original's peak.
CLOSE = 1e-5

#: Tests of kernels turn this off, so that the check cannot hide a wrong kernel.
enabled = True

_schedules: dict[Hashable, Schedule] = {}
#: Operations and modes that have failed, each with the schedule that found it.
_failed: dict[tuple[str, int | None], Schedule] = {}


class Schedule:
    def __init__(self, source: str, mode: int | None, original: object) -> None:
        self.source = source
        self.mode = mode
        self.original = original
        self.calls = 0
        self.next_check = 1

    def is_due(self) -> bool:
        if enabled and self.calls + 1 >= self.next_check:
            return True
        self.calls += 1
        return False

    def judge(
        self, actual: Any, expected: Any, parity: Parity, tolerance: float, inputs: list[Array]
    ) -> None:
        """Record the outcome of a check that was due. Declines on a mismatch."""
        if not agrees(actual, expected, parity, tolerance):
            if _failed.setdefault((self.source, self.mode), self) is self:
                warnings.warn(
                    f"codedag: the kernel for {self.source} disagrees with the installed library "
                    f"on {inputs[0].dtype} input on {inputs[0].device}, so the original will run "
                    "from now on. CODEDAG_DEVICE=off turns every kernel off.",
                    RuntimeWarning,
                    stacklevel=5,
                )
            raise Declined(_reasons.MISMATCH)
        if not all(map(_is_constant, _bulk(inputs))):
            self.calls += 1
            self.next_check = 1 << self.calls.bit_length()


def schedule(source: str, mode: int | None, original: object, inputs: list[Array]) -> Schedule:
    """The schedule for this kind of call. Declines if the operation has failed in this mode."""
    require((source, mode) not in _failed, _reasons.MISMATCH)
    kinds = tuple((array.dtype, _channels(array)) for array in inputs)
    key = (source, mode, kinds, inputs[0].device)
    found = _schedules.get(key)
    # Checks against a function that has since been patched say nothing of its replacement.
    if found is None or found.original is not original:
        found = _schedules[key] = Schedule(source, mode, original)
    return found


def agrees(actual: Any, expected: Any, parity: Parity, tolerance: float = 0) -> bool:
    import numpy as np

    if type(actual) is not type(expected):
        return False
    if isinstance(actual, tuple):
        return len(actual) == len(expected) and all(
            agrees(ours, theirs, parity, tolerance)
            for ours, theirs in zip(actual, expected, strict=True)
        )
    if not is_plain_array(actual):
        return bool(actual == expected)
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    with np.errstate(all="ignore"):
        if parity == "exact":
            return bool(np.array_equal(actual, expected, equal_nan=actual.dtype.kind == "f"))
        wide = expected.astype(np.float64)
        limit = tolerance if parity == "approximate" else CLOSE * np.abs(wide).max()
        return bool(np.abs(actual - wide).max() <= limit < np.inf)


def _channels(array: Array) -> int:
    # Capped, or every length of a waveform batch would be a kind of its own.
    return min(array.shape[2], 5) if len(array.shape) == 3 else 1


def _bulk(inputs: list[Array]) -> list[Array]:
    largest = max(array.size for array in inputs)
    return [array for array in inputs if array.size == largest]


def _is_constant(array: Array) -> bool:
    """Whether it is one value, or one colour, throughout."""
    host = array.download() if array.host is None else array.host
    if host.ndim != 3:
        return bool((host == host.flat[0]).all())
    return bool((host == host[:1, :1]).all() or (host == host[:, :1, :1]).all())
