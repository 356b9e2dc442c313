"""Mixed precision, compilation and the other features that ask for a GPU by name."""

from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch.utils.data import DataLoader

from codedag_lint.simulator.cluster.patching import (
    Function,
    sees_gpus,
    two_faced,
    when_imported,
    wrap,
)
from codedag_lint.simulator.internals import disguise


def _on_host(device_type: object) -> object:
    return "cpu" if isinstance(device_type, str) and device_type.startswith("cuda") else device_type


def _install_precision() -> None:
    amp: Any = torch.amp
    dtype_of, is_enabled = torch.get_autocast_dtype, torch.is_autocast_enabled

    @wrap(amp.autocast, "__init__")
    def autocast(
        original: Function, self: Any, device_type: Any, dtype: Any = None, *rest: Any, **more: Any
    ) -> None:
        if _on_host(device_type) != device_type and sees_gpus(2):
            device_type, dtype = "cpu", dtype or dtype_of("cuda")
        original(self, device_type, dtype, *rest, **more)

    def current_dtype(device_type: str) -> torch.dtype:
        return dtype_of("cpu" if device_type == "cuda" and is_enabled("cpu") else device_type)

    two_faced(torch, "is_autocast_enabled", lambda device_type="cuda": is_enabled(
        "cpu" if device_type == "cuda" else device_type
    ))  # fmt: skip
    two_faced(torch, "get_autocast_dtype", current_dtype)
    two_faced(torch, "get_autocast_gpu_dtype", partial(current_dtype, "cuda"))

    def custom(original: Function, *values: Any, device_type: str, **options: Any) -> Any:
        return original(*values, device_type=_on_host(device_type), **options)

    wrap(amp, "custom_fwd")(custom)
    wrap(amp, "custom_bwd")(custom)

    @wrap(amp.GradScaler, "__init__")
    def scaler(
        original: Function, self: Any, device: Any = "cuda", *rest: Any, **more: Any
    ) -> None:
        original(self, _on_host(str(device)), *rest, **more)


def install() -> None:
    _install_precision()

    @wrap(torch, "compile")
    def run_eagerly(original: Function, model: Any = None, **options: Any) -> Any:
        """The result is torch's own wrapper, so that the keys of checkpoints are the real ones."""
        torch.compiler.set_stance("force_eager")
        return original(model, backend="eager", disable=options.get("disable", False))

    @wrap(DataLoader, "__iter__")
    def without_pinning(original: Function, loader: Any) -> Any:
        asked, loader.pin_memory = loader.pin_memory, False
        try:
            return original(loader)
        finally:
            loader.pin_memory = asked

    @wrap(torch.optim.Optimizer, "add_param_group")
    def without_capture(original: Function, optimizer: Any, param_group: Any) -> None:
        original(optimizer, param_group)
        if optimizer.param_groups and optimizer.param_groups[-1].get("capturable"):
            optimizer.param_groups[-1]["capturable"] = False

    when_imported("torch.nn.attention.flex_attention", disguise.allow_flex_backward)
    attention = import_module("torch.nn.attention")

    @wrap(attention, "sdpa_kernel")
    def with_fallback(original: Function, backends: Any, *values: Any, **options: Any) -> Any:
        """The CPU lacks most of the kernels."""
        asked = backends if isinstance(backends, list) else [backends]
        return original([*asked, attention.SDPBackend.MATH], *values, **options)
