"""The functions of `scipy.ndimage`."""

from .._dispatch import operation as _operation

gaussian_filter = _operation(
    "scipy.ndimage.gaussian_filter",
    "scientific.gaussian.gaussian_filter",
    "input sigma order output mode cval truncate",
    writes="output",
    vectorised=True,
)
