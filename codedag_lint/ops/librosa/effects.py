"""The functions of `librosa.effects`."""

from .._dispatch import operation as _operation
from .._spec import Variant as _Variant

_CLOSE = (_Variant("none", "close"),)

time_stretch = _operation(
    "librosa.effects.time_stretch",
    "audio.effects.time_stretch",
    "y rate",
    variants=(_Variant("none", "approximate", tolerance="2e-2 of the peak"),),
    vectorised=True,
)
pitch_shift = _operation(
    "librosa.effects.pitch_shift",
    "audio.effects.pitch_shift",
    "y sr n_steps bins_per_octave res_type scale",
    mode="res_type",
    default_mode="soxr_hq",
    variants=(_Variant("none", "approximate", "soxr_hq", "5e-2 of the peak"),),
    vectorised=True,
)
preemphasis = _operation(
    "librosa.effects.preemphasis",
    "audio.effects.preemphasis",
    "y coef zi return_zf",
    variants=_CLOSE,
    vectorised=True,
)
