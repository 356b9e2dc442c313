"""The interpreter that imports torch once, forks the ranks and stands between them."""

import atexit
import os
import pickle
import re
import signal
import sys
import time
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from codedag_lint.simulator.job import Job, SimulationError
from codedag_lint.simulator.outcome import Outcome

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TORCH_IMPORT = re.compile(rb"^(?:from|import) +(torch(?:\.\w+)+)", re.MULTILINE)
#: torch imports its compiler, which takes as long as the rest of it, for any of these.
_TRAINS = re.compile(rb"optim|parallel|fsdp|compile|^from (?!torch|datetime)", re.MULTILINE)


def _preload(job: Job) -> None:
    """What is imported before the fork is imported once, and shared."""
    source = b"optim"
    if not job.script.is_module:
        source = Path(job.script.name).read_bytes()
    names = [name.decode() for name in _TORCH_IMPORT.findall(source)]
    for name in [*names, *(["torch._dynamo"] if _TRAINS.search(source) else [])]:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            import_module(name)  # If it fails, it does so again in the ranks, on the user's line.


def _simulate(job: Job, folder: str) -> Outcome:
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(folder, "inductor"))
    # A pool of threads does not survive a fork.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    from codedag_lint.simulator import internals

    internals.check()
    internals.die_with_parent(signal.SIGTERM)
    from codedag_lint.simulator import diagnosis, processes
    from codedag_lint.simulator.supervision import Supervisor

    processes.allow_files(4 * job.cluster.ranks + 256 if job.solo is None else 0)
    if not job.distinct_hash_seeds:
        _preload(job)
    supervisor = Supervisor(job, folder)
    try:
        stop = supervisor.run()
    finally:
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        supervisor.close()
    return diagnosis.conclude(job, supervisor, stop, time.monotonic())


def serve(job: Job, folder: str) -> None:
    """Leaves the outcome, or the error that prevented one, in the folder."""

    def end(number: int, _frame: object) -> None:
        sys.exit(128 + number)

    for number in _ENDING_SIGNALS:
        signal.signal(number, end)
    Path(folder, "job").write_bytes(pickle.dumps(job))
    result: Outcome | SimulationError
    try:
        result = _simulate(job, folder)
    except SimulationError as error:
        result = error
    Path(folder, "outcome").write_bytes(pickle.dumps(result))
    atexit._run_exitfuncs()
    os._exit(0)  # Unloading torch would take half a second.
