"""NumPy functions."""

from ._dispatch import operation as _operation

transpose = _operation("numpy.transpose", "layout.transpose", "a axes", aliases=True)
ascontiguousarray = _operation(
    "numpy.ascontiguousarray", "layout.ascontiguousarray", "a dtype", aliases=True
)
clip = _operation("numpy.clip", "arithmetic.clip", "a a_min a_max out", writes="out", in_place=True)

add, subtract, multiply, divide, true_divide = (
    _operation(
        f"numpy.{name}",
        f"arithmetic.{name}",
        "x1 x2 out",
        inputs="x1 x2",
        writes="out",
        in_place=True,
    )
    for name in ("add", "subtract", "multiply", "divide", "true_divide")
)
