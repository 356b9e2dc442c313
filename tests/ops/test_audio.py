"""The audio kernels at the sizes that programs use, which the generic suite does not reach."""

import runpy
import shutil
import sys
from pathlib import Path

import librosa
import numpy as np
import pytest
import scipy.signal

from codedag_lint import ops
from codedag_lint.cli.main import main
from codedag_lint.ops import _tolerance
from codedag_lint.ops._kernels.audio import release, resampling
from tests.ops.harness import assert_same, counts, functions, stated_tolerance

pytestmark = pytest.mark.usefixtures("on_cpu", "unchecked")

RATE = 22050


def clip(seconds=3, pitch=220):
    t = np.arange(int(RATE * seconds)) / RATE
    voice = sum(np.sin(2 * np.pi * k * pitch * (t + t**2 / 9)) / k for k in range(1, 9))
    return (0.3 * voice + np.random.default_rng(0).normal(0, 1e-3, t.size)).astype(np.float32)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("librosa.stft", {}),
        ("librosa.feature.melspectrogram", {}),
        ("librosa.feature.melspectrogram", {"n_mels": 5, "power": 1}),
        ("librosa.feature.mfcc", {}),
        ("librosa.feature.rms", {}),
        ("librosa.resample", {"orig_sr": RATE, "target_sr": 16000}),
        ("librosa.effects.time_stretch", {"rate": 0.9}),
        ("librosa.effects.pitch_shift", {"sr": RATE, "n_steps": 3}),
    ],
)
def test_whole_clips_with_the_default_framing(source, options):
    function, original = functions(source)
    batch = np.stack([clip(), clip(pitch=330) / 1000])
    batch[1, -RATE // 2 :] = 0
    expected = [original(y=each, **options) for each in batch]
    tolerance = stated_tolerance(source, (), {"y": batch[0], **options})
    assert_same(function(y=batch[0], **options, approximate=True), expected[0], tolerance)
    assert_same(function.batched(y=list(batch), **options, approximate=True), expected, tolerance)
    assert counts(source) == (2, {})


def test_a_stacked_batch_larger_than_the_cache():
    batch = np.random.default_rng(0).normal(size=(40, 30000)).astype(np.float32)
    expected = np.ascontiguousarray([librosa.stft(each) for each in batch])
    assert_same(ops.librosa.stft.batched(batch), expected, _tolerance.CLOSE)
    assert counts("librosa.stft") == (1, {})


def test_faint_mel_bands_keep_their_own_precision():
    wave = np.sin(np.arange(RATE, dtype=np.float32))
    actual = ops.librosa.feature.melspectrogram(y=wave)
    np.testing.assert_allclose(actual, librosa.feature.melspectrogram(y=wave), rtol=1e-5)
    assert counts("librosa.feature.melspectrogram") == (1, {})


@pytest.mark.parametrize("ref", [1.0, np.max, np.median])
def test_the_reference_and_the_floor_belong_to_each_item(ref):
    power = 10 ** np.random.default_rng(0).uniform(-9, 0, (2, 20, 30))
    power[1] *= 1e4
    expected = np.stack([librosa.power_to_db(each, ref=ref, top_db=40) for each in power])
    actual = ops.librosa.power_to_db.batched(power, ref=ref, top_db=40)
    assert_same(actual, expected, _tolerance.CLOSE)
    assert counts("librosa.power_to_db") == (1, {})


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("librosa.power_to_db", {"ref": np.max}),
        ("librosa.amplitude_to_db", {"top_db": 30}),
        ("librosa.feature.mfcc", {}),
    ],
)
def test_a_quiet_channel_has_its_own_floor_since_librosa_1(source, options, monkeypatch):
    function, original = functions(source)
    stereo, name = np.stack([clip(0.3), clip(0.3, 330) / 1000]), "y"
    if source.endswith("_db"):
        stereo, name = np.abs(librosa.stft(stereo)), "S"
    together = {name: stereo, **options}
    assert_same(function(**together), original(**together), _tolerance.CLOSE)
    monkeypatch.setattr(release, "RELEASE", (1, 0))
    apart = np.stack([original(**{name: each}, **options) for each in stereo])
    assert _tolerance.CLOSE.allows(function(**together), apart)
    assert counts(source) == (2, {})


def test_empty_mel_filters_warn_at_every_call():
    for _ in range(2):
        with pytest.warns(UserWarning, match="Empty filters"):
            ops.librosa.feature.melspectrogram(y=clip(0.1), n_fft=64, hop_length=16)


def test_resampling_needs_a_request_and_torchaudio(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchaudio.transforms", None)
    resampling._polyphase.cache_clear()
    wave, rates = clip(0.1), {"orig_sr": RATE, "target_sr": 16000}
    for approximate in (False, True):
        actual = ops.librosa.resample(wave, **rates, approximate=approximate)
        assert_same(actual, librosa.resample(wave, **rates))
    assert counts("librosa.resample") == (0, {"only approximate": 1, "no torchaudio": 1})


def test_phases_that_are_rounding_noise_are_left_to_librosa():
    ops.librosa.effects.time_stretch(np.ones(RATE, np.float32), rate=1.2, approximate=True)
    assert counts("librosa.effects.time_stretch") == (0, {"unsupported values": 1})


def test_an_ill_conditioned_filter_is_left_to_scipy():
    wave = clip(1)
    for order, cutoff in ((4, 0.1), (10, 0.02)):
        b, a = scipy.signal.butter(order, cutoff)
        actual = ops.scipy.signal.lfilter(b, a, wave)
        assert_same(actual, scipy.signal.lfilter(b, a, wave), _tolerance.CLOSE)
    assert counts("scipy.signal.lfilter") == (1, {"unsupported values": 1})


def test_a_fixed_front_end_runs_the_kernels_and_gives_the_same_features(tmp_path, monkeypatch):
    program = Path(__file__).parents[1] / "pipelines" / "programs" / "audio_logmel.py"
    monkeypatch.chdir(tmp_path)
    shutil.copy(program, "fixed.py")
    main(["fixed.py", "--fix", "--no-cache"])
    for script, output in ((program, "before.npz"), ("fixed.py", "after.npz")):
        monkeypatch.setattr(sys, "argv", [str(script), output])
        runpy.run_path(str(script), run_name="__main__")
    with np.load("before.npz") as before, np.load("after.npz") as after:
        for name in before:
            assert_same(after[name], before[name], _tolerance.CLOSE)
    for name in ("stft", "feature.melspectrogram", "power_to_db"):
        assert counts(f"librosa.{name}") == (8, {})
