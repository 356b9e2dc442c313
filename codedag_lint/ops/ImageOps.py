"""The functions of `PIL.ImageOps`."""

from ._dispatch import operation as _operation
from ._spec import Variant as _Variant

_INTEGERS = (_Variant("exact", "none"),)
_FILTERS = (
    _Variant("exact", "exact", "NEAREST BOX BILINEAR HAMMING BICUBIC LANCZOS"),
    _Variant("exact", "none", "MKS2013 MKS2021"),
)

mirror = _operation("PIL.ImageOps.mirror", "pillow.geometry.mirror", "image", vectorised=True)
flip = _operation("PIL.ImageOps.flip", "pillow.geometry.flip", "image", vectorised=True)
crop = _operation("PIL.ImageOps.crop", "pillow.geometry.trim", "image border", vectorised=True)
expand = _operation(
    "PIL.ImageOps.expand", "pillow.geometry.expand", "image border fill", vectorised=True
)
scale = _operation(
    "PIL.ImageOps.scale",
    "pillow.resize.scale",
    "image factor resample",
    variants=_FILTERS,
    mode="resample",
    default_mode="BICUBIC",
    vectorised=True,
)
contain = _operation(
    "PIL.ImageOps.contain",
    "pillow.resize.contain",
    "image size method",
    variants=_FILTERS,
    mode="method",
    default_mode="BICUBIC",
    vectorised=True,
)
cover = _operation(
    "PIL.ImageOps.cover",
    "pillow.resize.cover",
    "image size method",
    variants=_FILTERS,
    mode="method",
    default_mode="BICUBIC",
    vectorised=True,
)
fit = _operation(
    "PIL.ImageOps.fit",
    "pillow.resize.fit",
    "image size method bleed centering",
    variants=_FILTERS,
    mode="method",
    default_mode="BICUBIC",
    vectorised=True,
)
grayscale = _operation(
    "PIL.ImageOps.grayscale", "pillow.modes.grayscale", "image", variants=_INTEGERS, vectorised=True
)
invert = _operation(
    "PIL.ImageOps.invert", "pillow.levels.invert", "image", variants=_INTEGERS, vectorised=True
)
posterize = _operation(
    "PIL.ImageOps.posterize",
    "pillow.levels.posterize",
    "image bits",
    variants=_INTEGERS,
    vectorised=True,
)
solarize = _operation(
    "PIL.ImageOps.solarize",
    "pillow.levels.solarize",
    "image threshold",
    variants=_INTEGERS,
    vectorised=True,
)
autocontrast = _operation(
    "PIL.ImageOps.autocontrast",
    "pillow.levels.autocontrast",
    "image cutoff ignore mask preserve_tone",
    variants=_INTEGERS,
    vectorised=True,
)
equalize = _operation(
    "PIL.ImageOps.equalize",
    "pillow.levels.equalize",
    "image mask",
    variants=_INTEGERS,
    vectorised=True,
)
