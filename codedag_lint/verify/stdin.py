"""Gives every run the same standard input, and takes no more of it than the script does."""

import io
import os
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from codedag_lint.verify.job import INPUT


class Input:
    """A file is read again. Of a pipe, later runs get what the first one has read."""

    def __init__(self) -> None:
        self._start: int | None = None
        self._read = b""
        #: The next run gets the pipe itself.
        self.is_live = False
        with suppress(OSError):
            mode = os.fstat(0).st_mode
            self.is_live = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
            self._start = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None

    @contextmanager
    def given(self, folder: str) -> Iterator[int | None]:
        """For a run that has its logs in `folder`. Raises OSError."""
        if self._start is not None:
            os.lseek(0, self._start, os.SEEK_SET)
            yield None
        elif self.is_live:
            self.is_live = False
            yield None
            with suppress(FileNotFoundError):
                self._read = Path(folder, INPUT).read_bytes()
        elif self._read:
            with tempfile.TemporaryFile() as file:
                file.write(self._read)
                file.seek(0)
                yield file.fileno()
        else:
            yield subprocess.DEVNULL


class _Copying(io.RawIOBase):
    name = "<stdin>"

    def __init__(self, path: str) -> None:
        self._path = path

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 0

    def readinto(self, buffer: Any) -> int:
        data = os.read(0, len(buffer))
        with open(self._path, "ab") as copy:
            copy.write(data)
        buffer[: len(data)] = data
        return len(data)


def copy_as_it_is_read(folder: str) -> None:
    """In the script's process."""
    stream = io.BufferedReader(_Copying(os.path.join(folder, INPUT)))
    newline = None if sys.platform == "win32" else "\n"
    sys.stdin = io.TextIOWrapper(stream, sys.stdin.encoding, sys.stdin.errors, newline)
