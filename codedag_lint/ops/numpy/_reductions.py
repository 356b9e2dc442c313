"""NumPy's reductions and matrix products."""

from .._dispatch import operation as _operation
from .._spec import Variant as _Variant

_CLOSE_FLOATS = (_Variant("exact", "close"),)

mean, sum, prod = (
    _operation(
        f"numpy.{name}",
        f"arrays.reductions.{kernel}",
        "a axis dtype out keepdims",
        writes="out",
        variants=_CLOSE_FLOATS,
    )
    for name, kernel in (("mean", "mean"), ("sum", "total"), ("prod", "prod"))
)
std, var = (
    _operation(
        f"numpy.{name}",
        f"arrays.reductions.{name}",
        "a axis dtype out ddof keepdims",
        writes="out",
        variants=(_Variant("close", "close"),),
    )
    for name in ("std", "var")
)
max, min, amax, amin = (
    _operation(
        f"numpy.{name}", f"arrays.ordering.a{name[-3:]}", "a axis out keepdims", writes="out"
    )
    for name in ("max", "min", "amax", "amin")
)
argmax, argmin = (
    _operation(f"numpy.{name}", f"arrays.ordering.{name}", "a axis out", writes="out")
    for name in ("argmax", "argmin")
)
argsort = _operation("numpy.argsort", "arrays.ordering.argsort", "a axis kind order")
median = _operation(
    "numpy.median", "arrays.ordering.median", "a axis out overwrite_input keepdims", writes="out"
)

dot, matmul = (
    _operation(
        f"numpy.{name}",
        f"arrays.products.{name}",
        f"{inputs} out",
        inputs=inputs,
        writes="out",
        variants=_CLOSE_FLOATS,
    )
    for name, inputs in (("dot", "a b"), ("matmul", "x1 x2"))
)
