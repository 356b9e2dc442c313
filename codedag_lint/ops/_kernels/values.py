"""Guards against values on which devices and libraries disagree. Each waits for the device."""

import torch

from .._reasons import VALUES, require

_LARGEST_LOSS = 16
_IMAGE_AXES = (-3, -2, -1)


def require_finite(tensor: torch.Tensor) -> None:
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    if tensor.is_floating_point():
        require(tensor.abs().amax().isfinite().item(), VALUES)


def require_significant(
    result: torch.Tensor, terms: torch.Tensor, axes: tuple[int, ...] = _IMAGE_AXES
) -> None:
    """Decline a float result that is not finite, or is so much smaller than the `terms` whose
    rounding errors it carries that those could pass 1e-5 of its peak.

    `axes` are those of one item of a batch. If it is empty, the whole tensor is one item.
    """
    if result.is_floating_point() or result.is_complex():
        peak = result.abs().amax(axes)
        sound = peak.isfinite() & (terms.abs().amax(axes) <= peak * _LARGEST_LOSS)
        require(sound.all().item(), VALUES)


def require_little_cancellation(
    result: torch.Tensor, source: torch.Tensor, axes: tuple[int, ...] = _IMAGE_AXES
) -> None:
    """For a sum with positive weights, which loses precision only where both signs meet."""
    if result.is_floating_point():
        lowest = source.amin(axes, keepdim=True).clamp(max=0)
        highest = source.amax(axes, keepdim=True).clamp(min=0)
        require_significant(result, highest.minimum(-lowest), axes)


def require_ordered(tensor: torch.Tensor) -> None:
    """With NaN or a negative zero, a minimum depends on the order of its operands."""
    if tensor.is_floating_point():
        require((tensor.isfinite() & ~((tensor == 0) & tensor.signbit())).all().item(), VALUES)
