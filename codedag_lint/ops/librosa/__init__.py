"""librosa's functions."""

from .._dispatch import operation as _operation
from .._namespaces import submodules as _submodules
from .._spec import Variant as _Variant

__getattr__ = _submodules(__name__)

_CLOSE = (_Variant("none", "close"),)

stft = _operation(
    "librosa.stft",
    "audio.spectra.stft",
    "y n_fft hop_length win_length window center dtype pad_mode out",
    writes="out",
    variants=_CLOSE,
    vectorised=True,
)
istft = _operation(
    "librosa.istft",
    "audio.spectra.istft",
    "stft_matrix hop_length win_length n_fft window center dtype length out",
    writes="out",
    variants=_CLOSE,
    vectorised=True,
)
power_to_db = _operation(
    "librosa.power_to_db",
    "audio.decibels.power_to_db",
    "S ref amin top_db",
    variants=_CLOSE,
    vectorised=True,
)
amplitude_to_db = _operation(
    "librosa.amplitude_to_db",
    "audio.decibels.amplitude_to_db",
    "S ref amin top_db",
    variants=_CLOSE,
    vectorised=True,
)
db_to_power = _operation(
    "librosa.db_to_power",
    "audio.decibels.db_to_power",
    "S_db ref",
    variants=_CLOSE,
    vectorised=True,
)
db_to_amplitude = _operation(
    "librosa.db_to_amplitude",
    "audio.decibels.db_to_amplitude",
    "S_db ref",
    variants=_CLOSE,
    vectorised=True,
)
resample = _operation(
    "librosa.resample",
    "audio.resampling.resample",
    "y orig_sr target_sr res_type fix scale axis",
    mode="res_type",
    default_mode="soxr_hq",
    variants=(_Variant("none", "approximate", "soxr_hq", "3e-2 of the peak"),),
    vectorised=True,
)
