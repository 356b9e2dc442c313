"""The best of a few runs, with the device's queue drained."""

import math
import time
from collections.abc import Callable

import torch

#: Runs are repeated for about this many seconds.
_BUDGET = 0.03
#: On the CPU, a first run this long is not dominated by setting up, and is not repeated.
_LONG = 0.25


class Clock:
    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def name(self) -> str:
        is_cuda = self.device.type == "cuda"
        return torch.cuda.get_device_name(self.device) if is_cuda else self.device.type.upper()

    def _once(self, function: Callable[[], object]) -> float:
        start = time.perf_counter()
        function()
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)
        return time.perf_counter() - start

    def seconds(self, function: Callable[[], object], *, is_warm: bool = False) -> float:
        """`is_warm` says that imports, compilation and tables have been paid for already."""
        best = self._once(function)
        if is_warm and best > _LONG and self.device.type == "cpu":
            return best
        for _ in range(min(math.ceil(_BUDGET / best), 50)):
            best = min(best, self._once(function))
        return best
