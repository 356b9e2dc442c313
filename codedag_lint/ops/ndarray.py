"""Methods of NumPy arrays, with the receiver first. Any other receiver's own method runs."""

from typing import Any as _Any

from ._dispatch import Operation as _Operation
from ._dispatch import operation as _operation
from ._spec import Variant as _Variant

_CLOSE_FLOATS = (_Variant("exact", "close"),)
_CLOSE = (_Variant("close", "close"),)


def _method(name: str, kernel: str, parameters: str = "", **traits: _Any) -> _Operation:
    writes = "out" if "out" in parameters.split() else ""
    source = f"numpy.ndarray.{name}"
    return _operation(source, f"arrays.{kernel}", f"self {parameters}", writes=writes, **traits)


astype = _method("astype", "conversion.astype", "dtype order casting subok copy", aliases=True)
copy = _method("copy", "conversion.copy_method", "order")
flatten = _method("flatten", "layout.flatten", "order")
repeat = _method("repeat", "extending.repeat", "repeats axis")

transpose = _method("transpose", "layout.transpose_method", aliases=True)
swapaxes = _method("swapaxes", "layout.swapaxes_method", "axis1 axis2", aliases=True)
reshape = _method("reshape", "layout.reshape_method", aliases=True)
ravel = _method("ravel", "layout.ravel", "order", aliases=True)
squeeze = _method("squeeze", "layout.squeeze", "axis", aliases=True)

clip = _method("clip", "selection.clip_method", "min max out", in_place=True)
round = _method(
    "round", "arithmetic.around", "decimals out", in_place=True, aliases=True, vectorised=True
)

mean = _method("mean", "reductions.mean", "axis dtype out keepdims", variants=_CLOSE_FLOATS)
sum = _method("sum", "reductions.total", "axis dtype out keepdims", variants=_CLOSE_FLOATS)
prod = _method("prod", "reductions.prod", "axis dtype out keepdims", variants=_CLOSE_FLOATS)
std = _method("std", "reductions.std", "axis dtype out ddof keepdims", variants=_CLOSE)
var = _method("var", "reductions.var", "axis dtype out ddof keepdims", variants=_CLOSE)
max = _method("max", "ordering.amax", "axis out keepdims")
min = _method("min", "ordering.amin", "axis out keepdims")
argmax = _method("argmax", "ordering.argmax", "axis out")
argmin = _method("argmin", "ordering.argmin", "axis out")
argsort = _method("argsort", "ordering.argsort", "axis kind order")
dot = _method(
    "dot", "products.dot_method", "other out", inputs="self other", variants=_CLOSE_FLOATS
)
