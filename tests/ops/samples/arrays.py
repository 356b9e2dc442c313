"""Random calls of NumPy and of operators."""

import numpy as np

from tests.ops.samples import Limits
from tests.ops.samples.draw import NUMPY_DTYPES


def astype(draw):
    options = draw.maybe(
        0.2, order=draw.pick(*"KCFA"), copy=False, casting=draw.pick("safe", "same_kind")
    )
    return (draw.bulk(), draw.pick(*NUMPY_DTYPES, np.float32, float, int)), options


def transpose(draw):
    array = draw.bulk()
    axes = [int(axis) - draw.pick(0, array.ndim) for axis in draw.rng.permutation(array.ndim)]
    return (array, draw.pick(tuple(axes), axes, None, (0, 0))), {}


def transpose_method(draw):
    (array, axes), _ = transpose(draw)
    return ((array, *(axes or ())) if draw.chance(0.5) else (array, axes)), {}


def clip(draw):
    array = draw.bulk()
    low = draw.pick(0, 0, 0.0, None, 0.1, -1, 20, np.nan, draw.partner(array))
    return (array, low, draw.pick(1, 255, 255, None, 0.9, 300, draw.partner(array))), {}


def binary(draw):
    array = draw.bulk()
    operands = (array, draw.partner(array))
    return (operands[::-1] if draw.chance(0.25) else operands), {}


def in_place(draw):
    if draw.chance(0.5):
        return binary(draw)
    array = draw.values((draw.side(), draw.side(), 3), "float32")
    return (array, draw.partner(array)), {}


def reduction(draw):
    array = draw.bulk()
    axis = draw.pick(None, None, 0, -1, (0, -1), draw.integer(-1, 4))
    return (array, axis), draw.maybe(0.3, keepdims=True)


def concatenate(draw):
    first = draw.bulk()
    axis = draw.integer(-first.ndim, first.ndim - 1)
    parts = [first]
    for _ in range(draw.integer(0, 3)):
        shape = list(first.shape)
        shape[0 if draw.chance(0.05) else axis] = draw.integer(1, 9)
        parts.append(draw.array(shape, draw.pick(first.dtype, first.dtype, "float32", "int16")))
    return (draw.pick(list, tuple)(parts), draw.pick(axis, axis, axis, None, 7)), {}


def zeros(draw):
    shape = draw.pick(draw.side(), (draw.side(), draw.side()), [draw.side(), 1, 3], (0, 2), -1)
    return (shape,), draw.maybe(0.6, dtype=draw.pick(*NUMPY_DTYPES), order=draw.pick(*"CF"))


GENERATORS = {
    "numpy.mean": reduction,
    "numpy.concatenate": concatenate,
    "numpy.zeros": zeros,
    "numpy.ndarray.astype": astype,
    "numpy.ndarray.transpose": transpose_method,
    "numpy.ndarray.copy": lambda draw: ((draw.bulk(),), draw.maybe(0.5, order=draw.pick(*"KCFA"))),
    "numpy.ndarray.clip": clip,
    "numpy.transpose": transpose,
    "numpy.ascontiguousarray": lambda draw: ((draw.bulk(),), draw.maybe(0.4, dtype="float32")),
    "numpy.clip": clip,
    "operator.neg": lambda draw: ((draw.bulk(),), {}),
    **{f"numpy.{name}": binary for name in ("add", "subtract", "multiply", "divide")},
    "numpy.true_divide": binary,
    **{f"operator.{name}": binary for name in ("add", "sub", "mul", "truediv", "floordiv")},
    **{f"operator.{name}": in_place for name in ("iadd", "isub", "imul", "itruediv")},
}
# NumPy refuses to divide integers in place.
LIMITS = {"operator.itruediv": Limits(impossible=((None, False),))}
