"""Scripts that start their own ranks, with `mp.spawn` or `Process`.

Such a script is run once, as its launcher. Its children become the ranks.
"""

import multiprocessing.context
import multiprocessing.popen_fork
import multiprocessing.spawn
import multiprocessing.util
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from itertools import count
from multiprocessing.process import BaseProcess
from typing import Any

from codedag_lint.simulator import internals, life, rank
from codedag_lint.simulator.flight import Flight
from codedag_lint.simulator.job import Job
from codedag_lint.simulator.messages import Launched, Reaped
from codedag_lint.simulator.renewal import Renewal
from codedag_lint.simulator.sites import is_users

_SPAWN_MAIN = re.compile(r"spawn_main\(tracker_fd=(\d+), pipe_handle=(\d+)\)")


class Spawning:
    def __init__(self, flight: Flight, job: Job, prelude: Callable[[int], str]) -> None:
        """`prelude(rank)` is the code that makes a new interpreter that rank."""
        self._flight = flight
        self._job = job
        self._prelude = prelude
        self._ordinals = count()
        self._starting: int | None = None
        self._helpers = count()
        #: What this process was seeded with, if the script started it.
        self._number: int | None = None
        self._renewal = Renewal()
        #: The process that the host started, if this is or descends from a node's first.
        self.launcher: int | None = None

    def install(self) -> None:
        process: Any = BaseProcess
        popen: Any = multiprocessing.popen_fork.Popen
        context: Any = multiprocessing.context
        util: Any = multiprocessing.util
        start, bootstrap, poll = process.start, process._bootstrap, popen.poll
        spawnv = util.spawnv_passfds

        def started(child: Any) -> None:
            self._start(child, by_user=is_users(sys._getframe(1).f_code.co_filename))
            try:
                start(child)
            finally:
                self._starting = None

        def bootstrapped(child: Any, *values: Any, **options: Any) -> Any:
            is_rank = self._enter(child)
            code = bootstrap(child, *values, **options)
            if is_rank or self._flight.link.is_connected:
                life.say_goodbye(self._flight)
            if self._flight.has_stopped:
                # The launcher would go on as if training were done. The host ends them both.
                self._flight.link.reset()
                threading.Event().wait()
            return code

        def polled(child: Any, *values: Any) -> Any:
            known, code = child.returncode, poll(child, *values)
            if known is None and code is not None and self.launcher == os.getpid():
                self._flight.link.tell(Reaped(child.pid, code))
            return code

        process.start, process._bootstrap, popen.poll = started, bootstrapped, polled
        util.spawnv_passfds = lambda path, words, fds: self._spawn(spawnv, path, words, fds)
        # A fork server's children would know nothing of the simulation.
        context.ForkServerProcess._Popen = staticmethod(context.SpawnProcess._Popen)

    def _start(self, child: Any, *, by_user: bool) -> None:
        link, is_spawn = self._flight.link, internals.is_spawn_target(child._target)
        if link.has_called or not link.is_connected:
            return
        if is_spawn or self.launcher == os.getpid():
            link.tell(Launched(is_spawn))
        if self.launcher == os.getpid() and (is_spawn or by_user):
            ordinal = child._args[1] if is_spawn else next(self._ordinals)
            self._starting = child._codedag_rank = link.origin + ordinal

    def _enter(self, child: Any) -> bool:
        number: int | None = getattr(child, "_codedag_rank", None)
        if number is None:
            return False
        flight, self._number = self._flight, number
        flight.link.connect(number)
        life.line_buffer()
        if number < self._job.cluster.ranks:
            rank.renumber(self._job.cluster, flight.link.origin, number)
        if internals.is_spawn_target(child._target):
            child._args = (life.telling_failure(flight)(child._args[0]), *child._args[1:])
        else:
            child.run = life.telling_failure(flight)(child.run)
        return True

    def _spawn(self, spawnv: Any, path: str, words: Sequence[Any], fds: Sequence[int]) -> Any:
        asked = _SPAWN_MAIN.search(" ".join(map(os.fsdecode, words)))
        if not asked:
            return spawnv(path, words, fds)
        if self._job.distinct_hash_seeds and self._starting is not None:
            with rank.hash_seed(self._starting):
                code = f"{self._prelude(self._starting)}\n{words[-2]}"
                return spawnv(path, [*words[:-2], code, words[-1]], fds)
        # Any process but a rank gets a seed that no rank has.
        parent = self._flight.link.origin if self._number is None else self._number
        helper = hash((parent, next(self._helpers))) % (1 << 31)
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        if pid := os.fork():
            return pid
        self._number, self._starting = helper if self._starting is None else self._starting, None
        return self._renewal.run(self._number, int(asked[1]), int(asked[2]), fds)
