import time
import tracemalloc

import numpy as np
import pytest
import torch

from codedag_lint import MemoryProfiler, PerformanceMonitor
from codedag_lint.tracing.monitors import settle

LARGE = 80 << 20


def test_a_freed_array_stays_in_the_peak():
    with MemoryProfiler() as profiler:
        array = np.empty(LARGE, np.uint8)
        held = profiler.take_snapshot()
        del array
    assert LARGE <= held.current_usage <= held.peak_usage <= profiler.get_peak_usage()
    assert profiler.get_current_usage() < LARGE / 2
    assert not tracemalloc.is_tracing()


def test_a_tensor_counts_though_tracemalloc_misses_it():
    # Freed memory in the middle of the heap stays resident, and the tensor could reuse it.
    pieces = [b"x" * (LARGE >> 10) for _ in range(2 << 10)]
    del pieces[:-1]
    with MemoryProfiler() as profiler:
        tensor = torch.ones(LARGE, dtype=torch.uint8)
    assert profiler.get_current_usage() > tensor.nbytes / 2


def test_profilers_nest_and_keep_their_own_peaks():
    with MemoryProfiler() as outer:
        np.empty(LARGE, np.uint8)
        with MemoryProfiler() as inner:
            pass
        assert tracemalloc.is_tracing()
    assert inner.get_peak_usage() < LARGE / 2 < outer.get_peak_usage()


def test_a_profiler_that_never_started_has_seen_nothing():
    profiler = MemoryProfiler()
    profiler.stop()
    assert (profiler.get_current_usage(), profiler.get_peak_usage()) == (0, 0)


def test_a_block_that_raises_is_measured():
    monitor = PerformanceMonitor()
    settle()
    with pytest.raises(KeyError), monitor.measure():
        array = np.ones(LARGE, np.uint8)
        time.sleep(0.02)
        raise KeyError
    stats = monitor.get_stats()
    assert stats["execution_time"] >= 0.02
    assert stats["cpu_time"] > 0
    assert stats["memory_delta"] > array.nbytes / 2
