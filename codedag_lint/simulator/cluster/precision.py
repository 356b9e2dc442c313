"""Half precision as CUDA has it, where the CPU's autocast and kernels differ."""

import re
from typing import Any

import torch

from codedag_lint.simulator.cluster.node import node
from codedag_lint.simulator.cluster.patching import Function
from codedag_lint.simulator.internals import disguise

_HALVES = (torch.float16, torch.bfloat16)
_AUTOCAST = {*_HALVES, torch.float32}
_PLAIN = (torch.Tensor, torch.nn.Parameter)
#: CUDA's autocast runs these in float32, and the CPU's does not.
_WIDE = frozenset({
    "__pow__", "__rpow__", "acos", "asin", "cosh", "cosine_similarity", "cumprod", "cumsum",
    "erfinv", "exp", "expm1", "group_norm", "interpolate", "layer_norm", "linalg_vector_norm",
    "log", "log10", "log1p", "log2", "log_softmax", "logsumexp", "norm", "normalize", "pow",
    "reciprocal", "renorm", "rms_norm", "rsqrt", "sinh", "softmax", "softmin", "softplus", "sum",
    "tan",
})  # fmt: skip
#: In float16, most CPUs take ten times as long for these, or fail.
#: A GPU too adds up in float32.
_PRODUCTS = re.compile(r"conv(_transpose)?\dd|linear|(add|badd)?b?mm|matmul|__matmul__|lstm")
_NO_KERNEL = re.compile(r"not implemented for '(Half|BFloat16)'")
_is_autocast_enabled, _autocast_dtype = torch.is_autocast_enabled, torch.get_autocast_dtype


def _tensors(arguments: object) -> list[torch.Tensor]:
    return [each for each in disguise.leaves(arguments) if isinstance(each, torch.Tensor)]


def _halves(arguments: object) -> list[torch.Tensor]:
    """In a script that uses a GPU, all are taken to be there: FSDP makes some out of sight."""
    if node.latest is None:
        return []
    with disguise.without_overrides():
        return [each for each in _tensors(arguments) if each.dtype in _HALVES]


def _in_float32(function: Function, values: Any, options: dict[str, Any]) -> Any:
    values, options = disguise.map_tensors(
        lambda it: it.float() if it.dtype in _HALVES else it, (values, options)
    )
    return function(*values, **options)


def _is_in_float16(arguments: object) -> bool:
    """Whether a product of these plain tensors would be, by their types or by autocast."""
    with disguise.without_overrides():
        tensors = _tensors(arguments)
        if any(type(e) not in _PLAIN or e.layout != torch.strided or e.is_nested for e in tensors):
            return False
        dtypes = {each.dtype for each in tensors} - {torch.int64}  # A packed sequence has lengths.
    if _is_autocast_enabled("cpu"):
        return _autocast_dtype("cpu") == torch.float16 and set() < dtypes <= _AUTOCAST
    return dtypes == {torch.float16}


def _product(function: Function, values: Any, options: dict[str, Any]) -> Any:
    """The operands, the result and the gradients are all rounded to float16."""
    values, options = disguise.map_tensors(
        lambda it: it.half().float() if it.is_floating_point() else it, (values, options)
    )
    with torch.autocast("cpu", enabled=False):
        return disguise.map_tensors(lambda it: it.half(), function(*values, **options))


def run(function: Function, values: Any, options: dict[str, Any]) -> Any:
    name = getattr(function, "__name__", "")
    is_wide = name in _WIDE and _is_autocast_enabled("cpu") and "out" not in options
    if is_wide and _halves((values, options)):
        return _in_float32(function, values, options)
    is_product = _PRODUCTS.fullmatch(name) and not {"out", "out_dtype"} & options.keys()
    if is_product and _is_in_float16((values, options)):
        return _product(function, values, options)
    try:
        return function(*values, **options)
    except RuntimeError as error:
        writes = name.endswith("_") or options.get("out") is not None or options.get("inplace")
        halves = _halves((values, options)) if _NO_KERNEL.search(str(error)) else []
        if writes or not halves or name == "backward":
            raise
    return disguise.map_tensors(
        lambda it: it.to(halves[0].dtype) if it.dtype == torch.float32 else it,
        _in_float32(function, values, options),
    )
