"""Square roots and magnitudes, bit for bit."""

from functools import cache
from typing import Any

import numpy as np
import torch

from ... import _reasons
from ..._array import Array, torch_dtype, upload
from ..._reasons import require
from ..values import require_finite
from .elementwise import TorchFunction, compute, unary
from .promotion import like, rehearse, require_quiet_underflow

#: Between these, no part of a float64 root's exact square overflows or underflows.
_SMALLEST, _LARGEST = 1e-270, 1e300


def _square_error(value: torch.Tensor, square: torch.Tensor) -> torch.Tensor:
    """`value * value - square` for a `square` near it, from halves whose products are exact."""
    scaled = value * (2**27 + 1 if value.dtype == torch.float64 else 2**12 + 1)
    high = scaled - (scaled - value)
    low = value - high
    return ((high * high - square) + 2 * high * low) + low * low


def _root(tensor: torch.Tensor) -> torch.Tensor:
    """The correctly rounded root. torch's own can be the next float, on the CPU."""
    if tensor.dtype != torch.float64:
        wide = torch_dtype(np.dtype(np.float64), tensor.device)
        return tensor.to(wide).sqrt().to(tensor.dtype)
    in_range = (tensor == 0) | ((tensor > _SMALLEST) & (tensor < _LARGEST))
    require(in_range.all().item(), _reasons.VALUES)
    root = tensor.sqrt()
    above, below = root.nextafter(root * 2), root.nextafter(root * 0.5)
    excess = -_square_error(root, tensor)
    # Tuckerman's test: the root is right if `root * below < tensor <= root * above`.
    lowered = torch.where(excess <= root * (below - root), below, root)
    return torch.where(excess > root * (above - root), above, lowered)


def _fused_square_plus_one(ratio: torch.Tensor) -> torch.Tensor:
    """`ratio * ratio + 1` with one rounding, for a ratio from 0 to 1."""
    square = ratio * ratio
    error, total = _square_error(ratio, square), square + 1
    lost = square - (total - 1)
    rest = lost + error
    tail, tie = error - (rest - lost), torch.finfo(ratio.dtype).eps / 2
    return total + torch.where(rest.abs() == tie, rest + tail.sign() * (tie / 4), rest)


def _hypotenuse(tensor: torch.Tensor) -> torch.Tensor:
    real, imaginary = tensor.real.abs(), tensor.imag.abs()
    larger, smaller = real.maximum(imaginary), real.minimum(imaginary)
    ratio = torch.div(smaller, larger).masked_fill(larger == 0, 0)
    return _root(_fused_square_plus_one(ratio)) * larger


@cache
def _numpy_fuses(dtype: np.dtype[Any]) -> bool:
    """Whether this NumPy, on this processor, computes a magnitude as `_hypotenuse` does."""
    steps = np.arange(1, 1025)
    probe = (np.sin(steps) + 1j * np.cos(steps * 0.7)).astype(dtype)
    ours = _hypotenuse(upload(probe, torch.device("cpu")))
    return np.array_equal(ours.numpy(), np.abs(probe))


def _magnitude(ufunc: np.ufunc, function: TorchFunction, x: Array, /, **options: Any) -> Array:
    if x.dtype.kind != "c":
        return compute(ufunc, function, x, **options)
    require(options.get("dtype") is None)
    model = rehearse(ufunc, x, **options)
    # NumPy may leave other strides to the C library, which rounds differently.
    require(all(step >= 0 and step % x.dtype.itemsize == 0 for step in x.strides), _reasons.SHAPE)
    require(_numpy_fuses(x.dtype), _reasons.BUILD)
    require_quiet_underflow()
    result = _hypotenuse(x.tensor.resolve_conj())
    require_finite(result)
    return like(model, result)


sqrt = unary(np.sqrt, _root)
absolute = unary(np.absolute, torch.abs, _magnitude)
