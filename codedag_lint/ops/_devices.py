"""Chooses the device for a call, or says why there is none."""

from __future__ import annotations

import os
import sys
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from . import _process, _reasons, _recording
from ._reasons import Declined, require
from ._tails.permits import fetch

if TYPE_CHECKING:
    import torch

AUTO = "auto"
#: Under `auto`, smaller host arrays stay with the original. An estimate, not a measurement.
MIN_ELEMENTS = 1 << 16

# NVIDIA, Jetson (two), AMD and WSL.
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/nvmap", "/dev/nvhost-ctrl", "/dev/kfd", "/dev/dxg")

#: Settings that have turned out to give no device, with the reason.
_refused: dict[str, str] = {"off": _reasons.OFF}


def setting(requested: object) -> str:
    chosen = os.environ.get("CODEDAG_DEVICE") or requested
    return AUTO if chosen is None else str(chosen).strip().lower()


def quick_refusal(name: str) -> str | None:
    """The reason why `name` gives no device, where that is known without importing torch."""
    if name in _refused:
        return _refused[name]
    if _process.forked and not name.startswith("cpu"):
        return _reasons.FORKED
    if fetch.keeps_to_host and not name.startswith("cpu"):
        return _reasons.BATCHED
    if name == AUTO and not _may_have_driver():
        # A torch that is already loaded may have a backend of its own, and is cheap to ask.
        if "torch" not in sys.modules:
            return _reasons.NO_ACCELERATOR
        try:
            _accelerator()
        except Declined as declined:
            return declined.reason
    return None


def resolve(name: str) -> torch.device:
    """The device that `name` means now, with its index. Raises `Declined` if there is none."""
    require(not _recording.is_recorded(), _reasons.RECORDED)
    device = _automatic() if name == AUTO else _named(name)
    import torch

    if device.type == "cpu":
        # OpenMP's thread pool does not survive a fork, and using it there hangs.
        require(not _process.forked or torch.get_num_threads() == 1, _reasons.FORKED)
        return device
    # A copy from the host waits for the stream, which would ruin the capture of a CUDA graph.
    is_captured = device.type == "cuda" and torch.cuda.is_current_stream_capturing()
    require(not is_captured, _reasons.RECORDED)
    return torch.empty(0, device=device).device if device.index is None else device


@cache
def _may_have_driver() -> bool:
    return sys.platform != "linux" or any(map(os.path.exists, _DRIVER_FILES))


def _refuse(name: str, reason: str, problem: str = "") -> Declined:
    first = name not in _refused
    _refused[name] = reason
    if problem and first:
        warnings.warn(
            f"codedag: cannot use the device {name!r} ({problem}), so the original functions "
            "will run. CODEDAG_DEVICE takes `auto`, `off` or a torch device such as `cuda:0`.",
            RuntimeWarning,
            stacklevel=2,
        )
    return Declined(reason)


def _import_torch(name: str) -> Any:
    try:
        import torch
    except Exception as error:  # A broken install raises OSError and others.
        problem = "" if name == AUTO else f"torch cannot be imported: {error}"
        raise _refuse(name, _reasons.NO_TORCH, problem) from None
    return torch


@cache
def _named(name: str) -> torch.device:
    library = _import_torch(name)
    try:
        device: torch.device = library.device(int(name) if name.isdigit() else name)
        if library.empty(1, device=device).is_meta:
            raise ValueError("it holds no data")
    except Exception as error:
        raise _refuse(name, _reasons.BAD_DEVICE, str(error).partition("\n")[0]) from None
    return device


@cache
def _accelerator() -> torch.device:
    library = _import_torch(AUTO)
    device: torch.device | None = None
    try:
        if hasattr(library, "accelerator"):
            if library.accelerator.is_available():
                device = library.accelerator.current_accelerator()
        elif library.cuda.is_available():
            device = library.device("cuda")
    except Exception:
        raise _refuse(AUTO, _reasons.DEVICE_ERROR) from None
    if device is None:
        raise _refuse(AUTO, _reasons.NO_ACCELERATOR)
    return device


def _automatic() -> torch.device:
    require(not _process.in_loader_worker(), _reasons.WORKER)
    if _process.is_one_of_several():
        require(_program_has_chosen(), _reasons.UNCHOSEN)
    return _accelerator()


def _program_has_chosen() -> bool:
    """Whether the current device is the program's choice, and not the first one by default."""
    library = sys.modules.get("torch")
    if library is None:
        return False
    # Asking for the accelerator starts its driver, which fixes the set of visible devices.
    for backend in (library.cuda, getattr(library, "xpu", None)):
        if backend is not None and backend.is_initialized():
            return bool(
                backend.current_device() != 0
                or backend.device_count() == 1
                or os.environ.get("LOCAL_RANK") == "0"
                or backend.memory_reserved(0)
            )
    return False
