"""Arguments whose type changes what the original does, although their value is ordinary."""

import numpy as np
import pytest
from PIL import Image

from codedag_lint.ops import _tolerance
from tests.ops.harness import assert_same, functions, outcome

pytestmark = pytest.mark.usefixtures("on_cpu", "unchecked")

PHOTO = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
WAVE = np.random.default_rng(0).normal(size=2000).astype(np.float32)
SPECTRA = np.abs(WAVE[:99].reshape(33, 3))


@pytest.mark.parametrize("kind", [int, np.uint8, np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize(
    ("source", "make_arguments"),
    [
        ("cv2.copyMakeBorder", lambda kind: ((PHOTO, 1, 1, 1, 1, 0), {"value": kind(9)})),
        ("cv2.erode", lambda kind: ((PHOTO, None), {"borderValue": (kind(9),) * 3})),
        ("librosa.stft", lambda kind: ((WAVE,), {"n_fft": 64, "hop_length": kind(16)})),
        ("librosa.feature.rms", lambda kind: ((), {"S": SPECTRA, "frame_length": kind(64)})),
    ],
)
def test_numpy_numbers(source, make_arguments, kind):
    function, original = functions(source)
    args, kwargs = make_arguments(kind)
    expected = outcome(original, *args, **kwargs)
    tolerance = _tolerance.CLOSE if source.startswith("librosa") else _tolerance.NONE
    assert_same(outcome(function, *args, **kwargs), expected, tolerance)


@pytest.mark.parametrize(
    ("source", "args"),
    [
        ("numpy.copy", (np.asarray(Image.fromarray(PHOTO).convert("1")),)),
        ("numpy.power", (PHOTO, [1.5, 0.7, 2.2])),
        ("operator.pow", (PHOTO, [1.5, 0.7, 2.2])),
        (
            "cv2.sepFilter2D",
            (
                PHOTO.astype("f4"),
                -1,
                np.broadcast_to(np.ones((9, 1)).cumsum(0)[:1], (3, 1)),
                np.ones(1),
            ),
        ),
        ("cv2.erode", (PHOTO, None, None, (-1, -1), 1, 0, ())),
        ("PIL.Image.Image.resize", (Image.fromarray(PHOTO[..., 0]), (4096, 3072), 7)),
    ],
)
def test_the_same_bits(source, args):
    function, original = functions(source)
    assert_same(outcome(function, *args), outcome(original, *args))
