"""Keeps a small kernel on the CPU to the calling thread.

NumPy's BLAS threads spin for a while after each product. torch's threads then wait for a core at
every step of a kernel, which made a short transform ten times slower. `torch.set_num_threads` would
change every thread's setting and clear torch's caches, so this uses the calling thread's own.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

#: From this many elements, a kernel runs long enough to gain from more threads.
MANY_ELEMENTS = 1 << 22


@cache
def _setter(name: str) -> Callable[[int], int]:
    """A function of the libraries that torch is linked with. It does nothing if there is none."""
    try:
        function: Callable[[int], int] = getattr(
            ctypes.CDLL(sys.modules["torch._C"].__file__), name
        )
    except (OSError, AttributeError):
        return lambda _: 0
    return function


@contextmanager
def one_thread() -> Iterator[None]:
    import torch

    if (before := torch.get_num_threads()) == 1:
        yield
        return
    openmp, mkl = _setter("omp_set_num_threads"), _setter("MKL_Set_Num_Threads_Local")
    openmp(1)
    mkl_before = mkl(1)
    try:
        yield
    finally:
        mkl(mkl_before)
        openmp(before)
