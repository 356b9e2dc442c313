"""Methods of NumPy arrays, with the receiver first. Any other receiver's own method runs."""

from ._dispatch import operation as _operation

astype = _operation(
    "numpy.ndarray.astype",
    "arrays.layout.astype",
    "self dtype order casting subok copy",
    aliases=True,
)
transpose = _operation(
    "numpy.ndarray.transpose", "arrays.layout.transpose_method", "self", aliases=True
)
copy = _operation("numpy.ndarray.copy", "arrays.layout.copy", "self order")
clip = _operation(
    "numpy.ndarray.clip",
    "arrays.arithmetic.clip_method",
    "self min max out",
    writes="out",
    in_place=True,
)
