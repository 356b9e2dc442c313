"""However a call is written, and wherever it runs, it does what the original does."""

import operator
import warnings

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from codedag_lint import ops
from codedag_lint.catalog.operations import operations
from tests.ops.harness import (
    SOURCES,
    assert_same,
    by_name,
    counts,
    functions,
    leeway,
    outcome,
    sample,
    stated_tolerance,
    with_handles,
)
from tests.ops.samples import limits

pytestmark = pytest.mark.usefixtures("on_cpu", "unchecked")


@pytest.mark.parametrize("source", SOURCES)
def test_results_and_exceptions_with_handles_and_fallback(source):
    function, original = functions(source)
    for seed in range(1000, 1000 + 50 // limits(source).thinning):
        args, kwargs = sample(source, seed)
        expected = outcome(original, *args, **kwargs)
        args, kwargs = sample(source, seed)
        if seed % 2:
            args, kwargs = with_handles(source, args, kwargs)
        assert_same(outcome(function, *args, **kwargs, exact=True), expected, leeway(source))
    assert "device error" not in counts(source)[1]


@pytest.mark.parametrize("source", SOURCES)
def test_every_argument_by_keyword(source):
    function, original = functions(source)
    accepted = False
    for seed in range(30):
        args, kwargs = sample(source, seed)
        named = by_name(source, args, kwargs)
        first = [named.pop("self")] if "self" in named else []
        expected = outcome(original, *first, **named)
        accepted |= not isinstance(expected, Exception)
        actual = outcome(function, *first, **named, approximate=True)
        assert_same(actual, expected, stated_tolerance(source, args, kwargs))
    if operations()[source].inputs and not operations()[source].aliases:
        assert bool(counts(source)[0]) == accepted


@pytest.mark.parametrize("positional", [False, True])
@pytest.mark.parametrize(
    "source", [s for s in SOURCES if operations()[s].writes and operations()[s].returns != "arrays"]
)
def test_the_destination_is_written_in_place(source, positional):
    function, original = functions(source)
    spec = operations()[source]
    tried = 0
    for seed in range(40):
        args, kwargs = sample(source, seed)
        expected = outcome(original, *args, **kwargs)
        wanted = _array_in(expected)
        if type(wanted) is not np.ndarray or not wanted.size:
            continue
        destination = np.zeros(wanted.shape, wanted.dtype)
        if positional and spec.parameters.index(spec.writes) != len(args):
            continue
        given = ((*args, destination), kwargs) if positional else (args, kwargs)
        options = given[1] | ({} if positional else {spec.writes: destination})
        if isinstance(outcome(original, *given[0], **options), Exception):
            continue
        wanted = destination.copy()
        destination[...] = 0
        actual = function(*given[0], **options, keep=True, approximate=True)
        tried += 1
        assert _array_in(actual) is destination
        tolerance = stated_tolerance(source, args, kwargs)
        assert tolerance.allows(destination, wanted)
    assert counts(source)[0] >= min(tried // 8, 5)


def _array_in(result):
    return result[1] if type(result) is tuple else result


def test_the_destination_can_be_the_input(photo):
    expected = cv2.cvtColor(cv2.flip(photo, 1), cv2.COLOR_BGR2HSV)
    assert ops.cv2.flip(photo, 1, photo) is photo
    assert ops.cv2.cvtColor(photo, cv2.COLOR_BGR2HSV, dst=photo) is photo
    assert_same(photo, expected)
    assert counts("cv2.flip") == counts("cv2.cvtColor") == (1, {})


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros((5, 5, 3), np.uint8),
        lambda: np.zeros((48, 64, 3), np.float32),
        lambda: np.zeros((48, 70, 3), np.uint8)[:, :64],
        lambda: np.zeros((48, 64, 3), np.uint8, order="F"),
        lambda: np.broadcast_to(np.uint8(0), (48, 64, 3)),
    ],
    ids=["shape", "dtype", "cropped", "order", "read-only"],
)
def test_an_unusual_destination_is_treated_as_the_original_treats_it(photo, make):
    for source in ("cv2.flip", "numpy.add"):
        function, original = functions(source)
        ours, theirs = make(), make()
        assert_same(outcome(function, photo, 1, ours), outcome(original, photo, 1, theirs))
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("source", "args", "kwargs"),
    [
        ("cv2.resize", (), {}),
        ("cv2.resize", ((8, 8),), {"size": 3}),
        ("cv2.resize", ((8.0, 8.0),), {}),
        ("cv2.flip", (1,), {"flipCode": 0}),
        ("cv2.flip", (1, None, None), {}),
        ("cv2.cvtColor", ("BGR2RGB",), {}),
        ("numpy.clip", (0,), {"a_min": 1}),
        ("numpy.ndarray.astype", (), {}),
        ("numpy.ndarray.astype", ("no such type",), {}),
        ("operator.add", (1, None), {}),
        ("operator.add", (1,), {"out": None}),
        ("operator.truediv", (0,), {}),
    ],
)
def test_a_bad_call_raises_what_the_original_raises(photo, source, args, kwargs):
    function, original = functions(source)
    expected = outcome(original, photo, *args, **kwargs)
    assert isinstance(expected, Exception)
    assert_same(outcome(function, photo, *args, **kwargs), expected)


def test_numpy_error_settings_hold():
    tiny = np.full(9, 1e-30, np.float32)
    with np.errstate(under="raise"), pytest.raises(FloatingPointError):
        ops.operator.mul(tiny, tiny)
    with np.errstate(divide="ignore"), warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.isinf(ops.operator.truediv(tiny, 0)).all()


def test_only_plain_arrays_reach_a_kernel(photo):
    tensor = torch.ones(3, requires_grad=True)
    assert ops.operator.mul(tensor, 2, keep=True).grad_fn is not None
    assert ops.ndarray.clip(tensor, 2, 3).tolist() == [2, 2, 2]
    assert ops.operator.add([1], [2], keep=True) == [1, 2]
    assert ops.operator.truediv(1, 4) == 0.25
    assert ops.ndarray.transpose(Image.fromarray(photo), Image.ROTATE_90).size == (48, 64)
    assert ops.operator.add(photo, np.ma.masked_less(photo, 9)).mask.any()
    assert ops.operator.sub(photo, [[1, 2, 3]]).dtype == np.int64
    assert type(ops.cv2.flip(cv2.UMat(photo), 1, keep=True)) is cv2.UMat
    assert_same(outcome(ops.cv2.resize, None, (2, 2)), outcome(cv2.resize, None, (2, 2)))
    for source in ("operator.mul", "operator.add", "operator.sub", "cv2.flip", "cv2.resize"):
        assert counts(source)[1].keys() == {"not a plain array"}


def test_a_host_array_keeps_its_aliases(photo):
    assert ops.ndarray.transpose(photo, 2, 0, 1, keep=True).base is photo
    assert ops.numpy.transpose(photo, keep=True).base is photo
    assert ops.ndarray.astype(photo, np.uint8, copy=False, keep=True) is photo
    assert ops.numpy.ascontiguousarray(photo, keep=True) is photo
    expected = operator.add(photo, 3)
    assert ops.operator.iadd(photo, 3, keep=True) is photo
    assert_same(photo, expected)


def test_a_fallback_lets_numpy_reuse_a_temporary(monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "off")
    grid = np.ones((300, 400))
    # A reused operand gives the result its memory order.
    expected = np.asfortranarray(grid) + grid
    actual = ops.operator.add(np.asfortranarray(grid), grid)
    assert_same(actual, expected)


def test_exact_and_approximate_choose_the_kernels(photo):
    ops.cv2.blur(photo, (3, 3), exact=True)
    ops.cv2.blur(photo / 255, (3, 3))
    ops.cv2.blur(photo / 255, (3, 3), exact=True)
    assert counts("cv2.blur") == (2, {"not exact": 1})
    for options in ({}, {"approximate": True}, {"approximate": True, "exact": True}):
        ops.cv2.resize(photo, (9, 9), interpolation=cv2.INTER_CUBIC, **options)
    assert counts("cv2.resize") == (1, {"only approximate": 1, "not exact": 1})


@pytest.mark.parametrize(
    ("source", "args"),
    [
        ("cv2.threshold", (np.uint8([[4, 6, 8]]), 0, 255, cv2.THRESH_OTSU)),
        ("cv2.threshold", (np.int16([[-9, 0, 5]]), -4e4, 1, cv2.THRESH_TRUNC)),
        ("cv2.GaussianBlur", (np.tile(np.float32([1e3, -1e3]), (20, 20)), (0, 0), 2)),
        ("cv2.blur", (np.full((3, 3), 255, np.uint8), (2, 1))),
        ("numpy.ndarray.astype", (np.float32([1, -3, 300]), np.uint8)),
        ("numpy.ndarray.astype", (np.float16([np.nan]), np.float32)),
    ],
    ids=[
        "tied splits",
        "level below int16",
        "cancellation",
        "overflow",
        "cast out of range",
        "NaN",
    ],
)
def test_values_that_a_kernel_cannot_reproduce(source, args):
    function, original = functions(source)
    assert_same(function(*args), original(*args))
    assert counts(source)[0] == 0
