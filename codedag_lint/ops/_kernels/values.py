"""Guards against values on which devices and libraries disagree. Each waits for the device."""

import torch

from .._reasons import VALUES, require

_LARGEST_LOSS = 16


def require_finite(tensor: torch.Tensor) -> None:
    if tensor.is_floating_point():
        require(tensor.abs().amax().isfinite().item(), VALUES)


def require_significant(result: torch.Tensor, terms: torch.Tensor) -> None:
    """Decline a float result that is not finite, or is so much smaller than the `terms` whose
    rounding errors it carries that those could pass 1e-5 of its peak.
    """
    if result.is_floating_point():
        peak = result.abs().amax()
        require((peak.isfinite() & (terms.abs().amax() <= peak * _LARGEST_LOSS)).item(), VALUES)


def require_little_cancellation(result: torch.Tensor, source: torch.Tensor) -> None:
    """For a sum with positive weights, which loses precision only where both signs meet."""
    if result.is_floating_point():
        lowest, highest = source.amin().clamp(max=0), source.amax().clamp(min=0)
        require_significant(result, highest.minimum(-lowest))


def require_ordered(tensor: torch.Tensor) -> None:
    """With NaN or a negative zero, a minimum depends on the order of its operands."""
    if tensor.is_floating_point():
        require((tensor.isfinite() & ~((tensor == 0) & tensor.signbit())).all().item(), VALUES)
