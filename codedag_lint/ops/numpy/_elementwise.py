"""NumPy's elementwise functions."""

from .._dispatch import Operation as _Operation
from .._dispatch import operation as _operation
from .._spec import EXACT as _EXACT
from .._spec import Variant as _Variant


def _ufunc(name: str, kernel: str, inputs: str = "x", *, close: bool = False) -> _Operation:
    return _operation(
        f"numpy.{name}",
        f"arrays.{kernel}" if "." in kernel else f"arrays.{kernel}.{name}",
        f"{inputs} out",
        inputs=inputs,
        writes="out",
        in_place=True,
        variants=(_Variant("exact", "close"),) if close else _EXACT,
        vectorised=True,
    )


add, subtract, multiply, divide, true_divide, floor_divide, mod = (
    _ufunc(name, "arithmetic", "x1 x2")
    for name in ("add", "subtract", "multiply", "divide", "true_divide", "floor_divide", "mod")
)
negative, square, sign, floor, ceil, trunc, rint = (
    _ufunc(name, "arithmetic")
    for name in ("negative", "square", "sign", "floor", "ceil", "trunc", "rint")
)
round, around = (
    _operation(
        f"numpy.{name}",
        "arrays.arithmetic.around",
        "a decimals out",
        writes="out",
        in_place=True,
        aliases=True,
        vectorised=True,
    )
    for name in ("round", "around")
)

abs, absolute = (_ufunc(name, "roots.absolute") for name in ("abs", "absolute"))
sqrt = _ufunc("sqrt", "roots")

power = _ufunc("power", "transcendental", "x1 x2", close=True)
exp, log, log2, log10, log1p = (
    _ufunc(name, "transcendental", close=True) for name in ("exp", "log", "log2", "log10", "log1p")
)
sin, cos, tan, sinh, cosh, tanh, arcsin, arccos, arctan = (
    _ufunc(name, "transcendental", close=True)
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan")
)

maximum, minimum, logical_and, logical_or, logical_xor = (
    _ufunc(name, "selection", "x1 x2")
    for name in ("maximum", "minimum", "logical_and", "logical_or", "logical_xor")
)
logical_not = _ufunc("logical_not", "selection")
clip = _operation(
    "numpy.clip", "arrays.selection.clip", "a a_min a_max out", writes="out", in_place=True
)
where = _operation(
    "numpy.where",
    "arrays.selection.where",
    "condition x y",
    inputs="x y condition",
    vectorised=True,
)
