"""Random calls of OpenCV."""

import cv2
import numpy as np

from tests.ops.samples import Limits
from tests.ops.samples.draw import IMAGE_DTYPES

BORDERS = [0, 1, 2, 4, 4, 4, 3, 16, 20]


def resize(draw):
    options = {"interpolation": draw.mode("cv2.resize")} if draw.chance(0.9) else {}
    if draw.chance(0.25):
        size, factors = (
            (draw.side(), draw.side()),
            draw.pick((2, 2), (2, 2), (3, 3), (4, 2), (1, 5)),
        )
        src = draw.image(size=(size[1] * factors[1], size[0] * factors[0]))
        return (src, size), options
    src = draw.image()
    if draw.chance(0.25):
        fx, fy = (draw.pick(0.5, 0.5, 2, 1, 0.25, draw.real(0.1, 2.5)) for _ in range(2))
        return (src, draw.pick(None, (0, 0))), {"fx": fx, "fy": draw.pick(fx, fy), **options}
    width, height = (draw.pick(n, *[draw.side()] * 7) for n in src.shape[1::-1])
    return (src, (width, height)), options


def cvt_color(draw):
    code = draw.mode("cv2.cvtColor")
    grey = code in (cv2.COLOR_GRAY2BGR, cv2.COLOR_GRAY2BGRA)
    channels = draw.pick((), (), (1,), (3,)) if grey else draw.pick(*[(3,)] * 6, (4,), (4,), ())
    src = draw.image(channels)
    from_lab = code in (cv2.COLOR_Lab2BGR, cv2.COLOR_Lab2RGB)
    if from_lab and src.size and src.dtype in ("uint8", "float32") and draw.chance(0.8):
        colours = draw.rng.random((*src.shape[:2], 3)) * (255 if src.dtype == np.uint8 else 1)
        src = cv2.cvtColor(colours.astype(src.dtype), cv2.COLOR_RGB2Lab)
    elif src.dtype == np.float32 and channels == (3,) and draw.chance(0.5):
        src = src * np.float32([360, 1, 1])
    return (src, code), draw.maybe(0.05, dstCn=draw.pick(0, 3, 4))


def gaussian_blur(draw):
    sizes = [draw.pick(0, 1, 3, 3, 5, 5, 7, 9, 11, 21, 51) for _ in range(2)]
    ksize = (4, 4) if draw.chance(0.03) else (sizes[0], draw.pick(*sizes))
    sigma = draw.pick(0, 0, 1, 2.0, draw.real(0.05, 2), draw.real(0.1, 6))
    options = draw.maybe(0.3, sigmaY=draw.real(-1, 3), borderType=draw.pick(*BORDERS))
    return (draw.image(), ksize, sigma), options


def blur(draw):
    sizes = [draw.pick(3, 5, draw.integer(0, 9), draw.integer(1, 31)) for _ in range(2)]
    ksize = (sizes[0], draw.pick(*sizes))
    # An anchor outside the window can crash OpenCV itself.
    anchor = tuple(draw.integer(-1, size - 1) for size in ksize)
    return (draw.image(), ksize), draw.maybe(0.3, anchor=anchor, borderType=draw.pick(*BORDERS))


def threshold(draw):
    kind = draw.integer(0, 4) | draw.pick(0, 0, 0, cv2.THRESH_OTSU, cv2.THRESH_TRIANGLE)
    src = draw.image((), "uint8") if kind > 7 and draw.chance(0.9) else draw.image()
    if kind > 7 and draw.chance(0.5):
        src = (src // draw.integer(2, 90)).astype(src.dtype)
    present = float(src.flat[0]) if src.size else 0
    level = draw.pick(127, 0, 0.5, 255, -1, 254.5, 300, -4e4, 7e4, present, draw.real(0, 255))
    return (src, level, draw.pick(255, 1, 0.3, 2.5, 300, -5), kind), {}


def copy_make_border(draw):
    margins = [draw.pick(0, draw.integer(0, 9), draw.integer(-1, 40)) for _ in range(4)]
    border = draw.pick(0, 0, *BORDERS, 5)
    # OpenCV 4 never returns from reflecting an empty image.
    src = draw.image(size=(draw.side(), draw.side()))
    return (src, *margins, border), draw.maybe(0.6, value=draw.colour())


def merge(draw):
    size, dtype = (draw.side(), draw.side()), draw.pick(*IMAGE_DTYPES)
    parts = [draw.image(draw.pick((), (), None), dtype, size) for _ in range(draw.integer(1, 4))]
    if draw.chance(0.1):
        parts.append(draw.image())
    return (draw.pick(list, tuple)(parts),), {}


def lut(draw):
    shape = draw.pick((256,), (256,), (1, 256), (256, 1), (1, 256, 3), (256, 1, 3), (255,))
    src = draw.image(dtype="uint8" if draw.chance(0.9) else None)
    return (src, draw.array(shape, draw.pick(*IMAGE_DTYPES))), {}


def morphology(draw):
    shape = (draw.integer(1, 7), draw.integer(1, 7))
    kernel = draw.pick(
        None,
        np.ones(shape, draw.pick("uint8", "uint8", "float64", "float32")),
        np.ones((3, 3), np.uint8),
        cv2.getStructuringElement(draw.pick(cv2.MORPH_ELLIPSE, cv2.MORPH_CROSS), shape),
        draw.rng.integers(0, 2, shape, np.uint8) * np.uint8(3),
    )
    options = draw.maybe(
        0.3,
        anchor=(draw.integer(-1, 2), draw.integer(-1, 2)),
        iterations=draw.integer(0, 3),
        borderType=draw.pick(*BORDERS),
        borderValue=draw.colour(),
    )
    return (draw.image(), kernel), options


def morphology_ex(draw):
    (src, kernel), options = morphology(draw)
    return (src, draw.mode("cv2.morphologyEx"), kernel), options


GENERATORS = {
    "cv2.resize": resize,
    "cv2.cvtColor": cvt_color,
    "cv2.GaussianBlur": gaussian_blur,
    "cv2.blur": blur,
    "cv2.medianBlur": lambda draw: ((draw.image(), draw.pick(3, 3, 3, 5, 5, 1, 7, 11, 4)), {}),
    "cv2.flip": lambda draw: ((draw.image(), draw.pick(0, 1, -1, 2, np.int64(1), 1.0)), {}),
    "cv2.threshold": threshold,
    "cv2.copyMakeBorder": copy_make_border,
    "cv2.split": lambda draw: ((draw.image(),), {}),
    "cv2.merge": merge,
    "cv2.LUT": lut,
    "cv2.dilate": morphology,
    "cv2.erode": morphology,
    "cv2.morphologyEx": morphology_ex,
}
# OpenCV 4 never returns from reflecting an empty image.
LIMITS = {"cv2.copyMakeBorder": Limits(avoid=("empty",))}
