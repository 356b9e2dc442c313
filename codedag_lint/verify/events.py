"""What one run of a program did, as each of its processes logs it."""

import json
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from codedag_lint.verify.store import Stored, blocks, claim

_SUFFIX = ".log"
#: The `trial` of a call that gave the same bits alone.
EQUAL = "equal"
#: Starts the label of what a call has left in one of its arguments.
ARGUMENT = "argument "


class Kind(StrEnum):
    #: A call that a plan redirects, and one that goes to `ops` in the source.
    PLANNED = "planned"
    REWRITTEN = "rewritten"
    #: Where a dataset begins to leave its work to the batch, and a batch that had such work.
    TAIL = "tail"
    FINISHED = "finished"
    BATCH = "batch"
    CHECKPOINT = "checkpoint"
    SAVED = "saved"
    #: Any other file that is opened for writing. Its path is the site's name.
    WRITTEN = "written"


class Lane(StrEnum):
    """How an event finds its counterpart in another run."""

    #: The main thread, whose whole sequence must be the same.
    MAIN = "main"
    #: The making of batches. Each worker has a fixed order, but may have run ahead of the loop.
    LOADER = "loader"
    #: Other threads and processes, which may share out their work differently each time.
    SHARED = "shared"
    #: The same for daemons, which may be stopped at any point.
    DAEMON = "daemon"
    #: Inside a migrated function, whose replacement need not do the same.
    NESTED = "nested"
    #: It has no counterpart: a call inside another, or one that a tail may have deferred.
    UNPAIRED = "unpaired"


class Site(NamedTuple):
    kind: str
    name: str
    filename: str
    row: int
    #: The call path in the plan's key.
    callers: tuple[str, ...] = ()

    @property
    def is_operation(self) -> bool:
        return self.kind in (Kind.PLANNED, Kind.REWRITTEN, Kind.TAIL)


@dataclass
class Event:
    site: Site
    lane: str = Lane.MAIN
    #: Which child of which child it happened in. The main process has no number.
    process: str = ""
    #: It is this call of its site in that process, from 1.
    call: int = 1
    time: int = 0
    #: By label.
    values: dict[str, Stored] = field(default_factory=dict)
    #: A few numbers that are near those of a value that is near.
    sketch: list[float] = field(default_factory=list)
    #: The DataLoader's worker, and the index that the Dataset was asked for.
    worker: int | None = None
    sample: int | None = None
    #: Why the original ran. It is empty if the call ran on its device.
    reason: str = ""
    approximate: bool = False
    #: How the call did alone: `equal`, or a `Difference` with its `golden` and `actual` arrays.
    trial: Any = None
    #: The nanoseconds that its recording took.
    cost: int = 0


class Log:
    """The events of one process. The logs in one folder share a limit on their bytes."""

    def __init__(self, folder: str, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._lock = threading.RLock()
        self._file: int | None = None
        self._room = 0

    def add(self, event: Event) -> bool:
        """Whether there was room for it. Raises OSError."""
        line = json.dumps(list(vars(event).values()), separators=(",", ":")).encode() + b"\n"
        with self._lock:
            self._room -= len(line)
            if self._room < 0:
                if not claim(self._folder, -self._room, self._limit):
                    return False
                self._room += blocks(-self._room)
            if self._file is None:
                path = os.path.join(self._folder, f"{os.getpid()}-{os.urandom(4).hex()}{_SUFFIX}")
                self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            while line:  # A worker can be terminated, so nothing waits in a buffer.
                line = line[os.write(self._file, line) :]
        return True


def _events(path: Path) -> Iterator[Event]:
    sites: dict[Site, Site] = {}
    with open(path, "rb") as log:
        for line in log:
            if not line.endswith(b"\n"):  # The process was killed as it wrote.
                return
            (kind, name, filename, row, callers), *rest = json.loads(line)
            site = Site(kind, name, filename, row, tuple(callers))
            event = Event(sites.setdefault(site, site), *rest)
            event.values = {label: Stored.read(each) for label, each in event.values.items()}
            yield event


def read_events(folder: Path) -> list[Event]:
    """Those of all processes, earliest first."""
    found = [event for path in folder.glob(f"*{_SUFFIX}") for event in _events(path)]
    return sorted(found, key=lambda event: event.time)
