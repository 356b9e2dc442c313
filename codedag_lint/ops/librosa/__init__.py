"""librosa's functions."""

from .._dispatch import operation as _operation
from .._namespaces import submodules as _submodules
from .._spec import Variant as _Variant

__getattr__ = _submodules(__name__)

stft = _operation(
    "librosa.stft",
    "audio.spectra.stft",
    "y n_fft hop_length win_length window center dtype pad_mode out",
    writes="out",
    variants=(_Variant("none", "close"),),
    vectorised=True,
)
