"""NumPy functions."""

from .._dispatch import operation as _operation
from .._namespaces import submodules as _submodules
from .._spec import Variant as _Variant

__getattr__ = _submodules(__name__)

transpose = _operation("numpy.transpose", "arrays.layout.transpose", "a axes", aliases=True)
ascontiguousarray = _operation(
    "numpy.ascontiguousarray", "arrays.layout.ascontiguousarray", "a dtype", aliases=True
)
clip = _operation(
    "numpy.clip", "arrays.arithmetic.clip", "a a_min a_max out", writes="out", in_place=True
)

add, subtract, multiply, divide, true_divide = (
    _operation(
        f"numpy.{name}",
        f"arrays.arithmetic.{name}",
        "x1 x2 out",
        inputs="x1 x2",
        writes="out",
        in_place=True,
        vectorised=True,
    )
    for name in ("add", "subtract", "multiply", "divide", "true_divide")
)

mean = _operation(
    "numpy.mean",
    "arrays.reductions.mean",
    "a axis dtype out keepdims",
    writes="out",
    variants=(_Variant("exact", "close"),),
)
concatenate = _operation(
    "numpy.concatenate",
    "arrays.joining.concatenate",
    "arrays axis out",
    inputs="*arrays",
    writes="out",
)
zeros = _operation(
    "numpy.zeros", "arrays.creation.zeros", "shape dtype order", creates=True, numpy_device=True
)
