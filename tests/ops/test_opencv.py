"""What the generic suite cannot draw at random for OpenCV."""

import cv2
import numpy as np
import pytest

from codedag_lint import ops
from codedag_lint.ops._kernels.opencv import images
from tests.ops.harness import assert_same, counts

pytestmark = pytest.mark.usefixtures("on_cpu", "unchecked")


@pytest.mark.parametrize("name", ["add", "bitwise_and"])
def test_a_destination_keeps_its_values_outside_the_mask(name, photo):
    mask = (photo[..., 0] > 127).astype(np.uint8)
    ours, theirs = np.full_like(photo, 9), np.full_like(photo, 9)
    assert getattr(ops.cv2, name)(photo, photo, ours, mask) is ours
    assert_same(ours, getattr(cv2, name)(photo, photo, theirs, mask))


def test_a_mask_stays_on_the_device(photo, pretend):
    bounds = (0, 0, 0), (200, 200, 200)
    kept = ops.cv2.flip(photo, 1, keep=True)
    mask = ops.cv2.inRange(kept, *bounds, keep=True)
    result = ops.cv2.bitwise_and(kept, kept, mask=mask)
    flipped = cv2.flip(photo, 1)
    assert_same(result, cv2.bitwise_and(flipped, flipped, mask=cv2.inRange(flipped, *bounds)))
    assert pretend.downloads == 1


def test_a_float_blend_of_bytes_is_left_to_opencv(photo):
    arguments = photo, 0.7, photo[::-1].copy(), 0.3, 0, None, cv2.CV_32F
    assert_same(ops.cv2.addWeighted(*arguments), cv2.addWeighted(*arguments))
    assert counts("cv2.addWeighted") == (0, {"unsupported dtype": 1})


def test_canny_follows_a_long_weak_line_from_one_strong_end():
    step = np.zeros((2000, 8), np.uint8)
    step[:, 4:] = 20
    step[-40:, 4:] += np.arange(40, dtype=np.uint8)[:, None]
    expected = cv2.Canny(step, 50, 150)
    assert expected[0].any()
    assert_same(ops.cv2.Canny(step, 50, 150), expected)
    assert counts("cv2.Canny") == (1, {})


def test_clahe_follows_its_setters(photo):
    clahe, grey = cv2.createCLAHE(), photo[..., 0]
    clahe.setClipLimit(1.5)
    clahe.setTilesGridSize((3, 2))
    assert_same(ops.CLAHE.apply(clahe, grey), clahe.apply(grey))
    assert counts("cv2.CLAHE.apply") == (1, {})


def test_without_kornia_the_original_runs(photo, monkeypatch):
    monkeypatch.setattr(images, "_import_kornia", lambda: None)
    arguments = photo, cv2.getRotationMatrix2D((9, 9), 30, 1), (40, 40)
    assert_same(ops.cv2.warpAffine(*arguments, approximate=True), cv2.warpAffine(*arguments))
    assert counts("cv2.warpAffine") == (0, {"no kornia": 1})
