"""Methods of what `cv2.createCLAHE` returns."""

from ._dispatch import operation as _operation
from ._spec import Variant as _Variant

apply = _operation(
    "cv2.CLAHE.apply",
    "opencv.contrast.apply",
    "self src dst",
    inputs="src",
    writes="dst",
    variants=(_Variant("exact", "none"),),
)
