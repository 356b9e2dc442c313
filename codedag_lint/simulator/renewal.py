"""Makes a fork pass for the new interpreter that the `spawn` method would start.

That saves each rank and each loader's worker the import of torch, and keeps it in the simulation.
"""

import atexit
import gc
import logging
import multiprocessing.spawn
import multiprocessing.util
import os
import signal
import stat
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from codedag_lint.simulator import life, rank
from codedag_lint.simulator.internals import groups
from codedag_lint.simulator.sites import is_users


def _loggers() -> Iterator[logging.Logger]:
    yield logging.root
    yield from (
        each for each in logging.root.manager.loggerDict.values() if type(each) is logging.Logger
    )


def _let_go_of_pipes(passed: Collection[int]) -> None:
    """Their other ends must see them close. The numbers stay taken, since objects hold them."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            is_pipe = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
            if is_pipe and descriptor > 2 and descriptor not in passed:
                os.dup2(nothing, descriptor, inheritable=False)
    os.close(nothing)


class Renewal:
    """Make it before the script runs."""

    def __init__(self) -> None:
        self._handlers = {handler for logger in _loggers() for handler in logger.handlers}
        #: What they hold is the parent's to finalise, such as a temporary folder.
        self._forgotten: list[ModuleType] = []

    def run(self, seed: int, tracker: int, pipe: int, passed: Collection[int]) -> NoReturn:
        code = 1
        try:
            gc.freeze()
            self._forget_process(passed)
            self._forget_script()
            rank.reseed(seed)
            sys.argv = ["-c", "--multiprocessing-fork"]
            multiprocessing.spawn.spawn_main(pipe, tracker_fd=tracker)
        except BaseException as error:
            code = life.exit_code(error)
        finally:
            life.leave(None, code)

    def _forget_process(self, passed: Collection[int]) -> None:
        util: Any = multiprocessing.util
        process: Any = multiprocessing.process
        util._run_after_forkers()
        process._children.clear()
        multiprocessing.set_start_method(None, force=True)
        _let_go_of_pipes(passed)
        atexit._clear()
        atexit.register(logging.shutdown)
        atexit.register(util._exit_function)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        groups.forget()

    def _forget_script(self) -> None:
        for name, module in list(sys.modules.items()):
            filename = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(filename, str) and os.path.isabs(filename) and is_users(filename):
                self._forgotten.append(sys.modules.pop(name))
        sys.modules["__main__"] = ModuleType("__main__")
        for logger in _loggers():
            logger.handlers = [
                handler
                for handler in logger.handlers
                if handler in self._handlers or logger.name.startswith("torch")
            ]
