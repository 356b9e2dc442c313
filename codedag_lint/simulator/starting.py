"""Starts the ranks: as forks of the host, or as new interpreters with hash seeds of their own."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from codedag_lint.simulator import fake, internals, life, processes, programs, rank
from codedag_lint.simulator.cluster import training
from codedag_lint.simulator.job import Job
from codedag_lint.simulator.link import Link
from codedag_lint.simulator.messages import Observed
from codedag_lint.simulator.spawning import Spawning
from codedag_lint.tracing.scripts import execute

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_PRELUDE = """\
import sys
if not sys.flags.safe_path: del sys.path[0]
if {root!r} not in sys.path: sys.path.append({root!r})
from {module} import Starter
starter = Starter.anew({folder!r}, {origin}, {rank})"""


class Starter:
    """Making one furnishes this interpreter, so that each fork of it is ready to be a rank."""

    def __init__(self, job: Job, folder: str) -> None:
        self._job = job
        self._folder = folder
        if job.solo is None:
            self._flight = rank.furnish(Link(folder, 0), job.cluster)
        else:
            self._flight = fake.play(job.cluster, job.solo, folder)
        self._spawning = Spawning(self._flight, job, self._prelude)
        if job.solo is None:
            self._spawning.install()
            programs.watch(self._flight, self._launchers_variables)
        with internals.patching():
            training.watch(self._report, job.max_steps)
        # Killed processes cannot remove what multiprocessing keeps there.
        process: Any = multiprocessing.current_process()
        process._config["tempdir"] = folder

    @classmethod
    def anew(cls, folder: str, origin: int, number: int) -> "Starter":
        with open(os.path.join(folder, "job"), "rb") as file:
            starter = cls(pickle.load(file), folder)
        starter._flight.link.origin = origin
        rank.reseed(number)
        gc.freeze()
        return starter

    def _report(self, event: object) -> None:
        if self._flight.link.is_connected:
            self._flight.link.tell(Observed(event))

    def _launchers_variables(self) -> dict[str, str] | None:
        is_launcher = self._spawning.launcher == os.getpid()
        return self._job.cluster.variables(self._flight.link.origin) if is_launcher else None

    def _prelude(self, number: int) -> str:
        origin = self._flight.link.origin
        return _PRELUDE.format(
            root=_ROOT, module=__name__, folder=self._folder, origin=origin, rank=number
        )

    def start(self, number: int, forget_host: Callable[[], None]) -> int:
        """Returns the id of the rank's process, which leads a process group of its own."""
        gc.freeze()
        if pid := os.fork():
            return pid
        try:
            os.setpgid(0, 0)
            forget_host()
            internals.die_with_parent(signal.SIGKILL)
            processes.volunteer()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.environ.update(self._job.cluster.variables(number))
            self._flight.link.origin = number
            if self._job.distinct_hash_seeds:
                code = f"{self._prelude(number)}\nstarter.run({number})"
                with rank.hash_seed(number):
                    os.execv(sys.executable, [sys.executable, "-c", code])
            rank.reseed(number)
            self.run(number)
        except BaseException as error:
            life.exit_code(error)
        finally:
            os._exit(1)

    def run(self, number: int) -> NoReturn:
        self._flight.link.connect(number)
        life.line_buffer()
        if number % self._job.cluster.per_node == 0:
            self._spawning.launcher = os.getpid()
        pid, code = os.getpid(), 0
        try:
            with life.telling_failure(self._flight):
                execute(self._job.script)
        except BaseException as error:
            code = life.exit_code(error)
        life.leave(self._flight if os.getpid() == pid else None, code)
