"""Measures this process's time and memory."""

import ctypes
import gc
import os
import sys
import threading
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from codedag_lint.devices.extras import how_to_install


@cache
def _process(pid: int) -> Any:
    try:
        import psutil
    except ImportError:
        raise ImportError(f"Measuring memory needs psutil.{how_to_install('psutil')}") from None
    return psutil.Process(pid)


def resident_bytes() -> int:
    """The process's memory as the system counts it, with what C libraries have allocated."""
    return int(_process(os.getpid()).memory_info().rss)


def settle() -> None:
    """Gives back the pages that nothing uses, since their reuse or release would hide growth."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))


@dataclass(frozen=True)
class MemorySnapshot:
    #: Seconds since the epoch.
    timestamp: float
    current_usage: int
    peak_usage: int
    resident_bytes: int


class MemoryProfiler:
    """The bytes that the program has come to hold since `start`.

    tracemalloc counts Python's objects and NumPy's arrays exactly, but not the memory of torch or
    Pillow. So each figure is the larger of its count and the growth of the resident size, which a
    thread samples.
    """

    _SAMPLE_SECONDS = 0.002
    _lock = threading.Lock()
    _running: "list[MemoryProfiler]" = []  # noqa: RUF012
    _owns_tracemalloc = False

    def __init__(self) -> None:
        self._traced = self._resident = self._current = self._peak = 0
        self._stopped = threading.Event()
        self._sampler: threading.Thread | None = None

    def start(self) -> None:
        cls = MemoryProfiler
        if not cls._running:
            settle()
        with cls._lock:
            if self in cls._running:
                return
            self._resident = resident_bytes()
            if not tracemalloc.is_tracing():
                tracemalloc.start()
                cls._owns_tracemalloc = True
            for other in cls._running:  # They share tracemalloc's one peak.
                other._look()
            tracemalloc.reset_peak()
            self._traced = tracemalloc.get_traced_memory()[0]
            self._current = self._peak = 0
            cls._running.append(self)
        self._stopped.clear()
        self._sampler = threading.Thread(target=self._sample, name="codedag-memory", daemon=True)
        self._sampler.start()

    def stop(self) -> None:
        """The figures then stay as they are."""
        cls = MemoryProfiler
        self._stopped.set()
        if self._sampler is not None:
            self._sampler.join()
        with cls._lock:
            if self not in cls._running:
                return
            self._look()
            cls._running.remove(self)
            if not cls._running and cls._owns_tracemalloc:
                tracemalloc.stop()
                cls._owns_tracemalloc = False

    def _sample(self) -> None:
        while not self._stopped.wait(self._SAMPLE_SECONDS):
            self.take_snapshot()

    def _look(self) -> None:
        current, peak = tracemalloc.get_traced_memory()
        grown = resident_bytes() - self._resident - tracemalloc.get_tracemalloc_memory()
        self._current = max(current - self._traced, grown, 0)
        self._peak = max(self._peak, peak - self._traced, self._current)

    def take_snapshot(self) -> MemorySnapshot:
        with MemoryProfiler._lock:
            if self in MemoryProfiler._running:
                self._look()
            return MemorySnapshot(time.time(), self._current, self._peak, resident_bytes())

    def get_current_usage(self) -> int:
        return self.take_snapshot().current_usage

    def get_peak_usage(self) -> int:
        return self.take_snapshot().peak_usage

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _after_fork() -> None:
    MemoryProfiler._lock = threading.Lock()  # A sampler may have held it.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class PerformanceMonitor:
    def __init__(self) -> None:
        self._stats = {"execution_time": 0.0, "memory_delta": 0, "cpu_time": 0.0}

    @contextmanager
    def measure(self) -> Iterator[None]:
        """Measures the block, even one that raises. It does not slow the block down."""
        memory = resident_bytes()
        start, cpu = time.perf_counter(), time.process_time()
        try:
            yield
        finally:
            used, elapsed = time.process_time() - cpu, time.perf_counter() - start
            grown = resident_bytes() - memory
            self._stats = {"execution_time": elapsed, "memory_delta": grown, "cpu_time": used}

    def get_stats(self) -> dict[str, Any]:
        """Of the last block that ended: seconds, and the change of the resident size in bytes."""
        return dict(self._stats)
