"""Leaves it to a script what a signal means, while the command that has started it stays to report.

A signal to the command alone must be passed on. One to its process group, as from a terminal,
`timeout` or a scheduler, has reached the script already, and a second often means "stop at once".
A handler cannot tell the two apart, so an idle process in the same group is asked.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_NUMBERS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
#: A scheduler signals the processes of a job one by one.
_SENDING_SECONDS = 0.05
#: A signal that lands in another thread is handled only once the main one wakes.
_NAP_SECONDS = 0.5
# It starts with the signals blocked, and says of each number that it reads whether that has come.
_WITNESS = """\
import _signal, posix
while asked := posix.read(0, 1):
    has_come = asked[0] in _signal.sigpending() and _signal.sigwait(asked)
    posix.write(1, b"y" if has_come else b"n")"""

Child = subprocess.Popen[Any]


@contextmanager
def _witness() -> Iterator[Callable[[int], bool]]:
    """Gives a function that says whether the group has had a signal since it was last asked."""

    def has_come(number: int) -> bool:
        assert process.stdin and process.stdout
        with suppress(OSError):
            process.stdin.write(bytes([number]))
            return process.stdout.read(1) == b"y"
        return False

    command, pipe = [sys.executable, "-I", "-S", "-c", _WITNESS], subprocess.PIPE
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _NUMBERS)
    try:
        process = subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    with process:
        try:
            yield has_come
        finally:
            process.kill()


def _pass_on(caught: SimpleQueue[int], child: Child, has_come: Callable[[int], bool]) -> None:
    """Until the child has ended."""

    def wait() -> None:
        child.wait()
        caught.put(0)

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    while child.returncode is None:
        with suppress(Empty, OSError):
            if first := caught.get(timeout=_NAP_SECONDS):
                time.sleep(_SENDING_SECONDS)
                numbers = [first, *(caught.get() for _ in range(caught.qsize()))]
                for number in filter(None, dict.fromkeys(numbers)):
                    if not has_come(number) or os.getpgid(child.pid) != os.getpgrp():
                        child.send_signal(number)
    waiter.join()


def wait_for(start: Callable[[], Child]) -> int:
    """Starts a process, and returns its `returncode`."""
    if threading.current_thread() is not threading.main_thread():
        return start().wait()
    caught: SimpleQueue[int] = SimpleQueue()
    with ExitStack() as undo:

        def catch(numbers: list[int]) -> None:
            for each in numbers:
                before = signal.signal(each, lambda number, _: caught.put(number))
                undo.callback(signal.signal, each, before)

        if sys.platform == "win32":  # The console sends its Ctrl-C to every process.
            catch([signal.SIGINT])
            return start().wait()
        has_come = undo.enter_context(_witness())
        # The script inherits that a signal is ignored, as under `nohup`, but may then handle it.
        ignored = [each for each in _NUMBERS if signal.getsignal(each) == signal.SIG_IGN]
        catch([each for each in _NUMBERS if each not in ignored])
        child = start()
        catch(ignored)
        _pass_on(caught, child, has_come)
        return child.wait()
