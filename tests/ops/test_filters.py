"""`ops.librosa.filters.mel` against librosa."""

from unittest import mock

import librosa
import numpy as np
import pytest

from codedag_lint import ops
from tests.ops.harness import assert_same, counts

pytestmark = pytest.mark.usefixtures("on_cpu")

SOURCE = "librosa.filters.mel"
USUAL = {"sr": 16000, "n_fft": 512, "n_mels": 40}


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"htk": True},
        {"norm": None},
        {"norm": 1},
        {"dtype": np.float64},
        {"fmax": np.int64(7000)},
    ],
)
def test_each_call_gets_its_own_copy_of_the_same_bits(more):
    for keep in (False, True, False):
        table = ops.librosa.filters.mel(**USUAL, **more, keep=keep)
        assert_same(table, librosa.filters.mel(**USUAL, **more))
        table[:] = 7
    assert counts(SOURCE) == (3, {})


def test_warnings_and_errors_come_at_every_call():
    for _ in range(2):
        with pytest.warns(UserWarning, match="Empty filters"):
            ops.librosa.filters.mel(sr=16000, n_fft=64)
        with pytest.raises(librosa.ParameterError):
            ops.librosa.filters.mel(**USUAL, norm="loud")
        with pytest.raises(TypeError, match="positional"):
            ops.librosa.filters.mel(16000, **USUAL)
    assert counts(SOURCE)[0] == 0


def test_an_argument_that_can_change_is_not_remembered():
    fmax = np.array(7000.0)
    for _ in range(2):
        fmax -= 500
        table = ops.librosa.filters.mel(**USUAL, fmax=fmax)
        assert_same(table, librosa.filters.mel(**USUAL, fmax=fmax))
    assert counts(SOURCE)[0] == 0


def test_off_and_a_replacement_are_obeyed(monkeypatch):
    ops.librosa.filters.mel(**USUAL)
    with mock.patch.object(librosa.filters, "mel") as replacement:
        assert ops.librosa.filters.mel(**USUAL) is replacement.return_value
    monkeypatch.setenv("CODEDAG_DEVICE", "off")
    assert_same(ops.librosa.filters.mel(**USUAL), librosa.filters.mel(**USUAL))
    served, reasons = counts(SOURCE)
    assert (served, sorted(reasons.values())) == (1, [1, 1])
