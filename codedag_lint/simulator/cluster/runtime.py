"""`torch.cuda` and `torch.accelerator` for GPUs that are not there."""

import time
from collections import defaultdict
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, NoReturn, Self

import torch

from codedag_lint.simulator.cluster.node import device_of, node
from codedag_lint.simulator.cluster.patching import Function, returning, stand_in, two_faced
from codedag_lint.simulator.internals import disguise

_DEVICE = torch.device
_NAME = "Simulated GPU"
_CAPABILITY = (8, 0)
_MEMORY = 80 << 30
_IDLE = (
    "caching_allocator_enable", "empty_cache", "empty_host_cache", "init", "ipc_collect",
    "reset_accumulated_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached",
    "reset_peak_memory_stats", "seed", "seed_all", "set_per_process_memory_fraction",
    "set_stream", "set_sync_debug_mode", "synchronize",
)  # fmt: skip
_ZERO = (
    "clock_rate", "device_memory_used", "get_sync_debug_mode", "max_memory_allocated",
    "max_memory_cached", "max_memory_reserved", "memory_allocated", "memory_cached",
    "memory_reserved", "memory_usage", "power_draw", "temperature", "utilization",
)  # fmt: skip


class Event:
    """All work is done when it is asked for, so an event is a reading of the clock."""

    def __init__(self, *_values: object, **_options: object) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: Self) -> float:
        return (end_event._time - self._time) * 1000

    wait = synchronize = returning(None)
    query = returning(True)


class Stream:
    cuda_stream = stream_id = 0

    def __init__(self, device: object = None, priority: int = 0, **_options: object) -> None:
        self.device_index = node.gpu(device)
        self.device = _DEVICE("cuda", self.device_index)
        self.priority = priority

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def __enter__(self) -> Self:
        return self

    __exit__ = wait_event = wait_stream = synchronize = returning(None)
    query = returning(True)


class ProcessGroupNCCL:
    """For a build without it. Scripts name it to tune their groups."""

    class Options(SimpleNamespace):
        def __init__(self, is_high_priority_stream: bool = False) -> None:
            super().__init__(
                is_high_priority_stream=is_high_priority_stream, config=SimpleNamespace()
            )


class _OnDevice:
    def __init__(self, device: object) -> None:
        is_idle = device is None or (isinstance(device, int) and device < 0)
        self.idx = -1 if is_idle else node.gpu(device)

    def __enter__(self) -> None:
        self._before = node.current.index
        node.select(self.idx)

    def __exit__(self, *_error: object) -> None:
        node.current.index = self._before


def _set_device(device: object) -> None:
    node.select(_OnDevice(device).idx)


def _properties(device: object = None) -> SimpleNamespace:
    return SimpleNamespace(
        name=_NAME,
        major=_CAPABILITY[0],
        minor=_CAPABILITY[1],
        total_memory=_MEMORY,
        multi_processor_count=108,
        max_threads_per_multi_processor=2048,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        uuid=f"GPU-{node.gpu(device)}",
    )


def _no_graphs(*_values: object, **_options: object) -> NoReturn:
    raise NotImplementedError("The simulator cannot capture a CUDA graph.")


def _random() -> dict[str, Function]:
    """Numbers come from the CPU's generator, which a seed for the GPU must not disturb."""
    state = torch.Generator()

    def seed(seed: int) -> None:
        state.manual_seed(int(seed))

    return {
        "manual_seed": seed,
        "manual_seed_all": seed,
        "initial_seed": lambda device=None: state.initial_seed(),
        "get_rng_state": lambda device=None: state.get_state(),
        "get_rng_state_all": lambda: [state.get_state() for _ in node.visible()],
        "set_rng_state": returning(None),
        "set_rng_state_all": returning(None),
    }


def _answers() -> dict[str, Any]:
    streams: dict[int, Stream] = {}

    def stream_of(device: object = None) -> Stream:
        return streams.setdefault(node.gpu(device), Stream(device))

    def statistics(device: object = None) -> dict[str, int]:
        return defaultdict(int)

    return {
        **dict.fromkeys(_IDLE, returning(None)),
        **dict.fromkeys(_ZERO, returning(0)),
        **dict.fromkeys(("set_device", "set_device_idx", "set_device_index"), _set_device),
        **dict.fromkeys(
            ("current_device", "current_device_idx", "current_device_index"),
            lambda: node.current.index,
        ),
        **dict.fromkeys(("device", "device_index"), _OnDevice),
        **dict.fromkeys(("current_stream", "default_stream"), stream_of),
        **dict.fromkeys(("stream", "StreamContext"), lambda stream: nullcontext()),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), returning((_MEMORY, _MEMORY))),
        **dict.fromkeys(("memory_summary", "list_gpu_processes"), returning(_NAME)),
        **dict.fromkeys(
            ("can_device_access_peer", "is_bf16_supported", "is_tf32_supported"), returning(True)
        ),
        **_random(),
        "device_of": lambda obj: _OnDevice(device_of(obj)),
        "get_device_name": returning(_NAME),
        "get_device_properties": _properties,
        "is_current_stream_capturing": returning(False),
        "make_graphed_callables": lambda callables, *_values, **_options: callables,
        "memory_snapshot": lambda *_values: [],
        "memory_stats": statistics,
        "Event": Event,
        "Stream": Stream,
    }


def install() -> None:
    cuda: Any = torch.cuda
    accelerator: Any = torch.accelerator
    answers = _answers()
    for owner in (cuda, accelerator):
        for module in (
            owner,
            owner.memory,
            *(getattr(owner, name, owner) for name in ("random", "streams")),
        ):
            for name in answers.keys() & vars(module):
                setattr(module, name, answers[name])
        two_faced(owner, "is_available", lambda: bool(node.visible()), returning(False))
        two_faced(owner, "device_count", lambda: len(node.visible()), returning(0))
    cuda.default_generators = tuple(torch.Generator() for _ in range(node.devices))
    cuda.get_device_capability = returning(_CAPABILITY)
    two_faced(cuda, "is_initialized", lambda: node.is_initialized, returning(False))
    two_faced(accelerator, "current_accelerator", returning(_DEVICE("cuda")))
    module_of = torch.get_device_module
    two_faced(torch, "get_device_module", lambda device=None: module_of(device or "cuda"))
    two_faced(torch.backends.mps, "is_available", returning(False))
    two_faced(torch.distributed, "is_nccl_available", returning(True))

    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        setattr(cuda.nvtx, name, returning(0))
    cuda.profiler.start = cuda.profiler.stop = returning(None)
    cuda.cudart = returning(
        SimpleNamespace(cudaProfilerStart=returning(0), cudaProfilerStop=returning(0))
    )
    disguise.forget_memory_history()
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        cuda.nccl.version = returning((2, 27, 0))
        two_faced(torch.backends.cudnn, "is_available", returning(True))
        two_faced(torch.backends.cudnn, "version", returning(91000))
    vars(torch.distributed).setdefault("ProcessGroupNCCL", ProcessGroupNCCL)
    stand_in(cuda, "CUDAGraph", _no_graphs)
    for name, double in (("Event", Event), ("Stream", Stream)):
        stand_in(torch, name, _either(double, getattr(torch, name)))


def _either(double: Function, real: Function) -> Function:
    def make(device: object = None, *values: Any, **options: Any) -> Any:
        is_gpu = device is None or node.index_of(device) is not None
        return (double if is_gpu else real)(device, *values, **options)

    return make
