"""Random calls of OpenCV's arithmetic, bitwise and contrast functions."""

import cv2
import numpy as np

DEPTHS = (-1, cv2.CV_8U, cv2.CV_16S, cv2.CV_32F, cv2.CV_64F)


def _operands(draw):
    first = draw.image()
    if draw.chance(0.6):
        dtype = first.dtype if draw.chance(0.95) else "float32"
        return first, draw.array(first.shape, dtype)
    scalar = draw.pick(
        draw.colour(), 40, 1.5, -7, 300, draw.real(0, 3), (10, 20.5, 30, 0), np.array([1.2]),
        np.array([9.0, 8, 7]), np.float32(2.5), np.array([5, 6, 7], np.uint8),
    )  # fmt: skip
    return (first, scalar) if draw.chance(0.8) else (scalar, first)


def _mask(draw, *operands):
    size = next(each.shape[:2] for each in operands if np.ndim(each) > 1)
    mask = draw.rng.integers(0, 3, size).astype(draw.pick(*["uint8"] * 9, "bool"))
    return draw.maybe(0.3, mask=mask)


def bitwise(draw):
    operands = _operands(draw)
    return operands, _mask(draw, *operands)


def bitwise_not(draw):
    src = draw.image()
    return (src,), _mask(draw, src)


def additive(draw):
    operands, options = bitwise(draw)
    return operands, options | draw.maybe(0.2, dtype=draw.pick(*DEPTHS))


def scaled(draw):
    scale = draw.pick(255, 1 / 255, 0.5, draw.real(-1, 9))
    return _operands(draw), draw.maybe(0.3, scale=scale, dtype=draw.pick(*DEPTHS))


def add_weighted(draw):
    first, second = _operands(draw)
    alpha = draw.pick(0.5, 0.7, 1, 1.5, draw.real(0, 1))
    beta, gamma = draw.pick(1 - alpha, 1 - alpha, 0, 1, 0.3), draw.pick(0, 0, 10, draw.real(-9, 9))
    return (first, alpha, second, beta, gamma), draw.maybe(0.2, dtype=draw.pick(*DEPTHS))


def in_range(draw):
    src = draw.image()
    count = (*src.shape, 1)[2] if draw.chance(0.9) else 3
    ends = np.sort(draw.rng.uniform(-40, 300, (2, count)), 0)[:: draw.pick(1, 1, 1, 1, -1)]
    ends = draw.pick(ends, ends / 255, np.rint(ends * 2) / 2, ends.astype(int), ends.astype("u1"))
    form = draw.pick(np.array, lambda end: tuple(end.tolist()), lambda end: end[0].item())
    return (src, *map(form, ends)), {}


def convert_scale_abs(draw):
    alpha, beta = draw.pick(1.1, 255, 0.5, draw.real(-3, 3)), draw.pick(10, draw.real(-50, 50))
    return (draw.image(),), draw.maybe(0.6, alpha=alpha, beta=beta)


def normalize(draw):
    src = draw.image()
    if src.dtype.kind != "f" and draw.chance(0.6):
        src = src // draw.integer(2, 9) + src.dtype.type(draw.integer(0, 50))
    ends = draw.pick((0, 255), (0, 255), (255, 0), (0, 1), (-1, 1), (draw.real(0, 99), 200))
    kind = draw.pick(*[cv2.NORM_MINMAX] * 5, cv2.NORM_INF, cv2.NORM_L1, cv2.NORM_L2)
    return (src, None, *ends, kind), draw.maybe(0.6, dtype=draw.pick(*DEPTHS))


def _grey(draw):
    src = draw.image((), "uint8") if draw.chance(0.9) else draw.image()
    return (src // draw.pick(1, 1, 3, 40, 127)).astype(src.dtype) if draw.chance(0.5) else src


def clahe(draw):
    grid = draw.pick((8, 8), (draw.integer(1, 5), draw.integer(1, 5)))
    return (cv2.createCLAHE(draw.pick(2.0, 40, 0, draw.real(0, 9)), grid), _grey(draw)), {}


GENERATORS = {
    "cv2.add": additive,
    "cv2.subtract": additive,
    "cv2.multiply": scaled,
    "cv2.divide": scaled,
    "cv2.absdiff": lambda draw: (_operands(draw), {}),
    "cv2.addWeighted": add_weighted,
    "cv2.bitwise_and": bitwise,
    "cv2.bitwise_or": bitwise,
    "cv2.bitwise_xor": bitwise,
    "cv2.bitwise_not": bitwise_not,
    "cv2.inRange": in_range,
    "cv2.convertScaleAbs": convert_scale_abs,
    "cv2.normalize": normalize,
    "cv2.equalizeHist": lambda draw: ((_grey(draw),), {}),
    "cv2.CLAHE.apply": clahe,
}
