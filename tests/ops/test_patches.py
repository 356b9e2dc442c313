"""Originals that a program or the migration API has replaced."""

import functools
from unittest import mock

import cv2
import numpy as np
import pytest
from PIL import Image

from codedag_lint import ops
from tests.ops.harness import assert_same, counts

pytestmark = pytest.mark.usefixtures("on_cpu")


def redirect(original, operation):
    @functools.wraps(original)
    def wrapper(*args, **kwargs):
        return operation(*args, **kwargs, device="cpu")

    wrapper.__codedag_patch__ = True
    return wrapper


@pytest.mark.parametrize("options", [{}, {"autospec": True}])
def test_a_mock_runs_and_no_kernel_does(photo, options):
    with mock.patch("numpy.mean", return_value="mocked", **options) as mean:
        assert ops.numpy.mean(photo, keep=True) == "mocked"
        assert ops.numpy.mean.batched([photo]) == ["mocked"]
    assert mean.call_count == 2
    assert ops.numpy.mean(photo) == photo.mean()
    assert counts("numpy.mean") == (1, {"patched function": 2})


def test_a_replacement_that_calls_ops_gets_the_librarys_own(photo, monkeypatch):
    expected = 255 - cv2.flip(photo, 1)
    monkeypatch.setattr(cv2, "flip", lambda *args: 255 - ops.cv2.flip(*args))
    assert_same(ops.cv2.flip(photo, 1), expected)
    assert counts("cv2.flip") == (1, {"patched function": 1})


def test_the_library_can_be_patched_before_the_first_call(run_script):
    run_script("""
        import cv2, numpy as np
        from codedag_lint import ops
        cv2.flip = ops.cv2.flip
        assert cv2.flip(np.uint8([[1, 2]]), 1).tolist() == [[2, 1]]
    """)


def test_a_migration_patch_is_seen_through(photo, monkeypatch):
    original, image = cv2.flip, Image.fromarray(photo)
    for _ in range(2):
        monkeypatch.setattr(cv2, "flip", redirect(cv2.flip, ops.cv2.flip))
    assert_same(cv2.flip(photo, 1), original(photo, 1))
    assert type(cv2.flip(cv2.UMat(photo), 1)) is cv2.UMat
    assert counts("cv2.flip") == (1, {"not a plain array": 1})

    method = redirect(Image.Image.transpose, ops.Image.transpose)
    monkeypatch.setattr(Image.Image, "transpose", method)
    assert np.array_equal(image.transpose(0), photo[:, ::-1])
    assert image.convert("1").transpose(0).mode == "1"
    assert counts("PIL.Image.Image.transpose") == (1, {"unsupported dtype": 1})


def test_a_wrapper_around_a_migration_patch_is_the_programs(photo, monkeypatch):
    patch = redirect(cv2.flip, ops.cv2.flip)
    monkeypatch.setattr(cv2, "flip", functools.wraps(patch)(lambda *args: patch(*args).shape))
    assert ops.cv2.flip(photo, 1) == photo.shape


def test_a_receivers_own_method_runs(photo):
    class Mine(Image.Image):
        def transpose(self, method):
            return "mine"

    image = Image.fromarray(photo)
    image.transpose = lambda method: "its own"
    assert ops.Image.transpose(Mine(), 0) == "mine"
    assert ops.Image.transpose(image, 0) == "its own"
    assert ops.Image.transpose(photo, 2, 0, 1).base is photo
