"""The comparison with the installed original, and what happens when a kernel fails."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch

from codedag_lint import ops
from codedag_lint.ops import _originals, _tolerance
from codedag_lint.ops._array import Array
from tests.ops.harness import assert_same, counts

pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.fixture(autouse=True)
def _patches_stand_for_other_releases(monkeypatch):
    monkeypatch.setattr(_originals, "is_own", lambda function, source: True)


@pytest.fixture
def checked(monkeypatch):
    """The inputs that the original `cv2.cvtColor` has been given."""
    seen, original = [], cv2.cvtColor
    monkeypatch.setattr(cv2, "cvtColor", lambda *args: seen.append(args[0]) or original(*args))
    return seen


def test_calls_1_2_4_8_are_checked_on_copies(photo, checked):
    for number in range(1, 20):
        photo[0, 0, 0] = number
        ops.cv2.cvtColor(photo, cv2.COLOR_BGR2RGB)
    assert [image[0, 0, 0] for image in checked] == [1, 2, 4, 8, 16]
    assert counts("cv2.cvtColor") == (19, {})


def test_each_mode_dtype_channel_count_and_device_has_its_own_schedule(
    photo, checked, pretend, monkeypatch
):
    for _ in range(4):
        ops.cv2.cvtColor(photo, cv2.COLOR_BGR2RGB)
    checked.clear()
    ops.cv2.cvtColor(photo[:9], cv2.COLOR_BGR2RGB)
    assert not checked
    ops.cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    ops.cv2.cvtColor(photo.astype(np.float32), cv2.COLOR_BGR2RGB)
    ops.cv2.cvtColor(photo[..., [0, 1, 2, 2]], cv2.COLOR_BGR2RGB)
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    ops.cv2.cvtColor(photo, cv2.COLOR_BGR2RGB)
    assert len(checked) == 4


@pytest.mark.parametrize("colour", [0, (10, 20, 30)])
def test_a_constant_input_certifies_nothing(photo, checked, colour):
    photo[:] = colour
    for _ in range(7):
        ops.cv2.cvtColor(photo, cv2.COLOR_BGR2RGB)
    assert len(checked) == 7


@pytest.mark.parametrize(("dtype", "change"), [(np.uint8, 1), (np.float32, 0.01)])
def test_a_mismatch_warns_once_and_keeps_to_the_original(photo, monkeypatch, dtype, change):
    original = cv2.blur

    def other_release(*args):
        result = original(*args)
        result[5, 5, 0] += change
        return result

    monkeypatch.setattr(cv2, "blur", other_release)
    image = photo.astype(dtype)
    with pytest.warns(RuntimeWarning, match=r"cv2\.blur disagrees") as caught:
        for _ in range(4):
            assert_same(ops.cv2.blur(image, (3, 3), keep=True), other_release(image, (3, 3)))
    assert [warning.filename for warning in caught] == [__file__]
    assert counts("cv2.blur") == (0, {"self-check mismatch": 4})


def test_a_check_does_not_apply_a_write_twice(photo):
    expected = cv2.flip(photo, 1) + 5
    ops.cv2.flip(photo, 1, photo)
    assert_same(ops.operator.iadd(ops.ndarray.copy(photo, keep=True), 5), expected)
    assert counts("cv2.flip") == counts("operator.iadd") == (1, {})


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (torch.cuda.OutOfMemoryError("CUDA out of memory"), "out of memory"),
        (RuntimeError("no kernel image is available"), "device error"),
    ],
)
def test_a_failed_download_falls_back_with_the_input_intact(
    photo, monkeypatch, unchecked, error, reason
):
    def fail(_array):
        raise error

    monkeypatch.setattr(Array, "download", fail)
    expected = cv2.flip(photo, 1)
    assert_same(ops.cv2.flip(photo, 1, photo), expected)
    assert counts("cv2.flip") == (0, {reason: 1})


def test_threads_share_the_runtime(photo):
    def work(number):
        size = (10 + number % 7, 12)
        small = ops.cv2.resize(photo, size, keep=True)
        assert_same(ops.operator.truediv(small, 255), cv2.resize(photo, size) / 255)

    with warnings.catch_warnings(), ThreadPoolExecutor(6) as pool:
        warnings.simplefilter("error")
        list(pool.map(work, range(300)))
    assert counts("cv2.resize") == counts("operator.truediv") == (300, {})


@pytest.mark.parametrize(
    ("text", "dtype", "errors", "allowed"),
    [
        ("1 grey level", "uint8", [1, -1], True),
        ("1 grey level", "uint8", [2], False),
        ("1e-2 of the peak", "float32", [0.9], True),
        ("1e-2 of the peak", "float32", [1.1], False),
        ("1e-2 of the peak", "float32", [np.nan], False),
        ("0 grey levels, except for 1% of the values", "uint8", [90, 90], True),
        ("0 grey levels, except for 1% of the values", "uint8", [1, 1, 1], False),
        ("4 grey levels for uint8; 1 for integer; 0.5 for float", "uint8", [4], True),
        ("4 grey levels for uint8; 1 for integer; 0.5 for float", "int16", [2], False),
        ("4 grey levels for uint8; 1 for integer; 0.5 for float", "float64", [0.6], False),
    ],
)
def test_stated_tolerances(text, dtype, errors, allowed):
    expected = np.full(200, 100, dtype)
    actual = (expected + np.pad(errors, (0, 200 - len(errors)))).astype(dtype)
    assert _tolerance.stated(text, expected.dtype).allows(actual, expected) == allowed


def test_a_mismatch_in_any_item_of_a_batch_is_found(photo, monkeypatch):
    original = cv2.flip
    monkeypatch.setattr(cv2, "flip", lambda src, code: original(src, code if src[0, 0, 0] else 0))
    batch = np.stack([photo | 1, photo & 0xF0])
    batch[1, 0, 0] = 0
    with pytest.warns(RuntimeWarning, match="disagrees"):
        assert_same(ops.cv2.flip.batched(batch, 1), np.stack([cv2.flip(x, 1) for x in batch]))
