"""The benchmark's comparisons notice damage."""

import numpy as np
import pytest

from benchmarks.damage.results import difference
from benchmarks.damage.texts import damage

OLD = b"x = cv2.flip(a, 1)  # why\nn = x.max() + k\nreturn_it = 'a'\n"
NEW = b"x = ops.cv2.flip(a, 1)  # why\nn = ops.ndarray.max(x) + k\nreturn_it = 'a'\n"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(b"1)", b"1"), (b"why", b"how"), (b" + k", b""), (b"'a'", b'"a"'), (b"'a'\n", b"'a'\r\n")],
)
def test_a_changed_text(right, wrong):
    assert not list(damage(OLD, NEW, {1}))
    assert list(damage(OLD, NEW.replace(right, wrong), {1}))


def test_a_changed_result():
    old = np.float32([1, 100])
    assert not difference([old], [old + np.float32(1e-4)])
    for new in (old + np.float32(0.01), np.float64(old), old[:1], ValueError):
        assert difference([old], [new])
    assert difference(np.uint8([1, 255]), np.uint8([2, 255]))
