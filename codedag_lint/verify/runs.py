"""Runs the program in new processes."""

import errno
import os
import pickle
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from codedag_lint.tracing import scripts
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.events import Event, read_events
from codedag_lint.verify.job import FAILURE, FAILURE_BYTES, LONG_LOG, OLD_OPS, Job
from codedag_lint.verify.stdin import Input
from codedag_lint.verify.stopping import watching

_STOPPED = {128 + getattr(signal, name, signal.SIGINT) for name in ("SIGINT", "SIGTERM", "SIGHUP")}
#: The first run's output goes there, since stdout is for the report. The others' is not shown.
_STDERR = 2
_LINE_LENGTH, _LAST_LINES = 1000, 12
#: The most bytes of one text that are compared line by line. Of stdout, they are the last.
MAX_TEXT = 1 << 20
#: A process that the script has left behind may hold its output open for longer.
_LAST_WORDS_SECONDS = 5
_FAILURES = {
    LONG_LOG: "The script makes more calls than can be logged within --max-disk, or within half "
    "of the free disk space. Allow more, or give the script less to do.",
    OLD_OPS: "The script's copy of `ops` is too old for --verify. Renew it with --vendor-ops.",
}


class Run(NamedTuple):
    job: Job
    code: int
    seconds: float
    events: list[Event]
    #: The last lines of its stderr.
    errors: list[str]
    has_hung: bool
    printed: bytes


def disk_error(number: int | None, folder: object) -> VerifyError:
    is_full = number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    cause = "The disk is full" if is_full else "The run cannot be recorded"
    return VerifyError(
        f"{cause}: cannot write in {folder} ({os.strerror(number or errno.EIO)}). "
        "Lower --max-disk, or set TMPDIR to a folder with more space."
    )


@contextmanager
def _pipe_into(end: bytearray, is_shown: bool = False) -> Iterator[int]:
    """A descriptor whose last bytes are kept. Unlike a file, it takes no disk space."""
    source, sink = os.pipe()

    def drain() -> None:
        with open(source, "rb", buffering=0) as stream:
            while data := stream.read(1 << 16):
                end.extend(data)
                del end[:-MAX_TEXT]
                with suppress(OSError):
                    while is_shown and data:
                        data = data[os.write(_STDERR, data) :]

    reader = threading.Thread(target=drain, daemon=True)
    reader.start()
    try:
        yield sink
    finally:
        os.close(sink)
        reader.join(_LAST_WORDS_SECONDS)


@dataclass
class Runner:
    #: Gives what a new interpreter is to call.
    program: Callable[[Job], Callable[[], None]]
    folder: Path
    #: Raises KeyboardInterrupt if the user has asked to stop.
    check_signals: Callable[[], None]
    count: int = 0
    #: Whether the last run was not a golden one.
    has_left_files: bool = False
    _input: Input = field(default_factory=Input)

    def run(self, job: Job) -> Run:
        """It starts with an empty store. Raises VerifyError, or KeyboardInterrupt for a signal."""
        folder, is_shown = self.folder / "logs", not self.count
        printed, errors = bytearray(), bytearray()
        try:
            for each in (folder, job.store.folder):
                shutil.rmtree(each, ignore_errors=True)
                os.mkdir(each)
            (folder / FAILURE).write_bytes(b" " * FAILURE_BYTES)
            with (
                _pipe_into(printed, is_shown) as stdout,
                _pipe_into(errors) as stderr,
                watching(folder, job.patience) as has_hung,
            ):
                start, recorded = perf_counter(), job._replace(folder=str(folder))
                code = self._launch(recorded, stdout, None if is_shown else stderr)
                seconds = perf_counter() - start
        except OSError as error:
            raise disk_error(error.errno, self.folder.parent) from None
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise VerifyError(f"The plan cannot be sent to a new process: {error}.") from None
        if failure := (folder / FAILURE).read_text(encoding="ascii").strip():
            if failure in _FAILURES:
                raise VerifyError(_FAILURES[failure])
            raise disk_error(int(failure), self.folder.parent)
        lines = errors.decode(errors="replace").splitlines()[-_LAST_LINES:]
        last = [line[:_LINE_LENGTH].rstrip() for line in lines]
        if len(printed) == MAX_TEXT:  # Its first line has been cut.
            del printed[: printed.find(b"\n") + 1]
        return Run(job, code, seconds, read_events(folder), last, has_hung.is_set(), bytes(printed))

    def run_unrecorded(self, job: Job) -> int:
        """A run that is only for its files, and needs no room on the disk."""
        return self._launch(job, subprocess.DEVNULL, subprocess.DEVNULL)

    def _launch(self, job: Job, stdout: int, stderr: int | None) -> int:
        self.count += 1
        self.has_left_files |= not job.is_golden
        program = self.program(job._replace(copies_input=self._input.is_live))
        with self._input.given(job.folder) as stdin:
            code = scripts.launch(
                program, stdin=stdin, stdout=stdout, stderr=stderr, variables=_variables(job)
            )
        self.check_signals()
        if code in _STOPPED:
            raise KeyboardInterrupt
        self.has_left_files = not job.is_golden
        return code


def _variables(job: Job) -> Mapping[str, str]:
    seed = os.environ.get("PYTHONHASHSEED", "")
    return {
        "PYTHONHASHSEED": seed if seed.isdecimal() else "0",
        "CODEDAG_CHECKPOINTS": "",
        "CODEDAG_DEVICE": "off" if job.is_golden else job.devices.setting,
    }
