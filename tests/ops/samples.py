"""Random calls for every operation.

A generator takes a `Draw` and returns `(args, kwargs)`. It should now and then produce arguments
that the kernel must decline, or that the original rejects.
"""

import cv2
import numpy as np

from codedag_lint.ops._dispatch import SPECS

IMAGE_DTYPES = ["uint8"] * 8 + ["float32"] * 4 + ["float64", "uint16", "int16", "int32", "int8"]
NUMPY_DTYPES = ["uint8", "float32"] * 3 + (
    ["float64", "float16", "uint16", "int16", "int32", "int64", "int8", "bool", "uint32"]
)
BORDERS = [0, 1, 2, 4, 4, 4, 3, 16, 20]


class Draw:
    def __init__(self, seed, longest=70):
        self.rng = np.random.default_rng(seed)
        self.longest = longest

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def real(self, low, high):
        return float(self.rng.uniform(low, high))

    def side(self):
        return self.integer(1, 4) if self.chance(0.15) else self.integer(5, self.longest)

    def maybe(self, probability, **options):
        return {name: value for name, value in options.items() if self.chance(probability)}

    def mode(self, source):
        names = [name for variant in SPECS[source].variants for name in variant.modes.split()]
        return getattr(cv2, self.pick(*names))

    def values(self, shape, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            low, high = self.pick((0, 1), (0, 1), (0, 255), (-3, 3))
            array = self.rng.uniform(low, high, shape).astype(dtype)
            if self.chance(0.1):  # A few spikes, or stripes that cancel, leave a small peak.
                stripes = 1 - 2 * (np.indices(shape).sum(0) % 2)
                array = self.pick(array * (self.rng.random(shape) < 0.02), stripes + array / 1e4)
                array = array.astype(dtype)
            if array.size and self.chance(0.06):
                array.flat[self.integer(0, array.size - 1)] = self.pick(np.nan, np.inf, -0.0)
            return array
        if dtype.kind == "b":
            return self.rng.random(shape) < 0.5
        limits = np.iinfo(dtype)
        if self.chance(0.2):  # Few levels make ties, and the extremes make overflows.
            levels = [limits.min, limits.max, *self.rng.integers(0, 127, self.integer(0, 3))]
            return self.rng.choice(np.array(levels, dtype), shape)
        array = self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        if array.ndim and self.chance(0.15):
            array[: len(array) // 2] = limits.max  # An overexposed sky.
        return array

    def array(self, shape, dtype):
        """Values in one of the layouts that programs produce."""
        layout = self.pick(*["plain"] * 5, "cropped", "reversed", "permuted", "frozen", "stepped")
        if self.chance(0.03):
            return np.broadcast_to(self.values(shape[1:], dtype), shape)
        if layout == "cropped":
            return self.values([n + 2 for n in shape], dtype)[(slice(1, -1),) * len(shape)]
        if layout == "stepped":
            return self.values([2 * shape[0], *shape[1:]], dtype)[::2]
        if layout == "permuted":
            order = self.rng.permutation(len(shape))
            return self.values([shape[axis] for axis in order], dtype).transpose(np.argsort(order))
        array = self.values(shape, dtype)
        array.flags.writeable = layout != "frozen"
        return np.flip(array, self.pick(0, -1)) if layout == "reversed" else array

    def image(self, channels=None, dtype=None, size=None):
        channels = (
            self.pick((), (), (3,), (3,), (3,), (1,), (2,), (4,), (5,))
            if channels is None
            else channels
        )
        size = size or ((0, 4) if self.chance(0.01) else (self.side(), self.side()))
        return self.array((*size, *channels), dtype or self.pick(*IMAGE_DTYPES))

    def bulk(self):
        shape = self.pick((self.side(),), *[(self.side(), self.side(), self.pick(1, 3, 3))] * 3)
        shape = (2, *shape) if self.chance(0.2) else shape
        return self.array((0, 3) if self.chance(0.01) else shape, self.pick(*NUMPY_DTYPES))

    def scalar(self):
        return self.pick(
            255, 255.0, 2, 0.5, 127.5, -1, 0, 300, 70000, True, 1e-3, 1e300, self.real(-9, 9),
            np.float32(0.3), np.float64(0.3), np.uint8(7), np.int64(1000), np.array(2.5),
        )  # fmt: skip

    def partner(self, array):
        """Something that `array` can usually be combined with."""
        if self.chance(0.5):
            return self.scalar()
        shapes = [array.shape, array.shape, array.shape[-1:], (*array.shape[:-1], 1)]
        shape = self.pick((7,), (2, *array.shape)) if self.chance(0.1) else self.pick(*shapes)
        return self.array(shape, self.pick(array.dtype, self.pick(*NUMPY_DTYPES)))

    def colour(self):
        return self.pick(114, (114, 114, 114), [1.5, 2.5, 300, -4], (9,), 0, (1, 2, 3, 4, 5))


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
    if src.dtype == np.float32 and channels == (3,) and draw.chance(0.5):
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


def astype(draw):
    options = draw.maybe(
        0.2, order=draw.pick(*"KCFA"), copy=False, casting=draw.pick("safe", "same_kind")
    )
    return (draw.bulk(), draw.pick(*NUMPY_DTYPES, np.float32, float, int)), options


def transpose(draw):
    array = draw.bulk()
    axes = [int(axis) - draw.pick(0, array.ndim) for axis in draw.rng.permutation(array.ndim)]
    return (array, draw.pick(tuple(axes), axes, None, (0, 0))), {}


def transpose_method(draw):
    (array, axes), _ = transpose(draw)
    return ((array, *(axes or ())) if draw.chance(0.5) else (array, axes)), {}


def clip(draw):
    array = draw.bulk()
    low = draw.pick(0, 0, 0.0, None, 0.1, -1, 20, np.nan, draw.partner(array))
    return (array, low, draw.pick(1, 255, 255, None, 0.9, 300, draw.partner(array))), {}


def binary(draw):
    array = draw.bulk()
    operands = (array, draw.partner(array))
    return (operands[::-1] if draw.chance(0.25) else operands), {}


def in_place(draw):
    if draw.chance(0.5):
        return binary(draw)
    array = draw.values((draw.side(), draw.side(), 3), "float32")
    return (array, draw.partner(array)), {}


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
    "numpy.ndarray.astype": astype,
    "numpy.ndarray.transpose": transpose_method,
    "numpy.ndarray.copy": lambda draw: ((draw.bulk(),), draw.maybe(0.5, order=draw.pick(*"KCFA"))),
    "numpy.ndarray.clip": clip,
    "numpy.transpose": transpose,
    "numpy.ascontiguousarray": lambda draw: ((draw.bulk(),), draw.maybe(0.4, dtype="float32")),
    "numpy.clip": clip,
    "operator.neg": lambda draw: ((draw.bulk(),), {}),
    **{f"numpy.{name}": binary for name in ("add", "subtract", "multiply", "divide")},
    "numpy.true_divide": binary,
    **{f"operator.{name}": binary for name in ("add", "sub", "mul", "truediv", "floordiv")},
    **{f"operator.{name}": in_place for name in ("iadd", "isub", "imul", "itruediv")},
}
