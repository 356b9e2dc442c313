"""Compares calls 1, 2, 4, 8... of each kind with the installed original.

The schedule takes no lock. A race between threads can repeat a check or shift it by a call, but
no call goes unchecked before the first check has passed.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from . import _forms, _reasons, _tolerance
from ._array import Array, is_plain_array
from ._reasons import Declined, require

if TYPE_CHECKING:
    from ._call import Call
    from ._parity import Mode
    from ._tolerance import Tolerance

#: A `close` result is within this share of the original's peak.
CLOSE = _tolerance.CLOSE.relative

#: Tests of kernels turn this off, so that the check cannot hide a wrong kernel.
enabled = True

_schedules: dict[Hashable, Schedule] = {}
#: Operations and modes that have failed, each with the schedule that found it.
_failed: dict[tuple[str, Mode], Schedule] = {}


class Schedule:
    def __init__(self, call: Call, mode: Mode, tolerance: Tolerance, first: Array) -> None:
        self.source = call.spec.source
        self.original = call.original
        self.mode = mode
        self.tolerance = tolerance
        self.subject = f"{first.dtype} input on {first.device}"
        self.calls = 0
        self.next_check = 1

    def is_due(self) -> bool:
        if enabled and self.calls + 1 >= self.next_check:
            return True
        self.calls += 1
        return False

    def judge(self, actual: Any, expected: Any, inputs: list[Array]) -> None:
        """Record the outcome of a check that was due. Declines on a mismatch."""
        if not agrees(actual, expected, self.tolerance):
            if _failed.setdefault((self.source, self.mode), self) is self:
                warnings.warn(
                    f"codedag: the kernel for {self.source} disagrees with the installed library "
                    f"on {self.subject}, so the original will run from now on. "
                    "CODEDAG_DEVICE=off turns every kernel off.",
                    RuntimeWarning,
                    stacklevel=_depth_of_caller(),
                )
            raise Declined(_reasons.MISMATCH)
        if not inputs or not all(map(_is_constant, _bulk(inputs))):
            self.calls += 1
            self.next_check = 1 << self.calls.bit_length()


def _depth_of_caller() -> int:
    depth = 1
    while sys._getframe(depth).f_globals.get("__package__") in (__package__, "torch._dynamo"):
        depth += 1
    return depth


def schedule(call: Call, mode: Mode, tolerance: Tolerance, arrays: list[Array]) -> Schedule:
    """The schedule for this kind of call. Declines if the operation has failed in this mode."""
    source = call.spec.source
    require((source, mode) not in _failed, _reasons.MISMATCH)
    kinds = dict.fromkeys(
        (array.dtype, _channels(array), getattr(array.form, "mode", array.kind), array.batch > 0)
        for array in arrays
    )
    key = (source, mode, tuple(kinds), arrays[0].device)
    found = _schedules.get(key)
    # Checks against a function that has since been replaced say nothing of its replacement.
    if found is None or found.original != call.original:
        found = _schedules[key] = Schedule(call, mode, tolerance, arrays[0])
    return found


def agrees(actual: Any, expected: Any, tolerance: Tolerance) -> bool:
    import numpy as np

    if isinstance(actual, np.generic) and isinstance(expected, np.generic):
        actual, expected = np.asarray(actual), np.asarray(expected)
    if type(actual) is not type(expected):
        return False
    if isinstance(actual, list | tuple):
        return len(actual) == len(expected) and all(
            agrees(ours, theirs, tolerance) for ours, theirs in zip(actual, expected, strict=True)
        )
    if _forms.is_pillow(actual):
        ours, theirs = ((im.mode, im.info, im.getpalette(None)) for im in (actual, expected))
        return ours == theirs and agrees(np.asarray(actual), np.asarray(expected), tolerance)
    if _forms.is_tensor(actual):
        return agrees(actual.numpy(), expected.numpy(), tolerance)
    if not is_plain_array(actual):
        return bool(actual == expected)
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    return tolerance.allows(actual, expected)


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
