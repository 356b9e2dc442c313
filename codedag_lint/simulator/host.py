"""The interpreter that imports torch once, forks the ranks and stands between them."""

import atexit
import gc
import os
import pickle
import signal
import sys
import time
from pathlib import Path

from codedag_lint.simulator.job import Job, SimulationError
from codedag_lint.simulator.outcome import Outcome

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SCONTROL = """#!/bin/sh
case "$*" in *show\\ hostname*) {hosts};; esac
"""


def _ignore_signals() -> None:
    """A second Ctrl-C must not interrupt the cleaning up."""
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _offer_scontrol(nodes: int, folder: str) -> None:
    """Scripts ask it for the first host. A real one would act on a real job with this one's id."""
    path = Path(folder, "bin", "scontrol")
    path.parent.mkdir()
    path.write_text(_SCONTROL.format(hosts="printf '%s\\n'" + " localhost" * nodes))
    path.chmod(0o700)
    os.environ["PATH"] = os.pathsep.join([str(path.parent), *os.get_exec_path()])


def _simulate(job: Job, folder: str) -> Outcome:
    if job.cluster.slurm:
        _offer_scontrol(job.cluster.nodes, folder)
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(folder, "inductor"))
    # A pool of threads does not survive a fork.
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    gc.disable()  # Collections find nothing while torch loads, and take a sixth of the time.
    try:
        from codedag_lint.simulator import internals
    except (ImportError, OSError) as error:
        raise SimulationError(f"torch is installed, but cannot be imported: {error}") from None

    internals.check()
    internals.die_with_parent(signal.SIGTERM)
    from codedag_lint.simulator import diagnosis, preloading, processes
    from codedag_lint.simulator.supervision import Supervisor

    processes.allow_files(4 * job.cluster.ranks + 256 if job.solo is None else 0)
    if not job.distinct_hash_seeds:
        preloading.preload(job.script)
    supervisor = Supervisor(job, folder)
    gc.freeze()
    gc.enable()
    try:
        stop = supervisor.run()
    finally:
        _ignore_signals()
        supervisor.close()
    return diagnosis.conclude(job, supervisor, stop, time.monotonic())


def serve(job: Job, folder: str) -> None:
    """Leaves the outcome, or the error that prevented one, in the folder."""

    def end(number: int, _frame: object) -> None:
        _ignore_signals()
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
