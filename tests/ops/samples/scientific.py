"""Random calls of SciPy."""

import numpy as np
import scipy.signal

from tests.ops.samples import Limits

REAL = ["float32"] * 3 + ["float64"] * 3 + ["uint8", "int16"]
BORDERS = ("reflect", "mirror", "nearest", "wrap", "constant", "grid-wrap", "grid-mirror", "other")


def shape(draw, least=1):
    rank = draw.integer(least, 3)
    return (draw.side(), min(draw.side(), 40), draw.integer(1, 3))[:rank]


def signal(draw, least=1):
    array = draw.array(shape(draw, least), draw.pick(*REAL, "float16", "bool"))
    return array + 1j * np.flip(array) if draw.chance(0.3) else array


def transform_options(draw):
    return draw.maybe(0.3, norm=draw.pick("ortho", "forward", "backward")) | draw.maybe(
        0.1, workers=draw.pick(1, -1, 0), overwrite_x=False
    )


def transform(draw):
    options = draw.maybe(0.4, n=draw.integer(0, 90), axis=draw.pick(0, 0, -1, 1))
    return (signal(draw),), options | transform_options(draw)


def transform2(draw):
    axes = draw.pick((0, 1), (1, 0), (0, -1), (0, 0), [0])
    options = draw.maybe(0.3, s=(draw.side(), draw.side()), axes=axes)
    return (signal(draw, 2),), options | transform_options(draw)


def convolve(draw):
    first = draw.array(shape(draw), draw.pick(*REAL))
    sizes = [draw.integer(1, min(length + 1, 30 // first.ndim**2)) for length in first.shape]
    # With several axes and two float types, SciPy casts uninitialised memory and warns at random.
    same = first.dtype if first.dtype.kind == "f" else "float32"
    second = draw.array(sizes, draw.pick(*REAL) if first.ndim == 1 else same)
    options = draw.maybe(
        0.6, mode=draw.pick("full", "same", "valid"), method=draw.pick("auto", "direct", "fft")
    )
    return (first, second.tolist() if first.ndim == 1 and draw.chance(0.2) else second), options


def lfilter(draw):
    b, a = draw.pick(
        scipy.signal.butter(draw.integer(1, 8), draw.real(0.02, 0.9), draw.pick("low", "high")),
        scipy.signal.butter(2, draw.real(0.1, 0.9)),
        (draw.rng.normal(size=draw.integer(1, 20)), draw.pick(1, [2.0], np.float32([1]))),
        ([1, -0.97], [1]),
        (np.float32([1]), np.float32([2, draw.real(-2.2, 2.2)])),
    )
    x, axis = draw.array(shape(draw), draw.pick(*REAL)), draw.pick(-1, 0)
    sizes = list(x.shape)
    sizes[axis] = max(np.size(a), np.size(b)) - 1
    return (b, a, x, axis), draw.maybe(0.3, zi=draw.rng.normal(size=sizes))


def gaussian_filter(draw):
    image = draw.array(shape(draw), draw.pick(*REAL, "uint8", "uint16", "int32"))
    each = [draw.pick(0, 1, draw.real(0.1, 3)) for _ in image.shape]
    options = draw.maybe(0.5, mode=draw.pick(*BORDERS)) | draw.maybe(
        0.2,
        order=draw.pick(1, 2, [draw.integer(0, 3) for _ in each]),
        cval=draw.pick(7, 0.5, -3),
        truncate=draw.real(0, 5),
        radius=draw.integer(0, 6),
        axes=draw.pick(0, (0, 1), (-1,), (1, 0)),
    )
    return (image, draw.pick(1, np.float32(1.3), draw.real(0.1, 4), each)), options


GENERATORS = {
    **{f"scipy.fft.{name}": transform for name in ("fft", "ifft", "rfft", "irfft")},
    "scipy.fft.fft2": transform2,
    "scipy.fft.ifft2": transform2,
    "scipy.signal.convolve": convolve,
    "scipy.signal.lfilter": lfilter,
    "scipy.ndimage.gaussian_filter": gaussian_filter,
}
LIMITS = {
    **dict.fromkeys(GENERATORS, Limits(calls=40)),
    # The final state of an empty signal is uninitialised memory.
    "scipy.signal.lfilter": Limits(calls=60, avoid=("empty",)),
    "scipy.ndimage.gaussian_filter": Limits(calls=100),
}
