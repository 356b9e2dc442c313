"""The random choices that the generators of every family share."""

from importlib import import_module

import numpy as np

from codedag_lint.catalog.operations import operations

IMAGE_DTYPES = ["uint8"] * 8 + ["float32"] * 4 + ["float64", "uint16", "int16", "int32", "int8"]
NUMPY_DTYPES = ["uint8", "float32"] * 3 + (
    ["float64", "float16", "uint16", "int16", "int32", "int64", "int8", "bool", "uint32"]
)


def mode_value(source, name):
    """The library's constant of this name, or None, or else the string itself."""
    library = source.partition(".")[0]
    constant = vars(import_module("PIL.Image" if library == "PIL" else library)).get(name)
    return constant if isinstance(constant, int) else None if name == "None" else name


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
        """One of the modes that the operation's row lists."""
        names = [name for variant in operations()[source].variants for name in variant.modes]
        return mode_value(source, self.pick(*names))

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
