"""The functions of `librosa.feature`."""

from .._dispatch import operation as _operation
from .._spec import Variant as _Variant

_CLOSE = (_Variant("none", "close"),)

melspectrogram = _operation(
    "librosa.feature.melspectrogram",
    "audio.features.melspectrogram",
    "y sr S n_fft hop_length win_length window center pad_mode power",
    inputs="y S",
    variants=_CLOSE,
    vectorised=True,
)
mfcc = _operation(
    "librosa.feature.mfcc",
    "audio.features.mfcc",
    "y sr S n_mfcc dct_type norm lifter mel_norm",
    inputs="y S",
    variants=_CLOSE,
    vectorised=True,
)
rms = _operation(
    "librosa.feature.rms",
    "audio.features.rms",
    "y S frame_length hop_length center pad_mode dtype",
    inputs="y S",
    variants=_CLOSE,
    vectorised=True,
)
