"""The processor and the main memory. None of this needs torch, or even psutil."""

import os
import platform
from contextlib import suppress
from pathlib import Path


def _kernel_entry(table: str, key: str) -> str:
    """A value from one of Linux's `/proc` tables, or nothing."""
    with suppress(OSError):
        for line in Path("/proc", table).read_text(errors="replace").splitlines():
            name, _, value = line.partition(":")
            if name.strip() == key:
                return value.strip()
    return ""


def processor_name() -> str:
    return _kernel_entry("cpuinfo", "model name") or f"{platform.machine()} CPU".strip()


def core_count() -> int:
    """The logical cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory() -> tuple[int, int]:
    """The free and the total bytes. What cannot be found out is 0."""
    with suppress(ImportError):
        import psutil

        state = psutil.virtual_memory()
        return state.available, state.total
    free = int(_kernel_entry("meminfo", "MemAvailable").removesuffix("kB") or 0) * 1024
    with suppress(AttributeError, ValueError, OSError):
        return free, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 0, 0
