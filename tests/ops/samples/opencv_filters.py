"""Random calls of OpenCV's filters and warps."""

import cv2
import numpy as np

from tests.ops.samples import Limits
from tests.ops.samples.opencv import BORDERS


def _source(draw):
    src = draw.image()
    depths = (cv2.CV_8U, cv2.CV_16S, cv2.CV_32F, cv2.CV_64F)
    return src, draw.pick(-1, -1, -1, *depths[draw.pick(0, 1, 2) :])


def _options(draw, **more):
    delta = draw.pick(128, 0.5, -3, draw.real(-9, 9))
    return draw.maybe(0.25, delta=delta, borderType=draw.pick(*BORDERS), **more)


def _weights(draw, shape):
    ones = np.ones(shape)
    weights = draw.pick(
        ones / ones.size,
        draw.rng.integers(-3, 4, shape) / draw.pick(1, 1, 2, 16, 10),
        draw.rng.random(shape) * 2 / ones.size,
        draw.rng.normal(size=shape),
    )
    return weights.astype(draw.pick("float32", "float64"))


def filter_2d(draw):
    shape = draw.pick((3, 3), (3, 3), (5, 5), (13, 13), (draw.integer(1, 9), draw.integer(1, 9)))
    sharpen = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]])
    kernel = sharpen if draw.chance(0.1) else _weights(draw, shape)
    anchor = tuple(draw.integer(-1, size - 1) for size in kernel.shape[::-1])
    return (*_source(draw), kernel), _options(draw, anchor=anchor)


def sep_filter_2d(draw):
    def kernel():
        size = draw.pick(3, 3, 5, 7, 11, draw.integer(1, 9))
        bell = cv2.getGaussianKernel(size, draw.pick(0, draw.real(0.3, 3)))
        return draw.pick(bell, bell, _weights(draw, (size,))).astype(dtype)

    dtype = draw.pick("float32", "float64")
    kernels = kernel(), kernel()
    anchor = tuple(draw.integer(-1, each.size - 1) for each in kernels)
    return (*_source(draw), *kernels), _options(draw, anchor=anchor)


def box_filter(draw):
    ksize = tuple(draw.pick(3, 4, 5, draw.integer(1, 21)) for _ in range(2))
    anchor = tuple(draw.integer(-1, size - 1) for size in ksize)
    options = draw.maybe(0.4, anchor=anchor, normalize=False, borderType=draw.pick(*BORDERS))
    return (*_source(draw), ksize), options


def _derivative_options(draw, **more):
    return _options(draw, scale=draw.pick(1, 2, 0.125, -1, 1 / 255), **more)


def sobel(draw):
    order = draw.pick((1, 0), (1, 0), (0, 1), (0, 1), (1, 1), (2, 0), (1, 2), (0, 0), (3, 0))
    return (*_source(draw), *order), _derivative_options(draw, ksize=draw.pick(-1, 1, 5, 7, 9, 4))


def scharr(draw):
    return (*_source(draw), *draw.pick(*[(1, 0), (0, 1)] * 5, (1, 1))), _derivative_options(draw)


def laplacian(draw):
    return _source(draw), _derivative_options(draw) | draw.maybe(0.6, ksize=draw.pick(3, 5, 7, 2))


def _scene(draw, channels=None):
    """Bytes, often smooth enough to have long edges and flat parts."""
    src = draw.image(channels, "uint8" if draw.chance(0.9) else None)
    if src.size and src.dtype == np.uint8 and draw.chance(0.6):
        return cv2.GaussianBlur(src, (0, 0), draw.real(0.5, 3))
    return src


def canny(draw):
    levels = [draw.pick(0, 20, 50, 100, 200, draw.real(0, 90), draw.real(-9, 900)) for _ in "ab"]
    options = draw.maybe(0.3, apertureSize=draw.pick(5, 5, 7, 4), L2gradient=True)
    return (_scene(draw), *levels), options


def adaptive_threshold(draw):
    src = _scene(draw, draw.pick(*[()] * 8, (1,), (3,)))
    size, offset = draw.pick(3, 5, 7, 9, 11, 11, 15, 31, 51, 4), draw.pick(0, 2, 2, -3, 1.5, 300)
    top = draw.pick(255, 255, 1, 99.5, -1)
    return (src, top, draw.integer(0, 1), draw.integer(0, 1), size, offset), {}


def bilateral_filter(draw):
    src = draw.image(draw.pick((), (3,), (3,), None))
    colour, space = draw.pick(75, 10, 0.2, draw.real(0, 150)), draw.real(0, 4)
    diameter = draw.pick(3, 5, 9, 4, 1, -1)
    options = draw.maybe(0.3, borderType=draw.pick(*BORDERS))
    return (src, diameter, colour, draw.pick(75, space) if diameter > 0 else space), options


def _border(draw):
    return draw.maybe(0.5, borderMode=draw.pick(0, 1, 2, 3, 4), borderValue=draw.colour())


def _warp(draw, rows):
    src = draw.image(size=(draw.side(), draw.side()))
    centre = src.shape[1] / 2, src.shape[0] / 2
    angle = draw.pick(0, 90, *[draw.real(-180, 180)] * 4)
    matrix = cv2.getRotationMatrix2D(centre, angle, draw.pick(1, 2, draw.real(0.4, 2.5)))
    matrix[:, 2] += draw.pick(0, 3, draw.real(-20, 20))
    if rows == 3:
        tilt = draw.rng.normal(size=2) * draw.pick(0, 0.1, 0.1, 1) / max(src.shape)
        matrix = np.vstack([matrix, [*tilt, 1]]) * draw.pick(1, 1, -2.5)
    flags = draw.pick(0, 1, 1, 2, 2, 3, 4) | draw.pick(0, 0, cv2.WARP_INVERSE_MAP)
    size = draw.pick(src.shape[1::-1], *[(draw.side(), draw.side())] * 4, (0, 0))
    options = draw.maybe(0.85, flags=flags) | _border(draw)
    return (src, matrix.astype(draw.pick("float32", "float64")), size), options


def remap(draw):
    src = draw.image(size=(draw.side(), draw.side()))
    reach = draw.pick(0.2, 0.2, 0.9, 3)
    places = draw.rng.uniform(-reach, 1 + reach, (draw.side(), draw.side(), 2)) * src.shape[1::-1]
    places = draw.pick(places, places, np.rint(places * 2) / 2).astype(np.float32)
    maps = draw.pick((places, None), *[(places[..., 0], places[..., 1])] * 3)
    return (src, *maps, draw.pick(0, 0, 1, 1, 2, 2, 2, 4)), _border(draw)


GENERATORS = {
    "cv2.filter2D": filter_2d,
    "cv2.sepFilter2D": sep_filter_2d,
    "cv2.boxFilter": box_filter,
    "cv2.Sobel": sobel,
    "cv2.Scharr": scharr,
    "cv2.Laplacian": laplacian,
    "cv2.Canny": canny,
    "cv2.adaptiveThreshold": adaptive_threshold,
    "cv2.bilateralFilter": bilateral_filter,
    "cv2.warpAffine": lambda draw: _warp(draw, 2),
    "cv2.warpPerspective": lambda draw: _warp(draw, 3),
    "cv2.remap": remap,
    "cv2.rotate": lambda draw: ((draw.image(), draw.integer(0, 2)), {}),
}
LIMITS = {"cv2.bilateralFilter": Limits(calls=60)}
