"""Arithmetic operators, named as in the standard `operator` module."""

from ._dispatch import operation as _operation
from ._spec import Variant as _Variant

_CLOSE_FLOATS = (_Variant("exact", "close"),)

add = _operation("operator.add", "arrays.arithmetic.plus", "a b", inputs="a b", vectorised=True)
sub = _operation("operator.sub", "arrays.arithmetic.minus", "a b", inputs="a b", vectorised=True)
mul = _operation("operator.mul", "arrays.arithmetic.times", "a b", inputs="a b", vectorised=True)
truediv = _operation(
    "operator.truediv", "arrays.arithmetic.over", "a b", inputs="a b", vectorised=True
)
floordiv = _operation(
    "operator.floordiv", "arrays.arithmetic.floored", "a b", inputs="a b", vectorised=True
)
mod = _operation("operator.mod", "arrays.arithmetic.modulo", "a b", inputs="a b", vectorised=True)
pow = _operation(
    "operator.pow",
    "arrays.transcendental.raised",
    "a b",
    inputs="a b",
    variants=_CLOSE_FLOATS,
    vectorised=True,
)
matmul = _operation(
    "operator.matmul", "arrays.products.at", "a b", inputs="a b", variants=_CLOSE_FLOATS
)
neg = _operation("operator.neg", "arrays.arithmetic.negated", "a", vectorised=True)

iadd = _operation(
    "operator.iadd", "arrays.arithmetic.add_in_place", "a b", inputs="a b", aliases=True
)
isub = _operation(
    "operator.isub", "arrays.arithmetic.subtract_in_place", "a b", inputs="a b", aliases=True
)
imul = _operation(
    "operator.imul", "arrays.arithmetic.multiply_in_place", "a b", inputs="a b", aliases=True
)
itruediv = _operation(
    "operator.itruediv", "arrays.arithmetic.divide_in_place", "a b", inputs="a b", aliases=True
)
