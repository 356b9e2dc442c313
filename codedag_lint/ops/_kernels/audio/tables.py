"""Windows, mel filters and cosine bases. The libraries compute them, and the device keeps them."""

from functools import lru_cache
from typing import Any, NamedTuple

import librosa
import numpy as np
import scipy.fft
import torch

from ..._array import is_plain_array, upload
from ..._host_tables import quietly, require_plain, usable

FLOAT64 = np.dtype(np.float64)


class Window(NamedTuple):
    weights: torch.Tensor
    #: The sum of their magnitudes.
    gain: float


def _window(
    size: int, length: int, dtype: np.dtype[Any], device: torch.device, name: Any
) -> Window | None:
    table = quietly(
        lambda: librosa.util.pad_center(librosa.filters.get_window(name, length), size=size)
    )
    if table is None or table.ndim != 1 or not 1e-6 < np.abs(table).max() < 1e6:
        return None
    return Window(upload(table.astype(dtype), device), float(np.abs(table).sum()))


@lru_cache(maxsize=64, typed=True)
def _named_window(
    size: int, length: int, dtype: np.dtype[Any], device: torch.device, is_tuple: bool, *parts: Any
) -> Window | None:
    return _window(size, length, dtype, device, parts if is_tuple else parts[0])


def window(name: Any, length: int, size: int, dtype: np.dtype[Any], device: torch.device) -> Window:
    """A window of `length` samples, in the middle of `size`."""
    if is_plain_array(name) or type(name) is list:
        found = _window(size, length, dtype, device, name)
    else:
        parts = name if type(name) is tuple else (name,)
        require_plain(*parts)
        found = _named_window(size, length, dtype, device, type(name) is tuple, *parts)
    return usable(found)


class MelBank(NamedTuple):
    """The weights that are not zero, band by band. A bin is in at most two bands."""

    bins: torch.Tensor
    weights: torch.Tensor
    starts: torch.Tensor
    #: The type that librosa gives the weights.
    dtype: np.dtype[Any]
    #: The largest sum of one band's weights.
    gain: float
    #: The most bins in one band.
    widest: int

    def apply(self, spectra: torch.Tensor) -> torch.Tensor:
        """From bins to bands, along the first axis.

        This sparse product skips nearly all the work of a dense one, and never rounds to TF32.
        """
        bands = torch.nn.functional.embedding_bag(
            self.bins,
            spectra.reshape(len(spectra), -1).contiguous(),
            self.starts,
            mode="sum",
            per_sample_weights=self.weights.to(spectra.dtype),
        )
        return bands.reshape(-1, *spectra.shape[1:])


@lru_cache(maxsize=32, typed=True)
def _mel_bank(device: torch.device, /, **options: Any) -> MelBank | None:
    table = quietly(lambda: librosa.filters.mel(**options))
    if table is None or not table.size or table.min() < 0 or not 1e-6 < table.max() < 1e6:
        return None
    bands, bins = table.nonzero()
    parts = bins, table[bands, bins], np.searchsorted(bands, np.arange(len(table)))
    indices, weights, starts = (upload(part.copy(), device) for part in parts)
    gain, widest = float(table.sum(1).max()), int(np.bincount(bands).max())
    return MelBank(indices, weights, starts, table.dtype, gain, widest)


def mel_bank(device: torch.device, /, **options: Any) -> MelBank:
    require_plain(*options.values())
    found = _mel_bank(device, **options)
    return usable(found)


class Basis(NamedTuple):
    #: float64, by coefficient and band.
    matrix: torch.Tensor
    #: The largest length of one row.
    gain: float


@lru_cache(maxsize=32, typed=True)
def _cosine_basis(
    bands: int, count: int, kind: Any, norm: Any, lifter: float, device: torch.device
) -> Basis | None:
    table = quietly(lambda: scipy.fft.dct(np.eye(bands), kind, axis=0, norm=norm)[:count])
    if table is None:
        return None
    gain = float(np.linalg.norm(table, axis=1).max()) * (1 + lifter / 2)
    if lifter:
        table = table * (1 + lifter / 2 * np.sin(np.pi * np.arange(1, count + 1) / lifter))[:, None]
    return Basis(upload(table, device), gain)


def cosine_basis(
    bands: int, count: int, kind: Any, norm: Any, lifter: float, device: torch.device
) -> Basis:
    """The first `count` rows of a discrete cosine transform, liftered."""
    require_plain(kind, norm)
    found = _cosine_basis(bands, count, kind, norm, lifter, device)
    return usable(found)
