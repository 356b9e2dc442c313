"""Random calls of librosa."""

import numpy as np

from tests.ops.samples import Limits


def float_type(draw):
    return draw.pick(*["float32"] * 9, *["float64"] * 3, "int16")


def waveform(draw, channels=None):
    channels = draw.pick((), (), (), (), (2,), (2, 3)) if channels is None else channels
    shape, dtype = (*channels, 16 * draw.side() + draw.integer(0, 15)), float_type(draw)
    if draw.chance(0.6):
        return draw.array(shape, dtype)
    # A tone over a faint floor, which may end in silence.
    tone = np.sin(np.arange(shape[-1]) * draw.real(0, np.pi) + draw.real(0, 6))
    wave = tone + draw.rng.normal(0, 10 ** draw.real(-6, 0), shape)
    wave[..., int(shape[-1] * draw.pick(1, 1, 0.6)) :] = 0
    return (wave * 10 ** draw.real(-4, 4)).astype(dtype)


def spectrogram(draw, bins=None, dtype=None):
    shape = (*draw.pick((), (), (), (2,)), bins or draw.side(), draw.side())
    dtype = np.dtype(dtype or float_type(draw))
    if dtype.kind == "c":
        values = draw.rng.normal(size=(*shape, 2)) @ [1, 1j]
    elif draw.chance(0.5):
        return draw.array(shape, dtype)
    else:
        values = 10 ** draw.rng.uniform(-12, draw.real(-6, 4), shape)
    return values.astype(dtype, order=draw.pick("C", "F"))


def framing(draw, n_fft, chance=0.3):
    return draw.maybe(
        chance,
        hop_length=draw.pick(4, 8, draw.integer(0, n_fft + 3)),
        win_length=draw.integer(n_fft // 2, n_fft + 1),
        window=draw.pick("hamming", "hamming", "boxcar", "boxcar", ("kaiser", 4.0), "no window"),
        center=draw.pick(False, True, True),
    )


def padding(draw):
    return draw.maybe(0.4, pad_mode=draw.pick("reflect", "reflect", "reflect", "edge", "wrap"))


def stft(draw):
    n_fft = draw.pick(16, 32, 64, 64, 50, 33, 256)
    options = framing(draw, n_fft, 0.4) | padding(draw) | draw.maybe(0.1, dtype=np.complex128)
    return (waveform(draw),), {"n_fft": n_fft, **options}


def istft(draw):
    n_fft = draw.pick(16, 32, 64, 50, 33)
    # librosa compiles its overlap-add for each type and layout, so there are few of them.
    matrix = spectrogram(draw, n_fft // 2 + 1, "complex64")
    matrix = matrix if matrix.ndim == 2 else matrix[0]
    length = max(1, (matrix.shape[-1] - 1) * (n_fft // 4) + draw.integer(-9, 9))
    return (matrix,), framing(draw, n_fft) | draw.maybe(0.4, n_fft=n_fft, length=length)


def mel_options(draw):
    n_fft = draw.pick(64, 64, 128, 100, 65)
    options = {"n_fft": n_fft, "hop_length": 16, "n_mels": draw.pick(1, 6, 8, 12, 18)}
    options |= framing(draw, n_fft, 0.2) | padding(draw)
    return options | draw.maybe(
        0.2,
        sr=draw.pick(8000, 16000.0),
        power=draw.pick(1, 1.0, 1.5, 0.3),
        fmin=draw.pick(50, 300.5),
        fmax=draw.pick(3800, 7600),
        htk=True,
        dtype=np.float64,
    )


def melspectrogram(draw):
    options = mel_options(draw) | draw.maybe(0.2, norm=draw.pick(None, 1, np.inf))
    if draw.chance(0.25):
        return (), {"S": spectrogram(draw, draw.pick(33, 65)), **options}
    return (), {"y": waveform(draw), **options}


def mfcc(draw):
    options = draw.maybe(
        0.3,
        n_mfcc=draw.pick(1, 5, 13),
        dct_type=draw.pick(1, 2, 3),
        norm=None,
        lifter=draw.pick(22, 2.5, -1),
        mel_norm=None,
    )
    if draw.chance(0.25):
        return (), {"S": spectrogram(draw), **options}
    return (), {"y": waveform(draw), **mel_options(draw), **options}


def rms(draw):
    size = draw.pick(16, 33, 64, 400)
    options = {"frame_length": size} | draw.maybe(0.2, dtype=np.float64)
    if draw.chance(0.3):
        dtype = draw.pick("float32", "float64")
        return (), {"S": spectrogram(draw, size // 2 + 1, dtype), **options}
    options |= draw.maybe(0.6, hop_length=draw.integer(0, 40), center=draw.pick(False, True))
    return (), {"y": waveform(draw), **options, **padding(draw)}


def to_db(draw):
    ref = draw.pick(np.max, np.max, np.median, np.min, np.mean, 0.5, -3, 0, np.float32(20))
    options = draw.maybe(0.6, ref=ref) | draw.maybe(
        0.3, amin=draw.pick(1e-3, 1e-8, 0, np.float64(1e-4)), top_db=draw.pick(None, 30, 5.5, -1)
    )
    return (spectrogram(draw),), options


def from_db(draw):
    levels = spectrogram(draw)
    levels = levels if draw.chance(0.5) else levels * -0.3
    return (levels,), draw.maybe(0.5, ref=draw.pick(2, 0.01, -1.5, np.float32(3), np.float64(3)))


def resample(draw):
    rates = (8000, 16000, 16000, 22050, 24000, 44100, 48000, 17000.5)
    options = draw.maybe(0.2, fix=False, scale=True, res_type=draw.pick("soxr_hq", "fft"))
    return (waveform(draw),), {
        "orig_sr": draw.pick(*rates),
        "target_sr": draw.pick(*rates),
        **options,
    }


def vocoder_call(draw, **options):
    n_fft = draw.pick(32, 64, 50)
    wave = waveform(draw, ())
    wave = wave.astype("float32") if wave.dtype == "float64" else wave
    return (wave,), {"n_fft": n_fft, **framing(draw, n_fft, 0.15), **options}


def time_stretch(draw):
    return vocoder_call(draw, rate=draw.pick(0.5, 2, 1, 0.8, draw.real(0.5, 2), draw.real(-0.2, 3)))


def pitch_shift(draw):
    steps = draw.pick(2, -3, 0, 12, draw.real(-6, 6))
    options = draw.maybe(0.2, bins_per_octave=24, scale=True)
    return vocoder_call(draw, sr=draw.pick(16000, 22050), n_steps=steps, **options)


def preemphasis(draw):
    wave = waveform(draw)
    state = draw.pick(0, 0.25, np.full((*wave.shape[:-1], 1), 0.5))
    return (wave,), draw.maybe(0.3, coef=draw.pick(0.9, 1, -0.5), zi=state, return_zf=True)


GENERATORS = {
    "librosa.stft": stft,
    "librosa.istft": istft,
    "librosa.feature.melspectrogram": melspectrogram,
    "librosa.feature.mfcc": mfcc,
    "librosa.feature.rms": rms,
    "librosa.power_to_db": to_db,
    "librosa.amplitude_to_db": to_db,
    "librosa.db_to_power": from_db,
    "librosa.db_to_amplitude": from_db,
    "librosa.resample": resample,
    "librosa.effects.time_stretch": time_stretch,
    "librosa.effects.pitch_shift": pitch_shift,
    "librosa.effects.preemphasis": preemphasis,
}
LIMITS = {
    **dict.fromkeys(GENERATORS, Limits(calls=50)),
    "librosa.stft": Limits(calls=200),
    "librosa.resample": Limits(calls=30),
    "librosa.effects.time_stretch": Limits(calls=20),
    "librosa.effects.pitch_shift": Limits(calls=20),
}
