"""NumPy's kernels on the values and calls that random samples seldom reach."""

import operator

import numpy as np
import pytest
from PIL import Image, ImageOps

from codedag_lint import ops
from codedag_lint.ops._kept import to_host
from tests.ops.harness import assert_same, counts, functions, outcome

pytestmark = pytest.mark.usefixtures("on_cpu", "unchecked")
RAMP = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_roots_round_correctly_beside_a_tie(dtype, kernels_only):
    steps = np.arange(-5000, 5000) * np.finfo(dtype).eps
    values = np.r_[1 + steps, 4 + 2 * steps, np.random.default_rng(0).random(10**5), 0, -0.0]
    assert_same(ops.numpy.sqrt(values.astype(dtype)), np.sqrt(values.astype(dtype)))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_the_magnitude_of_a_spectrum_is_exact(dtype):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(2, 10**5)) * 10.0 ** rng.integers(-3, 3, (2, 10**5))
    spectrum = np.r_[parts[0] + 1j * parts[1], 0, 1 + 1j].astype(dtype)
    assert_same(ops.numpy.abs(spectrum), np.abs(spectrum))
    assert counts("numpy.abs")[1].keys() <= {"unsupported library build"}


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("numbers", [[1, 2, 3], (0.485, 2, np.float64(0.4)), [np.float32(0.1)]])
@pytest.mark.parametrize(
    "source", ["operator.sub", "operator.mul", "operator.truediv", "numpy.maximum"]
)
def test_a_list_of_numbers_is_an_operand(source, numbers, dtype, kernels_only):
    function, original = functions(source)
    image = RAMP.astype(dtype).T.copy().T
    assert_same(function(image, numbers), original(image, numbers))
    assert_same(function(numbers, image), original(numbers, image))


def test_a_list_of_numbers_in_place():
    image, expected = ops.operator.add(RAMP, 0, keep=True), RAMP.copy()
    expected /= [0.229, 0.224, 0.225]
    assert_same(to_host(ops.operator.itruediv(image, [0.229, 0.224, 0.225])), expected)
    assert counts("operator.itruediv") == (1, {})
    assert_same(ops.operator.iadd([7], RAMP[0]), operator.iadd([7], RAMP[0]))
    assert ops.operator.mul([7], 2) == [7, 7]


DECLINED = {
    "a long float32 sum": ("numpy.sum", (np.full((9000, 3), 0.1, np.float32), 0), {}),
    "a sum that cancels": ("numpy.mean", (np.float32([1e4, 1e-3, -1e4]),), {}),
    "a spread below the mean's error": ("numpy.std", (RAMP + np.float32(1e6),), {}),
    "no degrees of freedom": ("numpy.var", (RAMP,), {"ddof": 6}),
    "a product that overflows on the way": ("numpy.prod", (np.float32([1e30, 1e30, 1e-30]),), {}),
    "a long dot product": ("numpy.dot", (np.full(9000, 0.1, np.float32),) * 2, {}),
    "integers beyond float64": ("numpy.dot", (np.int64([2**40 + 1, 3]),) * 2, {}),
    "a subnormal result": ("numpy.exp", (RAMP - 103,), {}),
    "the logarithm of zero": ("numpy.log", (np.uint8([0, 1]),), {}),
    "a negative integer power": ("numpy.power", (2, np.int8([3, 2, -1])), {}),
    "zeros of both signs": ("numpy.maximum", (np.float32([-0.0, 1]), 0), {}),
    "ties in an unstable sort": ("numpy.argsort", (np.arange(99) % 3,), {}),
    "a median that may reorder": ("numpy.median", (RAMP.copy(),), {"overwrite_input": True}),
    "a mask": ("numpy.add", (RAMP, 1), {"where": RAMP > 2, "out": RAMP.copy()}),
    "an initial value": ("numpy.max", (RAMP,), {"initial": 9}),
    "out with dtype": ("numpy.stack", (list(RAMP),), {"out": RAMP.copy(), "dtype": np.float32}),
    "indices": ("numpy.where", (RAMP,), {}),
}


@pytest.mark.parametrize(("source", "args", "kwargs"), DECLINED.values(), ids=DECLINED)
def test_what_cannot_be_reproduced_is_left_to_numpy(source, args, kwargs):
    function, original = functions(source)
    assert_same(outcome(function, *args, **kwargs), outcome(original, *args, **kwargs))
    on_device, reasons = counts(source)
    assert not on_device
    assert "device error" not in reasons


def test_a_filter_bank_may_be_wide(kernels_only):
    rng = np.random.default_rng(0)
    bank = np.triu(np.tril(rng.random((40, 1025), np.float32), 30))
    spectrum = rng.random((1025, 9), np.float32)
    np.testing.assert_allclose(ops.numpy.dot(bank, spectrum), bank @ spectrum, rtol=1e-5)


def test_exact_leaves_only_close_results_to_numpy(photo):
    for image in (photo, photo / 255):
        assert_same(ops.operator.pow(image, 2.2, exact=True), image**2.2)
        assert_same(ops.ndarray.sum(image, exact=True), image.sum())
    assert counts("operator.pow") == counts("numpy.ndarray.sum") == (1, {"not exact": 1})


@pytest.mark.parametrize("name", ["array", "asarray"])
def test_a_kept_picture_becomes_an_array_on_the_device(name, photo, pretend, kernels_only):
    picture = Image.fromarray(photo)
    handle = getattr(ops.numpy, name)(ops.ImageOps.mirror(picture, keep=True), keep=True)
    assert (pretend.uploads, pretend.downloads) == (1, 0)
    expected = getattr(np, name)(ImageOps.mirror(picture))
    assert_same(ops.numpy.flip(handle), np.flip(expected))


def test_a_write_to_one_part_of_a_split_reaches_the_whole(photo, kernels_only):
    whole = ops.numpy.copy(photo, keep=True)
    left, _ = ops.numpy.split(ops.numpy.rot90(whole, keep=True), 2, 1, keep=True)
    ops.operator.iadd(ops.numpy.expand_dims(left, 0, keep=True), 9, keep=True)
    np.split(np.rot90(photo), 2, 1)[0][...] += 9
    assert_same(to_host(whole), photo)


def test_a_view_outlives_its_arguments(photo, kernels_only):
    shape = [-1, 3]
    handle = ops.numpy.reshape(ops.numpy.copy(photo, keep=True), shape, keep=True)
    shape[1] = 1
    assert_same(ops.numpy.asarray(handle), photo.reshape(-1, 3))


@pytest.fixture
def seeded():
    state = np.random.get_state()
    np.random.seed(5)
    yield
    np.random.set_state(state)


DRAWS = {
    "rand": (200, 200),
    "randn": (200, 200),
    "uniform": (-2, 5, 40_000),
    "normal": (3, 0.5, 40_000),
    "randint": (-3, 4, 40_000),
    "choice": ([1, 5, 7, 9], 40_000, True, [0.1, 0.6, 0, 0.3]),
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws_stay_in_numpys_stream(name, seeded):
    expected = outcome(getattr(np.random, name), *DRAWS[name])
    assert_same(getattr(ops.numpy.random, name)(*DRAWS[name], keep=True), expected)


@pytest.mark.parametrize("name", DRAWS)
def test_draws_on_the_device_are_repeatable_and_have_numpys_distribution(name, seeded):
    def draw():
        function = getattr(ops.numpy.random, name)
        return to_host(function(*DRAWS[name], keep=True, approximate=True)).ravel()

    first, again, second = outcome(draw), draw(), draw()
    assert counts(f"numpy.random.{name}") == (3, {})
    assert_same(first, again)
    assert np.abs(np.corrcoef([first[1:], first[:-1], second[1:]]) - np.eye(3)).max() < 0.02
    theirs = np.sort(getattr(np.random, name)(*DRAWS[name]), None)
    gaps = np.searchsorted(np.sort(first), theirs, "right") - theirs.searchsorted(theirs, "right")
    assert np.abs(gaps).max() < 0.015 * theirs.size
