"""NumPy's casts, copies and views, and its functions that join or extend arrays."""

from .._dispatch import Operation as _Operation
from .._dispatch import operation as _operation
from .._spec import Variant as _Variant


def _conversion(name: str, kernel: str, parameters: str, *, device: bool = False) -> _Operation:
    return _operation(
        f"numpy.{name}",
        f"arrays.conversion.{kernel}",
        parameters,
        accepts="array pillow",
        aliases=True,
        numpy_device=device,
    )


def _view(name: str, parameters: str) -> _Operation:
    return _operation(f"numpy.{name}", f"arrays.layout.{name}", parameters, aliases=True)


array = _conversion("array", "array", "object dtype copy")
asarray = _conversion("asarray", "asarray", "a dtype order", device=True)
asanyarray = _conversion("asanyarray", "asarray", "a dtype order", device=True)
ascontiguousarray = _conversion("ascontiguousarray", "ascontiguousarray", "a dtype")
copy = _operation("numpy.copy", "arrays.conversion.copy", "a order subok")

transpose = _view("transpose", "a axes")
moveaxis = _view("moveaxis", "a source destination")
swapaxes = _view("swapaxes", "a axis1 axis2")
reshape = _view("reshape", "a shape order")
ravel = _view("ravel", "a order")
squeeze = _view("squeeze", "a axis")
expand_dims = _view("expand_dims", "a axis")
flip = _view("flip", "m axis")
fliplr = _view("fliplr", "m")
flipud = _view("flipud", "m")
rot90 = _view("rot90", "m k axes")
split = _view("split", "ary indices_or_sections axis")

concatenate, stack = (
    _operation(
        f"numpy.{name}", f"arrays.joining.{name}", "arrays axis out", inputs="*arrays", writes="out"
    )
    for name in ("concatenate", "stack")
)
hstack, vstack, dstack = (
    _operation(f"numpy.{name}", f"arrays.joining.{name}", "tup", inputs="*tup")
    for name in ("hstack", "vstack", "dstack")
)

pad = _operation(
    "numpy.pad",
    "arrays.extending.pad",
    "array pad_width mode",
    mode="mode",
    default_mode="constant",
    variants=(_Variant("exact", "exact", "constant edge reflect symmetric wrap"),),
)
repeat = _operation("numpy.repeat", "arrays.extending.repeat", "a repeats axis")
