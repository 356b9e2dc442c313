"""The functions of `scipy.signal`."""

from .._dispatch import operation as _operation
from .._spec import Variant as _Variant

_CLOSE = (_Variant("close", "close"),)

convolve = _operation(
    "scipy.signal.convolve",
    "scientific.filters.convolve",
    "in1 in2 mode method",
    variants=_CLOSE,
    vectorised=True,
)
lfilter = _operation(
    "scipy.signal.lfilter",
    "scientific.filters.lfilter",
    "b a x axis zi",
    inputs="x",
    variants=_CLOSE,
    vectorised=True,
)
