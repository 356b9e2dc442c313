"""Random calls of NumPy's elementwise functions and reductions, and of operators."""

import numpy as np

from tests.ops.samples import Limits
from tests.ops.samples.draw import NUMPY_DTYPES


def named(owners, names, generator):
    owners = owners.replace("ndarray", "numpy.ndarray").split()
    return {f"{owner}.{name}": generator for owner in owners for name in names.split()}


def keywords(draw):
    return draw.maybe(
        0.08,
        dtype=draw.pick("float32", "float64", "int16"),
        order=draw.pick(*"KCFA"),
        casting=draw.pick("unsafe", "safe"),
        where=True,
    )


def ufunc(generator):
    return lambda draw: (generator(draw)[0], keywords(draw))


def unary(draw):
    return (draw.bulk(),), {}


def within(low, high):
    """Mostly values for which the function is defined and does not overflow."""

    def generator(draw):
        array = draw.bulk()
        if array.dtype.kind != "b" and draw.chance(0.8):
            least = max(low, 0) if array.dtype.kind == "u" else low
            array = np.empty_like(array)
            array[...] = draw.rng.uniform(least, high, array.shape)
        return (array,), keywords(draw)

    return generator


def magnitude(draw):
    if draw.chance(0.6):
        return ufunc(unary)(draw)
    shape, dtype = (draw.side(), draw.side()), draw.pick("float32", "float64")
    parts = np.stack([draw.values(shape, dtype), draw.values(shape, dtype)], -1)
    values = parts.view(np.result_type(dtype, np.complex64))[..., 0]
    return (draw.pick(values, values.T, values[::2], values[::-1]),), {}


def rounding(draw):
    return (draw.bulk(), draw.pick(0, 0, 0, 1, 3, -1, 30))[: draw.integer(1, 2)], {}


def clip(draw):
    array = draw.bulk()
    low = draw.pick(0, 0, 0.0, None, 0.1, -1, 20, np.nan, draw.partner(array))
    return (array, low, draw.pick(1, 255, 255, None, 0.9, 300, draw.partner(array))), {}


def binary(draw):
    array = draw.bulk()
    operands = (array, draw.partner(array))
    return (operands[::-1] if draw.chance(0.25) else operands), {}


def power(draw):
    if draw.chance(0.3):
        return binary(draw)
    (array,), _ = within(0, 9)(draw)
    operands = array, draw.pick(2, 2, 3, 0.5, 2.0, 2.2, -1, 0, 1, np.float32(1.5))
    return (operands[::-1] if draw.chance(0.2) else operands), {}


def in_place(draw):
    if draw.chance(0.5):
        return binary(draw)
    array = draw.values((draw.side(), draw.side(), 3), "float32")
    return (array, draw.partner(array)), {}


def where(draw):
    operands, _ = binary(draw)
    shape = max(map(np.shape, operands), key=len)
    mask = draw.array(draw.pick(shape, shape[-1:]), draw.pick("bool", "bool", "uint8", "float32"))
    return (mask, *operands), {}


def reduction(**options):
    def generator(draw):
        axis = draw.pick(None, None, 0, -1, -1, (0, -1), draw.integer(-1, 4))
        chosen = {name: draw.pick(*values) for name, values in options.items()}
        return (draw.bulk(), axis), draw.maybe(0.25, keepdims=True, **chosen)

    return generator


def argsort(draw):
    kind = draw.pick("stable", "stable", None)
    return (draw.bulk(), draw.pick(-1, 0, None, 3)), {"kind": kind}


def product(draw):
    inner, dtype = draw.side(), draw.pick(*NUMPY_DTYPES)
    left = draw.pick((), (draw.side(),), (draw.side(),), (2, draw.side()))
    right = draw.pick((inner,), (inner, 3), (inner, draw.side()), (2, inner, 3), (5, 1, inner, 2))
    other = draw.pick(dtype, dtype, "float32", "float64")
    return (draw.array((*left, inner + draw.chance(0.05)), dtype), draw.array(right, other)), {}


_ACCUMULATORS = ("float64", "float32", "int32", "uint8")
GENERATORS = {
    **named("numpy", "add subtract multiply divide true_divide floor_divide mod", ufunc(binary)),
    **named("numpy", "maximum minimum logical_and logical_or logical_xor", ufunc(binary)),
    **named("numpy", "negative square sign floor ceil trunc rint logical_not", ufunc(unary)),
    **named("numpy", "abs absolute", magnitude),
    **named("numpy", "sqrt log log2 log10 log1p", within(1, 120)),
    **named("numpy", "exp sin cos tan sinh cosh tanh arctan", within(-9, 9)),
    **named("numpy", "arcsin arccos", within(-1, 1)),
    **named("numpy ndarray", "round", rounding),
    **named("numpy ndarray", "clip", clip),
    "numpy.around": rounding,
    "numpy.power": ufunc(power),
    "numpy.where": where,
    **named("operator", "add sub mul truediv floordiv mod", binary),
    **named("operator", "iadd isub imul itruediv", in_place),
    "operator.pow": power,
    "operator.neg": unary,
    **named("numpy ndarray", "mean sum prod", reduction(dtype=_ACCUMULATORS)),
    **named("numpy ndarray", "std var", reduction(dtype=_ACCUMULATORS[:2], ddof=(1, 2))),
    **named("numpy ndarray", "max min argmax argmin", reduction()),
    **named("numpy", "amax amin median", reduction()),
    **named("numpy ndarray", "argsort", argsort),
    **named("numpy ndarray", "dot", product),
    "numpy.matmul": ufunc(product),
    "operator.matmul": product,
}
LIMITS = {
    source: Limits(calls=50, thinning=3)
    for source in GENERATORS
    if GENERATORS[source] is not in_place
}
# NumPy refuses to divide integers in place.
LIMITS["operator.itruediv"] = Limits(impossible=((None, False),))
