"""Tensors as bytes, and the arithmetic of reductions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise

import torch

from codedag_lint.simulator.messages import Spec

Extent = tuple[int, int]

_FOLDS: dict[str, Callable[..., torch.Tensor]] = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PREMUL_SUM": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}


def spec_of(tensor: torch.Tensor) -> Spec:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return Spec(tuple(tensor.shape), dtype, tensor.element_size())


def to_bytes(tensor: torch.Tensor) -> bytearray:
    data = bytearray(tensor.numel() * tensor.element_size())
    if data:
        dense = tensor.detach().to_dense() if tensor.is_sparse else tensor.detach()
        torch.frombuffer(data, dtype=tensor.dtype).view(tensor.shape).copy_(dense)
    return data


def fill(tensor: torch.Tensor, pieces: Sequence[bytearray]) -> None:
    """Writes as a backend does: autograd does not notice."""
    data = pieces[0] if len(pieces) == 1 else bytearray().join(pieces)
    if not data:
        return
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        value = torch.frombuffer(data, dtype=tensor.dtype).view(tensor.shape)
        if tensor.is_sparse:
            tensor.copy_(value.to_sparse(tensor.sparse_dim()))
        elif 0 in tensor.stride():
            shown = tuple(slice(None if step else 1) for step in tensor.stride())
            tensor.data[shown].copy_(value[shown])
        else:
            tensor.data.copy_(value)


def extent(tensor: torch.Tensor) -> Extent:
    """The addresses that are surely the tensor's: all of a contiguous one, else its first."""
    if tensor.is_sparse or not tensor.numel():
        return 0, 0
    count = tensor.numel() if tensor.is_contiguous() else 1
    return tensor.data_ptr(), tensor.data_ptr() + count * tensor.element_size()


def any_overlap(extents: Iterable[Extent]) -> bool:
    return any(second[0] < first[1] for first, second in pairwise(sorted(extents)))


def fold(pieces: Sequence[bytearray], dtype_name: str, reduce_op: str) -> bytearray:
    """In the order of the ranks."""
    result = bytearray(pieces[0])
    if not result:
        return result
    dtype = getattr(torch, dtype_name)
    first, *others = (torch.frombuffer(piece, dtype=dtype) for piece in (result, *pieces[1:]))
    is_float8 = dtype.is_floating_point and dtype.itemsize == 1  # The CPU cannot compute in it.
    total = first.float() if is_float8 else first
    for other in others:
        _FOLDS[reduce_op](total, other.to(total.dtype), out=total)
    if reduce_op == "AVG":
        exact = dtype.is_floating_point or dtype.is_complex
        total.div_(len(pieces), rounding_mode=None if exact else "trunc")
    first.copy_(total)
    return result


@cache
def can_fold(dtype_name: str, reduce_op: str) -> bool:
    try:
        fold([bytearray(16)] * 2, dtype_name, reduce_op)
    except (KeyError, RuntimeError):
        return False
    return True
