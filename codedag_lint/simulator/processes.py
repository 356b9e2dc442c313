"""The operating system's side: room for the ranks, their output, their stacks and their end."""

import os
import re
import resource
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from codedag_lint.simulator import pipes
from codedag_lint.simulator.messages import Line, Site
from codedag_lint.simulator.sites import MAX_LINES, is_users

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_LONGEST_LINE = 1 << 20
_STACK_SECONDS = 5.0


class Relay:
    """Passes on a process's output in whole lines."""

    def __init__(self, source: int, target: int) -> None:
        self.source = source
        self._target = target
        self._rest = b""

    def pump(self) -> bool:
        """Passes on what is there. Returns whether more may come."""
        try:
            data = os.read(self.source, _LONGEST_LINE)
        except BlockingIOError:
            return True
        text = self._rest + data
        end = text.rfind(b"\n") + 1 or (len(text) if len(text) > _LONGEST_LINE else 0)
        self._write(text[:end])
        self._rest = text[end:]
        return bool(data)

    def close(self) -> None:
        self.pump()
        self._write(self._rest and self._rest + b"\n")
        os.close(self.source)

    def _write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # The command finds that out for itself.
            while data:
                data = data[os.write(self._target, data) :]


def allow_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard))


def volunteer() -> None:
    """If Linux runs out of memory, it should end this process, and not the host or an editor."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def busy_seconds() -> float | None:
    """The CPU time of all this process's descendants. None if one is running, or wants to."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                return None
            total += sum(process.cpu_times()[:2])
    return total


def is_starved(pid: int) -> bool:
    """Whether it wants to run, and has hardly had a turn."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_RUNNING and sum(process.cpu_times()[:2]) < 0.5
    return False


def ask_for_stacks(folder: str, pids: Iterable[int]) -> None:
    """faulthandler writes them, so a rank need not be running Python to answer."""
    paths = []
    for pid in pids:
        with suppress(OSError):
            os.truncate(pipes.path_of(folder, pid, "stack"), 0)
            os.kill(pid, pipes.STACK_SIGNAL)
            paths.append(pipes.path_of(folder, pid, "stack"))
    deadline, before = time.monotonic() + _STACK_SECONDS, None
    while time.monotonic() < deadline:
        sizes = list(map(os.path.getsize, paths))
        if all(sizes) and sizes == before:
            break
        before = sizes
        time.sleep(0.1)


def stack_of(folder: str, pid: int) -> tuple[Site, list[Line]]:
    """The user's frames as last written, and the library's frames that they have called."""
    try:
        text = Path(pipes.path_of(folder, pid, "stack")).read_bytes().decode("unicode_escape")
    except (OSError, UnicodeError):
        text = ""
    frames = [Line(name, int(row), function) for name, row, function in _FRAME.findall(text)]
    users = [line for line in frames if is_users(line.filename)]
    return Site(tuple(users[:MAX_LINES])), frames[: frames.index(users[0])] if users else frames


def _is_tracker(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return any("multiprocessing.resource_tracker" in word for word in process.cmdline())
    return False


def _await(processes: Iterable[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)


def end(leaders: Iterable[int]) -> None:
    """Kills these children, and all that they have started."""
    if not (leaders := set(leaders)):
        return
    found = set()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if process.pid in leaders or os.getpgid(process.pid) in leaders:
                found |= {process, *(process.children(True) if process.pid in leaders else ())}
    # A resource tracker removes the others' semaphores once they are dead, and then leaves.
    trackers = set(filter(_is_tracker, found))
    for process in found - trackers:
        with suppress(psutil.Error):
            process.kill()
    _await(found, 5)
    for leader in leaders:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
        with suppress(OSError):
            os.waitpid(leader, 0)
