"""What each stage costs on the host and on the device. `docs/runtime.md` gives the model."""

from typing import NamedTuple

from codedag_lint.devices.profile import Profile, typical
from codedag_lint.planning.replays import Column, ColumnReplay, Replay, Replays
from codedag_lint.planning.sites import ENHANCER, Site
from codedag_lint.tracing.trace import Stage, Trace

#: Assumed for a device that is not here: to start its driver, and to load a kernel.
_START_SECONDS = 0.5
_LOAD_SECONDS = 0.005
#: To find a call's key and site under a plan.
_REDIRECT_SECONDS = 5e-6


class Price(NamedTuple):
    """Sums over a stage's traced calls. The times mean what those of `Replay` do."""

    calls: int = 0
    #: The first call's extra time, and that of the self-checks, which grow rare.
    one_off: float = 0.0
    host: float = 0.0
    alone: float = 0.0
    upload: float = 0.0
    kernel: float = 0.0
    download: float = 0.0
    input_bytes: float = 0.0
    output_bytes: float = 0.0


def total(prices: list[Price]) -> Price:
    return Price(*map(sum, zip(*prices, strict=True)))


def uses_accelerator(trace: Trace) -> bool:
    values = (value for stage in trace.stages for value in stage.outputs)
    return any(each.kind == "tensor" and each.device not in ("cpu", "meta") for each in values)


class Prices:
    def __init__(
        self, trace: Trace, device: str, replays: Replays | None, profile: Profile | None
    ) -> None:
        self._trace, self._device = trace, device
        self._replays = replays or Replays("")
        self.is_cpu = device.startswith("cpu")
        replayed_on = replays.device.partition(":")[0] if replays else "cpu"
        self.measured = replayed_on == device.partition(":")[0]
        self.profile = profile or typical(device)

    def replay(self, site: Site, stage: Stage) -> Replay:
        found = self._replays.stages.get(stage.id)
        if found and found.flag == site.flag:
            return found
        takes_host = not (site.spec and site.spec.aliases and site.spec.dtype == "same")
        return Replay(missing="it was not replayed", takes_host=takes_host)

    def column(self, column: Column) -> ColumnReplay | None:
        return self._replays.columns.get(column.key)

    def out_of_reach(self, stage: Stage) -> str:
        """Why the process that ran the stage cannot use the device, if it cannot."""
        if stage.process != "forked" or (self.is_cpu and stage.in_loader):
            return ""
        if self.is_cpu:
            return "it runs in a forked process, where torch's threads would hang"
        where = "DataLoader worker" if stage.in_loader else "process"
        return f"it runs in a forked {where}, which cannot use {self._device}"

    def of(self, site: Site, stage: Stage) -> Price:
        found, calls = self.replay(site, stage), stage.calls
        if found.missing:
            traced = stage.total_seconds
            sizes = stage.input_bytes, stage.output_bytes
            return Price(calls, 0.0, traced, traced, 0.0, traced, 0.0, *sizes)
        host = found.host
        # The samples may be larger than most calls. An enhancer was replayed with its `enhance`.
        if calls and not site.name.startswith(ENHANCER):
            host = min(host, stage.total_seconds / calls)
        upload, kernel, download = self._parts(found)
        alone = (upload + kernel + download if found.takes_host else host) + _REDIRECT_SECONDS
        first = found.first + (0.0 if self.measured else _LOAD_SECONDS)
        one_off = first + found.check * calls.bit_length()
        each = host, alone, upload, kernel, download, found.input_bytes, found.output_bytes
        return Price(calls, one_off, *(calls * figure for figure in each))

    def _parts(self, found: Replay) -> tuple[float, float, float]:
        if not self.measured:
            return self._estimated(found)
        copies = found.upload + found.download
        if not (found.takes_host and copies):
            return found.upload, found.kernel, found.download
        # The parts were timed apart, and must add up to what the whole call took.
        kernel = min(found.kernel, found.alone)
        scale = (found.alone - kernel) / copies
        return found.upload * scale, kernel, found.download * scale

    def _estimated(self, found: Replay) -> tuple[float, float, float]:
        profile = self.profile

        def copy(size: float, rate: float, on_host: float) -> float:
            return max(profile.copy_latency_seconds + size / rate, on_host) if size else 0.0

        kernel = (
            min(found.python, found.kernel)
            + found.launches * profile.launch_seconds
            + found.waits * profile.copy_latency_seconds
            + max(found.traffic / profile.memory_bytes_per_second, found.flops / profile.flops)
        )
        return (
            copy(found.input_bytes, profile.upload_bytes_per_second, found.upload),
            kernel,
            copy(found.output_bytes, profile.download_bytes_per_second, found.download),
        )

    def start(self, has_torch: bool) -> float:
        """What the first call that moves pays, to import torch and to start the device."""
        seconds = 0.0 if has_torch else self._replays.import_seconds
        if self.is_cpu or uses_accelerator(self._trace):
            return seconds
        return seconds + (self._replays.start_seconds if self.measured else _START_SECONDS)
