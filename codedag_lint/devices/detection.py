"""Finds the devices that torch can use here."""

import re
from dataclasses import dataclass
from typing import Any

from codedag_lint.devices import host
from codedag_lint.devices.extras import remedy

#: The best kind comes first.
ACCELERATORS = ("cuda", "xpu", "mps")
_NAME = re.compile(rf"(cpu|{'|'.join(ACCELERATORS)})(?::(0|[1-9][0-9]{{0,2}}))?")


class DeviceError(RuntimeError):
    """A device is not here, or does not work."""


class AbsentDevice(DeviceError):
    """A device is well named, but this machine lacks it."""


@dataclass(frozen=True)
class DeviceInfo:
    #: As torch takes it: `cpu`, `cuda:0`, `xpu:0` or `mps`.
    device: str
    device_type: str
    index: int
    name: str
    #: In bytes, or 0 if that is not known.
    total_memory: int
    #: Cores, multiprocessors or compute units, or 0 if that is not known.
    compute_units: int
    #: Only CUDA devices have one.
    compute_capability: tuple[int, int] | None = None


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def import_torch() -> Any:
    """Raises DeviceError."""
    try:
        import torch
    except Exception as error:  # A broken install raises OSError and others.
        message = f"torch cannot be imported ({first_line(error)}).{remedy(error)}"
        raise DeviceError(message) from error
    return torch


def _cpu() -> DeviceInfo:
    return DeviceInfo("cpu", "cpu", 0, host.processor_name(), host.memory()[1], host.core_count())


def _count(torch: Any, kind: str) -> int:
    if kind == "mps":
        return int(torch.backends.mps.is_available())
    backend = getattr(torch, kind, None)
    return int(backend.device_count()) if backend and backend.is_available() else 0


def _asked(module: Any, function: str) -> Any:
    """The answer of a function that older releases of torch lack, or None."""
    return getattr(module, function)() if hasattr(module, function) else None


def _accelerator(torch: Any, kind: str, index: int) -> DeviceInfo:
    if kind == "mps":
        name = _asked(torch.backends.mps, "get_name") or "Apple GPU"
        memory = _asked(torch.mps, "recommended_max_memory") or host.memory()[1]
        cores = _asked(torch.backends.mps, "get_core_count") or 0
        return DeviceInfo(kind, kind, index, name, memory, cores)
    found = getattr(torch, kind).get_device_properties(index)
    common = (f"{kind}:{index}", kind, index, found.name, found.total_memory)
    if kind == "cuda":
        return DeviceInfo(*common, found.multi_processor_count, (found.major, found.minor))
    return DeviceInfo(*common, found.max_compute_units)


class UnifiedDeviceDetector:
    """Asking starts the drivers, after which a forked child cannot use an accelerator."""

    def __init__(self) -> None:
        #: Why the last search may have missed a device, as sentences.
        self.problems: list[str] = []

    def detect_all(self) -> list[DeviceInfo]:
        """The CPU, which is always there, and then the accelerators."""
        return [_cpu(), *self._accelerators(*ACCELERATORS)]

    def get_best_device(self) -> DeviceInfo:
        """Of the best kind that is here, the first device with the most memory."""
        return max(
            self._accelerators(*ACCELERATORS) or [_cpu()],
            # Cards of one model differ by a few megabytes, which is no reason to skip the first.
            key=lambda info: (-_rank(info), round(info.total_memory / 2**30)),
        )

    def get_cuda_devices(self) -> list[DeviceInfo]:
        return self._accelerators("cuda")

    def is_cuda_available(self) -> bool:
        return bool(self.get_cuda_devices())

    def get_device(self, device: object) -> DeviceInfo:
        """By its name or `torch.device`. With no index, it is the first. Raises DeviceError."""
        named = _NAME.fullmatch(str(device).strip().lower())
        if named is None:
            raise DeviceError(f"`{device}` is not a device such as cpu, cuda:0, xpu:0 or mps.")
        for info in [_cpu()] if named[1] == "cpu" else self._accelerators(named[1]):
            if info.index == int(named[2] or 0):
                return info
        here = ", ".join(info.device for info in self.detect_all())
        raise AbsentDevice(" ".join([f"There is no `{device}` here, only {here}.", *self.problems]))

    def _accelerators(self, *kinds: str) -> list[DeviceInfo]:
        self.problems = []
        try:
            torch = import_torch()
        except DeviceError as error:
            self.problems.append(str(error))
            return []
        found = []
        for kind in kinds:
            try:
                for index in range(_count(torch, kind)):
                    found.append(_accelerator(torch, kind, index))
            except Exception as error:  # One bad driver must not hide the other devices.
                self.problems.append(f"{kind.upper()} does not start ({first_line(error)}).")
        return found


def _rank(info: DeviceInfo) -> int:
    return (*ACCELERATORS, "cpu").index(info.device_type)


def is_present(name: str) -> bool:
    """Whether torch can use this device here. The CPU is present even without torch."""
    try:
        UnifiedDeviceDetector().get_device(name)
    except DeviceError:
        return False
    return True
