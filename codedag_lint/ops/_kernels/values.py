"""Guards against values on which devices and libraries disagree. Each waits for the device."""

import torch

from .._reasons import VALUES, require


def require_finite(tensor: torch.Tensor) -> None:
    if tensor.is_floating_point():
        require(tensor.abs().amax().isfinite().item(), VALUES)


def require_ordered(tensor: torch.Tensor) -> None:
    """With NaN or a negative zero, a minimum depends on the order of its operands."""
    if tensor.is_floating_point():
        require((tensor.isfinite() & ~((tensor == 0) & tensor.signbit())).all().item(), VALUES)
