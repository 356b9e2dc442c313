"""OpenCV functions."""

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
