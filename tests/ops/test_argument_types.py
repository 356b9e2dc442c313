"""Arguments whose type changes what the original does, although their value is ordinary."""

import numpy as np
import pytest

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
