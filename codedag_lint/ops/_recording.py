"""Keeps kernels out of whatever torch is compiling or tracing.

The original is host code, which torch does not see. A kernel that it saw could be fused into other
bits, or leave tensors without values in the caches of tables.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any


def _may_compile() -> bool:
    return "torch._dynamo" in sys.modules and sys.modules.get("torch") is not None


def is_compiled() -> bool:
    """True only in code that `torch.compile` is reading, and never in code that runs."""
    return _may_compile() and sys.modules["torch"].compiler.is_dynamo_compiling()


def is_recorded() -> bool:
    """Whether this thread's torch calls go into a trace or a transform."""
    if sys.modules.get("torch") is None:
        return False
    import torch  # This waits for an import that another thread has begun.

    return bool(
        torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
    )


def _called(function: Callable[..., Any], *args: Any) -> Any:
    return function(*args)


@cache
def _hidden_call() -> Any:
    return sys.modules["torch"].compiler.disable(_called)


def uncompiled(function: Callable[..., Any], *args: Any) -> Any:
    """`torch.compile` may pass over a function, and still compile those that it calls."""
    return _hidden_call()(function, *args) if _may_compile() else function(*args)
