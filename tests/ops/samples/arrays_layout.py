"""Random calls of NumPy's casts and views, and of its functions that join or make arrays."""

import numpy as np
from PIL import Image

from tests.ops.samples import Limits
from tests.ops.samples.arrays import named, unary
from tests.ops.samples.draw import NUMPY_DTYPES


def axis_of(draw, array):
    return 7 if draw.chance(0.05) else draw.integer(-array.ndim, array.ndim - 1)


def astype(draw):
    options = draw.maybe(
        0.2, order=draw.pick(*"KCFA"), copy=False, casting=draw.pick("safe", "same_kind")
    )
    return (draw.bulk(), draw.pick(*NUMPY_DTYPES, np.float32, float, int)), options


def conversion(*names):
    def generator(draw):
        source = draw.bulk()
        if draw.chance(0.3):
            channels = draw.pick((), (3,), (4,))
            source = Image.fromarray(draw.values((draw.side(), draw.side(), *channels), "uint8"))
        options = {"order": draw.pick(*"KCFA"), "copy": draw.pick(False, None), "ndmin": 3}
        chosen = {name: options[name] for name in names}
        return (source,), draw.maybe(0.3, dtype=draw.pick(*NUMPY_DTYPES), **chosen)

    return generator


def ordered(draw):
    return (draw.bulk(),), draw.maybe(0.5, order=draw.pick(*"KCFA"))


def transpose(draw):
    array = draw.bulk()
    axes = [int(axis) - draw.pick(0, array.ndim) for axis in draw.rng.permutation(array.ndim)]
    return (array, draw.pick(tuple(axes), axes, None, (0, 0))), {}


def reshape(draw):
    array = draw.bulk()
    shape = draw.pick((-1,), (len(array), -1), (-1, array.shape[-1]), array.shape[::-1], (7, -1))
    return (array, shape), draw.maybe(0.3, order=draw.pick(*"CFA"))


def spread(generator):
    """For a method that also takes a tuple's items one by one."""

    def method(draw):
        (array, items), options = generator(draw)
        return ((array, *(items or ())) if draw.chance(0.5) else (array, items)), options

    return method


def two_axes(draw):
    array = draw.bulk()
    return (array, axis_of(draw, array), axis_of(draw, array)), {}


def some_axes(draw):
    array = draw.bulk()
    return (array, draw.pick(None, -1, (0, -1), axis_of(draw, array))), {}


def rot90(draw):
    (array, *axes), _ = two_axes(draw)
    return (array, draw.integer(-5, 5)), draw.maybe(0.4, axes=tuple(axes))


def split(draw):
    array = draw.bulk()
    axis = draw.integer(-array.ndim, array.ndim - 1)
    return (array, draw.pick(1, 3, array.shape[axis], [1], [1, -1], np.array([2])), axis), {}


def parts(draw, first, axis=None):
    """Arrays that usually differ from the first only along `axis`."""
    found = [first]
    for _ in range(draw.integer(0, 3)):
        shape = list(first.shape)
        if axis is not None or draw.chance(0.05):
            shape[0 if axis is None or draw.chance(0.05) else axis] = draw.integer(1, 9)
        found.append(draw.array(shape, draw.pick(first.dtype, first.dtype, "float32", "int16")))
    return draw.pick(list, tuple)(found)


def concatenate(draw):
    first = draw.bulk()
    axis = draw.integer(-first.ndim, first.ndim - 1)
    arguments = parts(draw, first, axis), draw.pick(axis, axis, axis, None, 7)
    return arguments, draw.maybe(0.1, dtype="float64")


def stack(draw):
    first = draw.bulk()
    return (parts(draw, first), axis_of(draw, first)), draw.maybe(0.1, dtype="float64")


def stack_along(axis):
    def generator(draw):
        first = draw.image() if draw.chance(0.5) else draw.bulk()
        return (parts(draw, first, axis if first.ndim > max(axis, 1) else None),), {}

    return generator


def pad(draw):
    array, mode = draw.bulk(), draw.mode("numpy.pad")
    pairs = draw.rng.integers(0, 9, (array.ndim, 2)).tolist()
    widths = draw.pick(2, (0, 5), pairs, pairs, [[1]] * array.ndim, -1)
    values = draw.pick(114, 0.5, -1, (1, 2), pairs, np.nan)
    options = draw.maybe(0.6, constant_values=values) if mode == "constant" else {}
    return (array, widths, mode), options or draw.maybe(0.05, reflect_type="odd")


def repeat(draw):
    array = draw.bulk()
    return (array, draw.pick(1, 2, 3, 3, 0), draw.pick(None, axis_of(draw, array))), {}


def size(draw):
    sides = draw.side(), draw.side()
    return draw.pick(sides[0], sides, sides, (*sides, 3), [sides[0], 1, 3], (0, 2), -1)


def layout(draw, orders="CF"):
    return draw.maybe(0.6, dtype=draw.pick(*NUMPY_DTYPES), order=draw.pick(*orders))


def fill(draw):
    return draw.pick(draw.scalar(), draw.scalar(), draw.colour(), np.nan)


def like(draw):
    return (draw.bulk(),), layout(draw, "KCFA") | draw.maybe(0.15, shape=size(draw))


def full_like(draw):
    (array,), options = like(draw)
    return (array, fill(draw)), options


def arange(draw):
    start, step = draw.pick((0, 1), (3, 2), (90, -3), (0.5, 0.1), (draw.real(-9, 9), 0.37))
    stop = start + step * draw.pick(draw.side(), draw.real(0, 99))
    bounds = draw.pick((stop,), (start, stop), (start, stop, step), (start, stop, step))
    return bounds, draw.maybe(0.4, dtype=draw.pick(*NUMPY_DTYPES))


def linspace(draw):
    bounds = draw.pick(0, -1, draw.real(-9, 9)), draw.pick(1, 255, draw.real(-9, 99))
    options = draw.maybe(0.4, endpoint=False, dtype=draw.pick(*NUMPY_DTYPES))
    return (*bounds, draw.side()), options | draw.maybe(0.05, retstep=True)


def randint(draw):
    bounds = draw.pick((0, 256), (9, None), (-5, 5), (3, 3))
    return (*bounds, size(draw)), draw.maybe(0.5, dtype=draw.pick("uint8", "int16", "float32"))


def choice(draw):
    options = draw.maybe(0.3, p=draw.pick([0.2, 0, 0.8], [0.5, 0.5, 0.5]))
    return (draw.pick(3, [0, 128, 255], np.float32([0, 0.5, 1])), size(draw)), options


GENERATORS = {
    "numpy.ndarray.astype": astype,
    "numpy.array": conversion("order", "copy", "ndmin"),
    **named("numpy", "asarray asanyarray", conversion("order")),
    "numpy.ascontiguousarray": conversion(),
    **named("numpy ndarray", "copy ravel", ordered),
    "numpy.ndarray.flatten": ordered,
    "numpy.transpose": transpose,
    "numpy.ndarray.transpose": spread(transpose),
    "numpy.reshape": reshape,
    "numpy.ndarray.reshape": spread(reshape),
    **named("numpy", "moveaxis swapaxes", two_axes),
    "numpy.ndarray.swapaxes": two_axes,
    **named("numpy", "squeeze expand_dims flip", some_axes),
    "numpy.ndarray.squeeze": some_axes,
    **named("numpy", "fliplr flipud", unary),
    "numpy.rot90": rot90,
    "numpy.split": split,
    "numpy.concatenate": concatenate,
    "numpy.stack": stack,
    "numpy.vstack": stack_along(0),
    "numpy.hstack": stack_along(1),
    "numpy.dstack": stack_along(2),
    "numpy.pad": pad,
    **named("numpy ndarray", "repeat", repeat),
    **named("numpy", "zeros ones empty", lambda draw: ((size(draw),), layout(draw))),
    "numpy.full": lambda draw: ((size(draw), fill(draw)), layout(draw)),
    **named("numpy", "zeros_like ones_like empty_like", like),
    "numpy.full_like": full_like,
    "numpy.eye": lambda draw: (
        (draw.side(), draw.pick(None, draw.side()), draw.integer(-3, 3)),
        layout(draw),
    ),
    "numpy.arange": arange,
    "numpy.linspace": linspace,
    **named("numpy.random", "rand randn", lambda draw: ((draw.side(), draw.pick(3, 9, -1)), {})),
    **named(
        "numpy.random", "uniform normal", lambda draw: ((0, draw.pick(1, 2.5, -1), size(draw)), {})
    ),
    "numpy.random.randint": randint,
    "numpy.random.choice": choice,
}
LIMITS = {source: Limits(calls=60, thinning=3) for source in GENERATORS if source != "numpy.pad"}
for _name in ("rand", "randn", "uniform", "normal"):
    LIMITS[f"numpy.random.{_name}"] = Limits(calls=20, thinning=3, impossible=((None, False),))
LIMITS["numpy.random.randint"] = Limits(calls=20, thinning=3, impossible=((None, True),))
