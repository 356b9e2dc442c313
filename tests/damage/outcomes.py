"""Runs a generated program, and describes all that it could show to other code."""

import itertools
import random
import warnings
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
from PIL import Image

from codedag_lint.ops import _attempt, _kept, _tolerance
from codedag_lint.ops._array import Array


class Floats:
    """Equal within what a chain of close steps can add up to."""

    def __init__(self, values):
        self.values = np.array(values)

    def __eq__(self, other):
        peak = np.abs(self.values[np.isfinite(self.values)]).max(initial=255)
        return isinstance(other, Floats) and np.allclose(
            self.values, other.values, rtol=0, atol=1e-3 * peak, equal_nan=True
        )

    def __repr__(self):
        return repr(self.values.tolist())


def _leaves(value):
    if type(value) is _kept.KeptOnDevice or isinstance(value, _kept.KeptValueError):
        yield f"a device value escaped: {value!r}"
    elif isinstance(value, BaseException):
        yield from _leaves([type(value).__name__, *value.args])
    elif isinstance(value, list | tuple):
        yield type(value).__name__
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _described(value):
    if isinstance(value, Image.Image):
        return value.mode, value.size, dict(value.info), value.tobytes()
    if not isinstance(value, np.ndarray | np.generic):
        return value
    values = Floats(value) if value.dtype.kind == "f" else value.tolist()
    strides = [step for step, size in zip(value.strides, value.shape, strict=True) if size > 1]
    return type(value), value.dtype, value.shape, strides, value.flags.writeable, values


def _tried(function):
    try:
        return function()
    except Exception as error:
        return error


def _inputs(flag):
    rng = np.random.default_rng(flag)
    a, b, x, p = (rng.integers(0, 256, (6, 6, 3), np.uint8) for _ in range(4))
    x[:4, :4] = 99  # A filter leaves this flat, and the grammar compares with it.
    return a, b, rng.integers(0, 256, (6, 6), np.uint8), np.float32(x), Image.fromarray(p), flag


def outcome(code, flag):
    given, held, events, later = _inputs(flag), [], [], []
    ticks, turns, coin = itertools.count(), iter([1, 1, 0] * 4), random.Random(flag)
    box = SimpleNamespace(image=None, items={})

    def see(*values):
        held.append(values)
        events.extend(map(_described, _leaves(values)))

    names = {
        "given": given,
        "see": see,
        "later": later,
        "box": box,
        "tick": lambda: next(ticks) % 6,
        "again": lambda: next(turns, 0),
        "coin": lambda: coin.random() < 0.5,
        "fail": lambda condition: {False: 0}[bool(condition)],
    }
    np.random.seed(flag)
    with warnings.catch_warnings(action="ignore"):
        error = _tried(lambda: exec(code, names))
        held += [_tried(each) for each in later]
    left = [error, names.get("result"), given, held, box.image, *box.items.values()]
    values = list(_leaves(left))
    bulk = [each for each in values if isinstance(each, np.ndarray | Image.Image)]
    sharing = [
        (one is other, type(one) is type(other) is np.ndarray and np.shares_memory(one, other))
        for one, other in itertools.combinations(bulk[:40], 2)
    ]
    return [*map(_described, values), *events, sharing, next(ticks), np.random.rand()]


@contextmanager
def unkind_device(failures, seed):
    """A share of its kernels fail, and its close results use most of their tolerance.

    It takes the place of the self-check, which would hide a wrong kernel.
    """
    rng = random.Random(seed)

    def verify(schedule, calls, results):
        if rng.random() < failures:
            raise MemoryError
        for result in results if schedule.tolerance == _tolerance.CLOSE else ():
            if type(result) is Array and result.dtype.kind == "f":
                result._tensor = result.tensor * (1 + rng.choice([-1, 1]) * 2**-18)

    with mock.patch.object(_attempt, "verify", verify):
        yield


def disagreement(original, fixed):
    """What the fixed program does otherwise, or None. `CODEDAG_DEVICE` must be `cpu`."""
    old, new = (compile(text, "pipeline", "exec") for text in (original, fixed))
    for flag in (0, 1):
        expected = outcome(old, flag)
        for failures in (0, 0.3):
            with unkind_device(failures, flag):
                actual = outcome(new, flag)
            for one, other in itertools.zip_longest(expected, actual):
                if one != other:
                    return f"{flag=}, {failures=}: {one!r:.300} became {other!r:.300}"
    return None
