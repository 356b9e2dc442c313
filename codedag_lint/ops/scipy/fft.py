"""The functions of `scipy.fft`."""

from .._dispatch import operation as _operation
from .._spec import Variant as _Variant

_CLOSE = (_Variant("close", "close"),)

fft = _operation(
    "scipy.fft.fft",
    "scientific.fourier.fft",
    "x n axis norm overwrite_x workers",
    variants=_CLOSE,
    vectorised=True,
)
ifft = _operation(
    "scipy.fft.ifft",
    "scientific.fourier.ifft",
    "x n axis norm overwrite_x workers",
    variants=_CLOSE,
    vectorised=True,
)
rfft = _operation(
    "scipy.fft.rfft",
    "scientific.fourier.rfft",
    "x n axis norm overwrite_x workers",
    variants=_CLOSE,
    vectorised=True,
)
irfft = _operation(
    "scipy.fft.irfft",
    "scientific.fourier.irfft",
    "x n axis norm overwrite_x workers",
    variants=_CLOSE,
    vectorised=True,
)
fft2 = _operation(
    "scipy.fft.fft2",
    "scientific.fourier.fft2",
    "x s axes norm overwrite_x workers",
    variants=_CLOSE,
    vectorised=True,
)
ifft2 = _operation(
    "scipy.fft.ifft2",
    "scientific.fourier.ifft2",
    "x s axes norm overwrite_x workers",
    variants=_CLOSE,
    vectorised=True,
)
