"""Collects the counts of every process of a run, each in a file of its own.

A worker can be terminated, so it cannot wait for its exit to write. Nor can it write after every
call, which would cost more than a small operation does.
"""

import atexit
import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from codedag_lint.ops import _stats

#: A process writes after each of its first calls, and later once in each interval of seconds.
_EAGER_CALLS = 64
_INTERVAL = 0.25
#: `ops` counts the batches whose tails it has finished under this name.
BATCHES = "tail.DataLoader"


class Tally:
    def __init__(self, folder: str, has_tails: bool = False) -> None:
        self._folder, self._has_tails = folder, has_tails
        self._reset()
        if has_tails:
            self._follow_batches()
        atexit.register(self._write)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._path = os.path.join(self._folder, f"{os.getpid()}-{os.urandom(4).hex()}.counts")
        self._lock = threading.RLock()
        self._writes = 0
        #: From this time on, a call is followed by `note`.
        self.due = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (self._folder, self._has_tails)

    def _follow_batches(self) -> None:
        """No redirected call need come after a batch, to have its count written."""
        count = _stats.count

        def counted(source: str, reason: str | None) -> None:
            count(source, reason)
            if source == BATCHES and monotonic() >= self.due:
                self.note()

        _stats.count = counted

    def note(self) -> None:
        # A child of multiprocessing leaves without `atexit`.
        if not self._writes and (util := sys.modules.get("multiprocessing.util")):
            util.Finalize(None, self._write, exitpriority=0)
        self._writes += 1
        if self._writes > _EAGER_CALLS:
            self.due = monotonic() + _INTERVAL
        self._write()

    def _write(self) -> None:
        with self._lock, suppress(OSError):
            file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                # Counts only grow, so each text covers the one before it.
                os.write(file, json.dumps(_stats.snapshot()).encode())
            finally:
                os.close(file)


def add_counts(total: dict[str, Any], counts: dict[str, Any], sign: int = 1) -> None:
    for source, row in counts.items():
        sums = total.setdefault(source, {"device": 0, "original": 0, "reasons": {}})
        sums["device"] += sign * row["device"]
        sums["original"] += sign * row["original"]
        for reason, calls in row["reasons"].items():
            sums["reasons"][reason] = sums["reasons"].get(reason, 0) + sign * calls
            if not sums["reasons"][reason]:
                del sums["reasons"][reason]


def read_counts(folder: str) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for path in Path(folder).glob("*.counts"):
        with suppress(OSError, ValueError):  # A process was killed as it made its file.
            add_counts(total, json.loads(path.read_bytes()))
    return total
