"""Measures what launches, copies and arithmetic cost on a device."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, fields
from statistics import median
from time import perf_counter
from typing import Any

from codedag_lint.devices import host
from codedag_lint.devices.detection import (
    AbsentDevice,
    DeviceError,
    DeviceInfo,
    UnifiedDeviceDetector,
    first_line,
    import_torch,
)
from codedag_lint.devices.profile import Profile

_ROUNDS = 5
_SMALL_CALLS = 100
#: About a batch of images.
_COPY_BYTES = 16 << 20
#: Larger than the caches, so that it is the memory that is measured.
_HOST_STREAM_BYTES, _DEVICE_STREAM_BYTES = 64 << 20, 256 << 20
#: Matrices double in size until a product takes this long, and so outweighs its launch.
_PRODUCT_SECONDS = 0.005
_FIRST_SIDE, _LAST_SIDE = 256, 4096


class _Bench:
    """Its tensors name their dtype, device and generator, so the program's own are untouched."""

    def __init__(self, torch: Any, info: DeviceInfo, free: int) -> None:
        self._torch, self._info = torch, info
        # Leave most of the memory to whatever else runs there.
        self._room = max(free // 8, 1 << 20) if free else _COPY_BYTES

    def _ones(self, count: int, device: str) -> Any:
        return self._torch.ones(count, dtype=self._torch.float32, device=device)

    def _wait(self) -> None:
        if self._info.device_type == "mps":
            self._torch.mps.synchronize()
        elif self._info.device_type != "cpu":
            getattr(self._torch, self._info.device_type).synchronize(self._info.index)

    def _seconds(self, work: Callable[[], object], calls: int = 1) -> float:
        """The median time of a call, until the device is done. The first round only warms up."""
        times = []
        for _ in range(1 + _ROUNDS):
            self._wait()
            start = perf_counter()
            for _ in range(calls):
                work()
            self._wait()
            times.append((perf_counter() - start) / calls)
        return max(median(times[1:]), 1e-9)

    def launch(self) -> float:
        one = self._ones(1, self._info.device)
        return self._seconds(lambda: one + one, _SMALL_CALLS)

    def _copy(self, count: int, source: str, target: str, calls: int = 1) -> float:
        """Host memory is pageable, as that of a NumPy array is."""
        data = self._ones(count, source)
        return self._seconds(lambda: data.to(target, copy=True), calls)

    def copy_latency(self) -> float:
        ways = ("cpu", self._info.device), (self._info.device, "cpu")
        return sum(self._copy(1, *way, _SMALL_CALLS) for way in ways) / 2

    def copy_rate(self, source: str, target: str) -> float:
        count = min(_COPY_BYTES, self._room) // 4
        return 4 * count / self._copy(count, source, target)

    def memory_rate(self) -> float:
        on_host = self._info.device_type == "cpu"
        count = min(_HOST_STREAM_BYTES if on_host else _DEVICE_STREAM_BYTES, self._room) // 4
        source, target = (self._ones(count, self._info.device) for _ in range(2))
        seconds = self._seconds(lambda: self._torch.neg(source, out=target), 1 if on_host else 10)
        return 2 * 4 * count / seconds

    def _product(self, side: int) -> float:
        # Constant matrices draw less power, and so run at a higher clock than real ones.
        generator = self._torch.Generator(device="cpu").manual_seed(0)
        options = {"generator": generator, "dtype": self._torch.float32, "device": "cpu"}
        matrix = self._torch.randn(side, side, **options).to(self._info.device)
        result = self._torch.empty_like(matrix)
        # With `out`, autocast leaves the dtype alone.
        return self._seconds(lambda: self._torch.mm(matrix, matrix, out=result))

    def flops(self) -> float:
        side = _FIRST_SIDE
        while (seconds := self._product(side)) < _PRODUCT_SECONDS:
            if side == _LAST_SIDE or 4 * (2 * side) ** 2 > self._room:
                break
            side *= 2
        return 2 * side**3 / seconds


def _memory(info: DeviceInfo) -> tuple[int, int]:
    """The free and the total bytes."""
    if info.device_type == "cpu":
        return host.memory()
    torch = import_torch()
    backend = getattr(torch, info.device_type)
    if info.device_type == "mps":
        return max(info.total_memory - backend.driver_allocated_memory(), 0), info.total_memory
    try:
        free, total = backend.mem_get_info(info.index)
    except (AttributeError, RuntimeError):
        # Older releases of torch, and integrated XPUs, know only this process's share.
        return info.total_memory - backend.memory_reserved(info.index), info.total_memory
    return free, total


class DeviceProfiler:
    """A `device` is a name or a `torch.device`, and by default the best one here.

    Every method but `run_benchmark` raises DeviceError for a device that is not here.
    """

    def __init__(self) -> None:
        self._detector = UnifiedDeviceDetector()

    def _info(self, device: object) -> DeviceInfo:
        if device is None:
            return self._detector.get_best_device()
        return self._detector.get_device(device)

    def profile(self, device: object = None) -> Profile:
        """Takes about a second."""
        info = self._info(device)
        try:
            torch = import_torch()
            bench = _Bench(torch, info, _memory(info)[0])
            profile = Profile(
                info.name,
                info.device,
                measured=True,
                launch_seconds=bench.launch(),
                copy_latency_seconds=bench.copy_latency(),
                upload_bytes_per_second=bench.copy_rate("cpu", info.device),
                download_bytes_per_second=bench.copy_rate(info.device, "cpu"),
                memory_bytes_per_second=bench.memory_rate(),
                flops=bench.flops(),
            )
        except RuntimeError as error:
            raise DeviceError(f"Cannot measure `{info.device}`: {first_line(error)}.") from error
        if info.device_type != "cpu":
            getattr(torch, info.device_type).empty_cache()
        return profile

    def run_benchmark(self, device: object = None) -> dict[str, Any]:
        """The fields of a measured `Profile`. An absent device has no figures, and an `error`."""
        try:
            return asdict(self.profile(device))
        except AbsentDevice as error:
            warnings.warn(f"codedag: {error} Nothing was measured.", RuntimeWarning, stacklevel=2)
            blank = dict.fromkeys(each.name for each in fields(Profile))
            return blank | {"device": str(device), "measured": False, "error": str(error)}

    def get_compute_capability(self, device: object = None) -> tuple[int, int]:
        """CUDA's major and minor version. Any other device has (0, 0)."""
        return self._info(device).compute_capability or (0, 0)

    def get_memory_info(self, device: object = None) -> dict[str, Any]:
        """`device`, and its `total`, `used` and `free` bytes."""
        info = self._info(device)
        free, total = _memory(info)
        return {"device": info.device, "total": total, "used": total - free, "free": free}
