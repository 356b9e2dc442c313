"""Runs a simulation in a new interpreter, once it is known that this machine has room for it."""

import os
import pickle
import signal
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from codedag_lint.reporting.units import size
from codedag_lint.simulator import host
from codedag_lint.simulator.job import Job, SimulationError
from codedag_lint.simulator.outcome import Outcome
from codedag_lint.tracing.scripts import launch

MAX_RANKS = 512
#: What a rank takes before it has a model: as a fork, and as an interpreter of its own.
_FORK_BYTES = 64 << 20
_INTERPRETER_BYTES = 400 << 20


def free_memory() -> int:
    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # A container may be allowed less than its machine has.
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def _check_room(job: Job) -> None:
    if job.solo is not None:
        return
    ranks, instead = job.cluster.ranks, "`--backend fake` plays one rank of any world size."
    if ranks > MAX_RANKS:
        raise SimulationError(f"The limit is {MAX_RANKS} ranks in lockstep, not {ranks}. {instead}")
    each = _INTERPRETER_BYTES if job.distinct_hash_seeds else _FORK_BYTES
    free = free_memory()
    if _INTERPRETER_BYTES + ranks * each > free:
        most = max(free - _INTERPRETER_BYTES, 0) // each
        raise SimulationError(
            f"{ranks} ranks need at least {size(_INTERPRETER_BYTES + ranks * each)} of memory, and "
            f"{size(free)} is free, so the limit here is {most}. {instead}"
        )


def simulate(job: Job, *, stdout: int | None = None) -> Outcome:
    """Raises SimulationError, or KeyboardInterrupt if a signal ended the run."""
    _check_room(job)
    with tempfile.TemporaryDirectory(prefix="codedag-", ignore_cleanup_errors=True) as folder:
        code = launch(partial(host.serve, job, folder), stdout=stdout)
        path = os.path.join(folder, "outcome")
        if code - 128 in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            raise KeyboardInterrupt
        if code or not os.path.exists(path):
            killed = " It may have run out of memory." if code - 128 == signal.SIGKILL else ""
            raise SimulationError(f"The simulator itself ended with exit code {code}.{killed}")
        result: Outcome | SimulationError = pickle.loads(Path(path).read_bytes())
    if isinstance(result, SimulationError):
        raise result
    return result
