"""CPU kernels for the operators of SyncBatchNorm, which torch has only for GPUs."""

from functools import cache

import torch
from torch import Tensor


def _by_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.view(1, -1, *[1] * (like.dim() - 2))


def _others(tensor: Tensor) -> list[int]:
    return [0, *range(2, tensor.dim())]


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def batch_norm_stats(batch: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_wide(batch), _others(batch), correction=0)
    return mean, (variance + eps).rsqrt()


def batch_norm_gather_stats_with_counts(
    _batch: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = _wide(counts).sum()
    shares = (counts / total).unsqueeze(1)
    mean = (means * shares).sum(0)
    variance = ((invstds**-2 - eps + (means - mean) ** 2) * shares).sum(0)
    # Through `data`, as CUDA's kernel does not count as a write that autograd could object to.
    for running, value in ((running_mean, mean), (running_var, variance * total / (total - 1))):
        if running is not None:
            running.data.lerp_(value.to(running.dtype), momentum)
    return mean, (variance + eps).rsqrt()


def batch_norm_elemt(
    batch: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    _eps: float,
) -> Tensor:
    scale = invstd if weight is None else invstd * weight
    result = (batch - _by_channel(mean, batch)) * _by_channel(scale, batch)
    return (result if bias is None else result + _by_channel(bias, batch)).to(batch.dtype)


def batch_norm_backward_reduce(
    grad: Tensor, batch: Tensor, mean: Tensor, invstd: Tensor, *_unused: object
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    plain = _wide(grad).sum(_others(batch))
    weighted = (grad * (batch - _by_channel(mean, batch))).sum(_others(batch))
    return plain, weighted, weighted * invstd, plain.clone()


def batch_norm_backward_elemt(
    grad: Tensor,
    batch: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    plain: Tensor,
    weighted: Tensor,
    counts: Tensor,
) -> Tensor:
    total = counts.sum()
    along = (batch - _by_channel(mean, batch)) * _by_channel(invstd**2 * weighted / total, batch)
    scale = invstd if weight is None else invstd * weight
    result = (grad - _by_channel(plain / total, batch) - along) * _by_channel(scale, batch)
    return result.to(batch.dtype)


@cache
def install() -> torch.library.Library:
    """The kernels last as long as the result, which the cache keeps."""
    library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    for kernel in (
        batch_norm_stats,
        batch_norm_gather_stats_with_counts,
        batch_norm_elemt,
        batch_norm_backward_reduce,
        batch_norm_backward_elemt,
    ):
        library.impl(kernel.__name__, kernel, "CPU")  # type: ignore[no-untyped-call]
    return library
