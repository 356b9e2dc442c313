"""A stand-in for torch on a machine with accelerators, whose speeds are known."""

import sys
from types import SimpleNamespace

import pytest

from codedag_lint.devices import profiler

GIB = 2**30


class Machine:
    """Work on a device is queued, and moves the clock only when it is waited for."""

    float32 = "float32"
    launch, upload, download, memory, flops = 1e-6, 4e9, 2e9, 100e9, 1e12

    def __init__(self, cuda, xpu, mps):
        self.now, self.queued, self.largest, self.broken = 0.0, {}, 0, set()
        self.cuda, self.xpu = self._backend("cuda", cuda), self._backend("xpu", xpu)
        self.backends = SimpleNamespace(mps=SimpleNamespace(is_available=lambda: mps))
        self.mps = SimpleNamespace(
            synchronize=lambda: self._wait("mps"),
            recommended_max_memory=lambda: 12 * GIB,
            driver_allocated_memory=lambda: GIB,
            empty_cache=lambda: None,
        )

    def _backend(self, kind, sizes):
        units = {"multi_processor_count": 80, "major": 8, "minor": 6}
        return SimpleNamespace(
            is_available=lambda: bool(sizes),
            device_count=lambda: len(sizes),
            get_device_properties=lambda index: SimpleNamespace(
                name=f"Card {index}",
                total_memory=sizes[index],
                **(units if kind == "cuda" else {"max_compute_units": 512}),
            ),
            mem_get_info=lambda index: (sizes[index] // 4, sizes[index]),
            memory_reserved=lambda index: GIB,
            synchronize=lambda index: self._wait(f"{kind}:{index}"),
            empty_cache=lambda: None,
        )

    def _wait(self, device):
        self.now += self.queued.pop(device, 0)

    def run(self, device, seconds):
        self.queued[device] = self.queued.get(device, 0) + self.launch + seconds
        self._wait("cpu")

    def ones(self, count, dtype, device):
        return Tensor(self, count, device)

    def randn(self, rows, columns, generator, dtype, device):
        return Tensor(self, rows * columns, device)

    def Generator(self, device):
        return SimpleNamespace(manual_seed=lambda seed: None)

    def empty_like(self, tensor):
        return Tensor(self, tensor.count, tensor.device)

    def neg(self, tensor, out):
        self.run(tensor.device, 8 * tensor.count / self.memory)

    def mm(self, left, right, out):
        self.run(left.device, 2 * left.count**1.5 / self.flops)


class Tensor:
    def __init__(self, machine, count, device):
        if device in machine.broken:
            raise RuntimeError("CUDA error: out of memory\nSearch for it in the manual.")
        self.machine, self.count, self.device = machine, count, device
        machine.largest = max(machine.largest, 4 * count)

    def __add__(self, other):
        self.machine.run(self.device, 0)

    def to(self, device, copy=False):
        machine, down = self.machine, device == "cpu"
        rate = machine.download if down else machine.upload
        machine.run(self.device if down else device, 4 * self.count / rate)
        return Tensor(machine, self.count, device)


@pytest.fixture
def machine(monkeypatch):
    """`cuda` and `xpu` list the memory of each card, in GiB."""

    def install(cuda=(), xpu=(), mps=False):
        torch = Machine(*([int(size * GIB) for size in sizes] for sizes in (cuda, xpu)), mps)
        monkeypatch.setitem(sys.modules, "torch", torch)
        monkeypatch.setattr(profiler, "perf_counter", lambda: torch.now)
        return torch

    return install
