"""`PIL.Image`. A method takes its receiver first, and any other receiver's own method runs."""

from ._dispatch import operation as _operation
from ._spec import Variant as _Variant

_INTEGERS = (_Variant("exact", "none"),)

resize = _operation(
    "PIL.Image.Image.resize",
    "pillow.resize.resize",
    "self size resample box reducing_gap",
    variants=(
        _Variant("exact", "exact", "None NEAREST BOX BILINEAR HAMMING BICUBIC LANCZOS"),
        _Variant("exact", "none", "MKS2013 MKS2021"),
    ),
    mode="resample",
    default_mode="None",
    vectorised=True,
)
reduce = _operation(
    "PIL.Image.Image.reduce",
    "pillow.resize.reduce",
    "self factor box",
    variants=_INTEGERS,
    vectorised=True,
)
crop = _operation("PIL.Image.Image.crop", "pillow.geometry.crop", "self box", vectorised=True)
rotate = _operation(
    "PIL.Image.Image.rotate",
    "pillow.warps.rotate",
    "self angle resample expand center translate fillcolor",
    variants=(
        _Variant("exact", "exact", "NEAREST"),
        _Variant("exact", "none", "BILINEAR BICUBIC"),
    ),
    mode="resample",
    default_mode="NEAREST",
    vectorised=True,
)
transpose = _operation(
    "PIL.Image.Image.transpose", "pillow.geometry.transpose", "self method", vectorised=True
)
convert = _operation(
    "PIL.Image.Image.convert",
    "pillow.modes.convert",
    "self mode matrix dither palette colors",
    variants=(_Variant("exact", "none", "L LA RGB RGBA CMYK YCbCr HSV I F"),),
    mode="mode",
    default_mode="None",
    vectorised=True,
)
filter = _operation(
    "PIL.Image.Image.filter",
    "pillow.filters.apply",
    "self filter",
    variants=_INTEGERS,
    vectorised=True,
)
blend = _operation(
    "PIL.Image.blend",
    "pillow.blending.blend",
    "im1 im2 alpha",
    variants=_INTEGERS,
    inputs="im1 im2",
)
