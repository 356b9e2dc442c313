"""OpenCV functions."""

from typing import Any as _Any

from ._dispatch import Operation as _Operation
from ._dispatch import operation as _operation
from ._spec import Variant as _Variant


def _colour_codes(names: str) -> str:
    return " ".join(f"COLOR_{name}" for name in names.split())


resize = _operation(
    "cv2.resize",
    "opencv.resize.resize",
    "src dsize dst fx fy interpolation",
    writes="dst",
    mode="interpolation",
    default_mode="INTER_LINEAR",
    vectorised=True,
    variants=(
        _Variant("exact", "exact", "INTER_NEAREST INTER_NEAREST_EXACT"),
        _Variant("exact", "close", "INTER_LINEAR INTER_LINEAR_EXACT INTER_AREA INTER_LANCZOS4"),
        _Variant("approximate", "close", "INTER_CUBIC", tolerance="1 grey level"),
    ),
)
cvtColor = _operation(
    "cv2.cvtColor",
    "opencv.colour.cvtColor",
    "src code dst dstCn hint",
    writes="dst",
    in_place=True,
    mode="code",
    vectorised=True,
    variants=(
        _Variant(
            "exact",
            "exact",
            _colour_codes(
                "BGR2RGB RGB2BGR BGRA2RGBA RGBA2BGRA BGR2BGRA RGB2RGBA BGR2RGBA RGB2BGRA BGRA2BGR "
                "RGBA2RGB BGRA2RGB RGBA2BGR GRAY2BGR GRAY2RGB GRAY2BGRA GRAY2RGBA"
            ),
        ),
        _Variant(
            "exact",
            "close",
            _colour_codes(
                "BGR2GRAY RGB2GRAY BGRA2GRAY RGBA2GRAY BGR2HSV RGB2HSV BGR2HSV_FULL RGB2HSV_FULL "
                "HSV2BGR HSV2RGB BGR2YCrCb BGR2YCR_CB RGB2YCrCb RGB2YCR_CB YCrCb2BGR YCR_CB2BGR "
                "YCrCb2RGB YCR_CB2RGB BGR2YUV RGB2YUV YUV2BGR YUV2RGB"
            ),
        ),
        _Variant(
            "approximate",
            "close",
            _colour_codes("HSV2BGR_FULL HSV2RGB_FULL"),
            tolerance="1 grey level",
        ),
        _Variant("exact", "approximate", _colour_codes("BGR2Lab BGR2LAB RGB2Lab RGB2LAB"), "0.6"),
        _Variant(
            "approximate",
            "approximate",
            _colour_codes("Lab2BGR LAB2BGR Lab2RGB LAB2RGB"),
            "2 grey levels for uint8; 2e-3 for float",
        ),
    ),
)

GaussianBlur = _operation(
    "cv2.GaussianBlur",
    "opencv.smoothing.GaussianBlur",
    "src ksize sigmaX dst sigmaY borderType hint",
    writes="dst",
    variants=(_Variant("exact", "close"),),
    vectorised=True,
)
blur = _operation(
    "cv2.blur",
    "opencv.smoothing.blur",
    "src ksize dst anchor borderType",
    writes="dst",
    variants=(_Variant("exact", "close"),),
    vectorised=True,
)
medianBlur = _operation(
    "cv2.medianBlur", "opencv.smoothing.medianBlur", "src ksize dst", writes="dst"
)

flip = _operation(
    "cv2.flip",
    "opencv.geometry.flip",
    "src flipCode dst",
    writes="dst",
    in_place=True,
    vectorised=True,
)
copyMakeBorder = _operation(
    "cv2.copyMakeBorder",
    "opencv.geometry.copyMakeBorder",
    "src top bottom left right borderType dst value",
    writes="dst",
    vectorised=True,
)
split = _operation("cv2.split", "opencv.geometry.split", "m mv", writes="mv")
merge = _operation("cv2.merge", "opencv.geometry.merge", "mv dst", inputs="*mv", writes="dst")

threshold = _operation(
    "cv2.threshold",
    "opencv.levels.threshold",
    "src thresh maxval type dst",
    writes="dst",
    in_place=True,
    mode="type",
    mode_flags=~7,
    variants=(
        _Variant(
            "exact",
            "exact",
            "THRESH_BINARY THRESH_BINARY_INV THRESH_TRUNC THRESH_TOZERO THRESH_TOZERO_INV",
        ),
        _Variant("exact", "none", "THRESH_OTSU THRESH_TRIANGLE"),
    ),
)
LUT = _operation(
    "cv2.LUT",
    "opencv.levels.LUT",
    "src lut dst",
    writes="dst",
    in_place=True,
    variants=(_Variant("exact", "none"),),
)

_MORPHOLOGY = "kernel dst anchor iterations borderType borderValue"
dilate = _operation("cv2.dilate", "opencv.morphology.dilate", f"src {_MORPHOLOGY}", writes="dst")
erode = _operation("cv2.erode", "opencv.morphology.erode", f"src {_MORPHOLOGY}", writes="dst")
morphologyEx = _operation(
    "cv2.morphologyEx",
    "opencv.morphology.morphologyEx",
    f"src op {_MORPHOLOGY}",
    writes="dst",
    mode="op",
    variants=(
        _Variant(
            "exact",
            "exact",
            "MORPH_ERODE MORPH_DILATE MORPH_OPEN MORPH_CLOSE MORPH_GRADIENT MORPH_TOPHAT "
            "MORPH_BLACKHAT",
        ),
    ),
)

_CLOSE = (_Variant("exact", "close"),)
_INTEGER = (_Variant("exact", "none"),)
_INTERPOLATED = _Variant(
    "approximate",
    "approximate",
    "INTER_LINEAR INTER_CUBIC",
    "1 grey level for uint8; 5e-3 of the peak for float",
)
_WARP = (
    _INTERPOLATED,
    _Variant(
        "approximate",
        "approximate",
        "INTER_NEAREST WARP_INVERSE_MAP",
        "0 grey levels, except for 2% of the values",
    ),
)


def _declare(kernel: str, parameters: str, **options: _Any) -> _Operation:
    """A function that writes to `dst` and takes whole batches, unless `options` say otherwise."""
    source = f"cv2.{kernel.rpartition('.')[2]}"
    defaults: dict[str, _Any] = {"writes": "dst", "vectorised": True}
    return _operation(source, f"opencv.{kernel}", parameters, **(defaults | options))


warpAffine = _declare(
    "warps.warpAffine",
    "src M dsize dst flags borderMode borderValue hint",
    mode="flags",
    default_mode="INTER_LINEAR",
    mode_flags=~7,
    variants=_WARP,
)
warpPerspective = _declare(
    "warps.warpPerspective",
    "src M dsize dst flags borderMode borderValue hint",
    mode="flags",
    default_mode="INTER_LINEAR",
    mode_flags=~7,
    variants=_WARP,
)
remap = _declare(
    "warps.remap",
    "src map1 map2 interpolation dst borderMode borderValue hint",
    mode="interpolation",
    variants=(
        _Variant("exact", "exact", "INTER_NEAREST"),
        _INTERPOLATED,
    ),
)
rotate = _declare("geometry.rotate", "src rotateCode dst")

filter2D = _declare(
    "filters.filter2D", "src ddepth kernel dst anchor delta borderType", variants=_CLOSE
)
sepFilter2D = _declare(
    "filters.sepFilter2D", "src ddepth kernelX kernelY dst anchor delta borderType", variants=_CLOSE
)
boxFilter = _declare(
    "filters.boxFilter", "src ddepth ksize dst anchor normalize borderType", variants=_CLOSE
)
Sobel = _declare(
    "filters.Sobel", "src ddepth dx dy dst ksize scale delta borderType", variants=_CLOSE
)
Scharr = _declare("filters.Scharr", "src ddepth dx dy dst scale delta borderType", variants=_CLOSE)
Laplacian = _declare(
    "filters.Laplacian", "src ddepth dst ksize scale delta borderType", variants=_CLOSE
)
Canny = _declare(
    "edges.Canny",
    "image threshold1 threshold2 edges apertureSize L2gradient",
    writes="edges",
    variants=_INTEGER,
)
adaptiveThreshold = _declare(
    "edges.adaptiveThreshold",
    "src maxValue adaptiveMethod thresholdType blockSize C dst",
    variants=_INTEGER,
)
bilateralFilter = _declare(
    "edges.bilateralFilter",
    "src d sigmaColor sigmaSpace dst borderType",
    variants=(
        _Variant(
            "approximate", "approximate", "", "1 grey level for uint8; 1e-3 of the peak for float"
        ),
    ),
)

add = _declare("arithmetic.add", "src1 src2 dst mask dtype", inputs="src1 src2 mask", in_place=True)
subtract = _declare(
    "arithmetic.subtract", "src1 src2 dst mask dtype", inputs="src1 src2 mask", in_place=True
)
multiply = _declare(
    "arithmetic.multiply",
    "src1 src2 dst scale dtype",
    inputs="src1 src2",
    in_place=True,
    variants=_CLOSE,
)
divide = _declare(
    "arithmetic.divide",
    "src1 src2 dst scale dtype",
    inputs="src1 src2",
    in_place=True,
    variants=_CLOSE,
)
absdiff = _declare("arithmetic.absdiff", "src1 src2 dst", inputs="src1 src2", in_place=True)
addWeighted = _declare(
    "arithmetic.addWeighted",
    "src1 alpha src2 beta gamma dst dtype",
    inputs="src1 src2",
    in_place=True,
    variants=_CLOSE,
)
bitwise_and = _declare(
    "arithmetic.bitwise_and",
    "src1 src2 dst mask",
    inputs="src1 src2 mask",
    in_place=True,
    variants=_INTEGER,
)
bitwise_or = _declare(
    "arithmetic.bitwise_or",
    "src1 src2 dst mask",
    inputs="src1 src2 mask",
    in_place=True,
    variants=_INTEGER,
)
bitwise_xor = _declare(
    "arithmetic.bitwise_xor",
    "src1 src2 dst mask",
    inputs="src1 src2 mask",
    in_place=True,
    variants=_INTEGER,
)
bitwise_not = _declare(
    "arithmetic.bitwise_not", "src dst mask", inputs="src mask", in_place=True, variants=_INTEGER
)
inRange = _declare("arithmetic.inRange", "src lowerb upperb dst")
convertScaleAbs = _declare("contrast.convertScaleAbs", "src dst alpha beta")
normalize = _declare(
    "contrast.normalize",
    "src dst alpha beta norm_type dtype mask",
    in_place=True,
    variants=_CLOSE,
    vectorised=False,
)
equalizeHist = _declare("contrast.equalizeHist", "src dst", in_place=True, variants=_INTEGER)
