"""Ends a run that hangs, and a verification that is told to stop."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from codedag_lint.verify.job import PID

_ENDING = [
    getattr(signal, each) for each in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, each)
]
_LONGEST_NAP = 1.0


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """SIGTERM and SIGHUP raise KeyboardInterrupt, so that what is temporary is removed.

    During a run they go to the script, which may catch them and end as if it had finished. The
    function that this gives raises KeyboardInterrupt if one has come.
    """
    # `nohup` has SIGHUP ignored.
    numbers = [each for each in _ENDING if signal.getsignal(each) not in (signal.SIG_IGN, None)]
    source, sink = socket.socketpair()

    def check() -> None:
        with suppress(BlockingIOError):
            if set(source.recv(1 << 16)).intersection(numbers):
                raise KeyboardInterrupt

    with source, sink, ExitStack() as undo:
        source.setblocking(False)
        sink.setblocking(False)
        if threading.current_thread() is threading.main_thread():
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sink.fileno()))
            for each in numbers:
                undo.callback(signal.signal, each, signal.signal(each, signal.default_int_handler))
        yield check


def _logged(folder: Path) -> int:
    return sum(each.stat().st_size for each in os.scandir(folder))


def _kill(pid: int) -> None:
    script = psutil.Process(pid)
    for process in (script, *script.children(recursive=True)):
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def watching(folder: Path, patience: float) -> Iterator[threading.Event]:
    """Kills the run once its logs have not grown for so many seconds, and then sets the event."""
    is_over, has_hung = threading.Event(), threading.Event()

    def watch() -> None:
        # Naps are counted and no clock is read, so the time of a Ctrl-Z does not count.
        nap, quiet, size = min(patience, _LONGEST_NAP), 0.0, 0
        while not is_over.wait(nap):
            with suppress(OSError, ValueError, psutil.Error):
                before, size = size, _logged(folder)
                quiet = quiet + nap if size == before else 0
                if quiet >= patience:
                    _kill(int((folder / PID).read_bytes()))
                    has_hung.set()
                    return

    watcher = threading.Thread(target=watch if patience else None, daemon=True)
    watcher.start()
    try:
        yield has_hung
    finally:
        is_over.set()
        watcher.join()
