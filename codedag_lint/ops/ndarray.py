"""Methods of NumPy arrays, with the receiver first. Any other receiver's own method runs."""

from ._dispatch import operation as _operation

astype = _operation(
    "numpy.ndarray.astype", "layout.astype", "self dtype order casting subok copy", aliases=True
)
transpose = _operation("numpy.ndarray.transpose", "layout.transpose_method", "self", aliases=True)
copy = _operation("numpy.ndarray.copy", "layout.copy", "self order")
clip = _operation(
    "numpy.ndarray.clip", "arithmetic.clip_method", "self min max out", writes="out", in_place=True
)
