"""Arithmetic operators, named as in the standard `operator` module."""

from ._dispatch import operation as _operation

add = _operation("operator.add", "arithmetic.add", "a b", inputs="a b")
sub = _operation("operator.sub", "arithmetic.subtract", "a b", inputs="a b")
mul = _operation("operator.mul", "arithmetic.multiply", "a b", inputs="a b")
truediv = _operation("operator.truediv", "arithmetic.divide", "a b", inputs="a b")
floordiv = _operation("operator.floordiv", "arithmetic.floor_divide", "a b", inputs="a b")
neg = _operation("operator.neg", "arithmetic.negative", "a")

iadd = _operation("operator.iadd", "arithmetic.add_in_place", "a b", inputs="a b")
isub = _operation("operator.isub", "arithmetic.subtract_in_place", "a b", inputs="a b")
imul = _operation("operator.imul", "arithmetic.multiply_in_place", "a b", inputs="a b")
itruediv = _operation("operator.itruediv", "arithmetic.divide_in_place", "a b", inputs="a b")
