"""Random calls of librosa."""

from tests.ops.samples import Limits


def waveform(draw):
    channels = draw.pick((), (), (), (2,), (2, 3))
    dtype = draw.pick(*["float32"] * 6, "float64", "float64", "int16")
    return draw.array((*channels, 16 * draw.side() + draw.integer(0, 15)), dtype)


def stft(draw):
    n_fft = draw.pick(16, 32, 64, 64, 50, 33, 256)
    options = draw.maybe(
        0.4,
        hop_length=draw.pick(4, 8, draw.integer(0, n_fft + 3)),
        win_length=draw.integer(3, n_fft + 1),
        window=draw.pick("hamming", "boxcar", "boxcar", ("kaiser", 4.0), "no such window"),
        center=draw.pick(False, True),
        pad_mode=draw.pick("reflect", "reflect", "reflect", "edge", "wrap"),
    )
    return (waveform(draw),), {"n_fft": n_fft, **options}


GENERATORS = {"librosa.stft": stft}
LIMITS = {"librosa.stft": Limits(calls=300)}
