"""Arithmetic operators, named as in the standard `operator` module."""

from ._dispatch import operation as _operation

add = _operation("operator.add", "arithmetic.plus", "a b", inputs="a b")
sub = _operation("operator.sub", "arithmetic.minus", "a b", inputs="a b")
mul = _operation("operator.mul", "arithmetic.times", "a b", inputs="a b")
truediv = _operation("operator.truediv", "arithmetic.over", "a b", inputs="a b")
floordiv = _operation("operator.floordiv", "arithmetic.floor_divide", "a b", inputs="a b")
neg = _operation("operator.neg", "arithmetic.negative", "a")

iadd = _operation("operator.iadd", "arithmetic.add_in_place", "a b", inputs="a b", aliases=True)
isub = _operation(
    "operator.isub", "arithmetic.subtract_in_place", "a b", inputs="a b", aliases=True
)
imul = _operation(
    "operator.imul", "arithmetic.multiply_in_place", "a b", inputs="a b", aliases=True
)
itruediv = _operation(
    "operator.itruediv", "arithmetic.divide_in_place", "a b", inputs="a b", aliases=True
)
