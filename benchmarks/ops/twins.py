"""The obvious kornia or torchvision call for a case. Most do not give the original's values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from cases import AFFINE, PERSPECTIVE, SHARPEN, SIZE
from kornia import color, enhance, filters, morphology
from kornia.geometry import transform
from torchvision.transforms.v2 import functional as vision


def _for_each(values: np.ndarray, batch: torch.Tensor) -> torch.Tensor:
    return batch.new_tensor(values).expand(len(batch), *values.shape)


#: These take floats from 0 to 1.
_KORNIA: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "cv2.resize": lambda x: transform.resize(x, SIZE),
    "cv2.cvtColor": color.rgb_to_hsv,
    "cv2.GaussianBlur": lambda x: filters.gaussian_blur2d(x, 5, (1.1, 1.1)),
    "cv2.blur": lambda x: filters.box_blur(x, 5),
    "cv2.boxFilter": lambda x: filters.box_blur(x, 5),
    "cv2.medianBlur": lambda x: filters.median_blur(x, 3),
    "cv2.bilateralFilter": lambda x: filters.bilateral_blur(x, 5, 0.3, (75, 75)),
    "cv2.filter2D": lambda x: filters.filter2d(x, x.new_tensor(SHARPEN)[None]),
    "cv2.Sobel": lambda x: filters.spatial_gradient(x)[:, :, 0],
    "cv2.Laplacian": lambda x: filters.laplacian(x, 3),
    "cv2.Canny": lambda x: filters.canny(x)[1],
    "cv2.equalizeHist": enhance.equalize,
    "cv2.CLAHE.apply": lambda x: enhance.equalize_clahe(x, 2.0),
    "cv2.normalize": enhance.normalize_min_max,
    "cv2.flip": transform.hflip,
    "cv2.dilate": lambda x: morphology.dilation(x, x.new_ones(3, 3)),
    "cv2.erode": lambda x: morphology.erosion(x, x.new_ones(3, 3)),
    "cv2.morphologyEx": lambda x: morphology.opening(x, x.new_ones(3, 3)),
    "cv2.warpAffine": lambda x: transform.warp_affine(x, _for_each(AFFINE, x), SIZE),
    "cv2.warpPerspective": lambda x: transform.warp_perspective(x, _for_each(PERSPECTIVE, x), SIZE),
}
#: These take bytes.
_TORCHVISION: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "PIL.Image.Image.resize": lambda x: vision.resize(x, SIZE, vision.InterpolationMode.BICUBIC),
    "PIL.Image.Image.crop": lambda x: vision.crop(x, 8, 8, 112, 112),
    "PIL.Image.Image.rotate": lambda x: vision.rotate(x, 15),
    "PIL.Image.Image.transpose": vision.horizontal_flip,
    "PIL.Image.Image.convert": vision.rgb_to_grayscale,
    "PIL.Image.Image.filter": lambda x: vision.gaussian_blur(x, [13, 13], [2.0, 2.0]),
    "PIL.ImageOps.mirror": vision.horizontal_flip,
    "PIL.ImageOps.flip": vision.vertical_flip,
    "PIL.ImageOps.expand": lambda x: vision.pad(x, [8]),
    "PIL.ImageOps.grayscale": vision.rgb_to_grayscale,
    "PIL.ImageOps.invert": vision.invert,
    "PIL.ImageOps.posterize": lambda x: vision.posterize(x, 4),
    "PIL.ImageOps.solarize": lambda x: vision.solarize(x, 128),
    "PIL.ImageOps.autocontrast": vision.autocontrast,
    "PIL.ImageOps.equalize": vision.equalize,
}


def twin_of(source: str, device: torch.device) -> Callable[[list[Any]], np.ndarray] | None:
    """A function from a list of images on the host to their results there."""
    if source not in _KORNIA and source not in _TORCHVISION:
        return None

    def twin(images: list[Any]) -> np.ndarray:
        stacked = np.stack([np.atleast_3d(image) for image in images])
        batch = torch.from_numpy(stacked).to(device).permute(0, 3, 1, 2)
        if source in _KORNIA:
            result = (_KORNIA[source](batch.contiguous() / 255) * 255).round().clamp(0, 255).byte()
        else:
            result = _TORCHVISION[source](batch)
        return result.permute(0, 2, 3, 1).contiguous().cpu().numpy()

    return twin
