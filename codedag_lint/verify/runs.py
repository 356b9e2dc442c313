"""Runs the program in new processes, and compares two runs within a limit on the disk."""

import errno
import os
import pickle
import shutil
import signal
import stat
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from codedag_lint.tracing import scripts
from codedag_lint.verify import difference
from codedag_lint.verify.alignment import Pair, align
from codedag_lint.verify.difference import Described, Difference
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.events import ARGUMENT, Event, Site, read_events
from codedag_lint.verify.recorder import FAILURE, Job
from codedag_lint.verify.store import Store, Stored, blocks
from codedag_lint.verify.values import Part

_STOPPED = {128 + getattr(signal, name, signal.SIGINT) for name in ("SIGINT", "SIGTERM", "SIGHUP")}
#: The first run's output goes there, since stdout is for the report. The others' is not shown.
_STDERR = 2
_TAIL_BYTES, _TAIL_LINES = 8192, 12


class Run(NamedTuple):
    job: Job
    code: int
    seconds: float
    events: list[Event]
    #: The last lines of its stderr.
    errors: list[str]


class Mismatch(NamedTuple):
    pair: Pair
    #: None if the control flow differs.
    difference: Difference | None = None
    arrays: tuple[Part, Part] | None = None


class _Unequal(NamedTuple):
    """Two arrays of one shape and type whose bits differ."""

    pair: Pair
    label: str
    golden: Stored
    actual: Stored


def disk_error(number: int | None, folder: object) -> VerifyError:
    is_full = number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    cause = "The disk is full" if is_full else "The run cannot be recorded"
    return VerifyError(
        f"{cause}: cannot write in {folder} ({os.strerror(number or errno.EIO)}). "
        "Lower --max-disk, or set TMPDIR to a folder with more space."
    )


def _rewinder() -> Callable[[], int | None]:
    """Gives each run its stdin. A file is read again, and anything else could be read only once."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode):
            start = os.lseek(0, 0, os.SEEK_CUR)

            def rewind() -> None:
                os.lseek(0, start, os.SEEK_SET)

            return rewind
    return lambda: subprocess.DEVNULL


@dataclass
class Runner:
    #: Gives what a new interpreter is to call.
    program: Callable[[Job], Callable[[], None]]
    folder: Path
    #: The variables of a migrated run.
    variables: Mapping[str, str]
    log: Callable[[str], None]
    count: int = 0
    #: Whether the last run was not a golden one.
    has_left_files: bool = False
    #: Saved arrays that differ between two golden runs, such as timings.
    ignored: set[tuple[Site, str]] = field(default_factory=set)
    _stdin: Callable[[], int | None] = field(default_factory=_rewinder)

    def run(self, job: Job) -> Run:
        """Raises VerifyError, or KeyboardInterrupt if a signal has ended the program."""
        self.count += 1
        folder, is_shown = self.folder / "logs", self.count == 1
        try:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / FAILURE).write_bytes(b" " * 8)
            with open(folder / "stderr", "w+b") as errors:
                start, self.has_left_files = perf_counter(), not job.is_golden
                code = scripts.launch(
                    self.program(job._replace(folder=str(folder))),
                    stdin=self._stdin(),
                    stdout=_STDERR if is_shown else subprocess.DEVNULL,
                    stderr=None if is_shown else errors.fileno(),
                    variables=self._variables(job.is_golden),
                )
                seconds = perf_counter() - start
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - _TAIL_BYTES))
                tail = errors.read().decode(errors="replace").splitlines()[-_TAIL_LINES:]
        except OSError as error:
            raise disk_error(error.errno, self.folder.parent) from None
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise VerifyError(f"The plan cannot be sent to a new process: {error}.") from None
        if code in _STOPPED:
            raise KeyboardInterrupt
        if failure := (folder / FAILURE).read_bytes().strip():
            raise disk_error(int(failure), self.folder.parent)
        return Run(job, code, seconds, read_events(folder), tail)

    def run_unrecorded(self, job: Job) -> None:
        """A golden run that is only for its files, and needs no room on the disk."""
        self.count += 1
        quiet = subprocess.DEVNULL
        program, variables = self.program(job._replace(folder="")), self._variables(True)
        scripts.launch(
            program, stdin=self._stdin(), stdout=quiet, stderr=quiet, variables=variables
        )

    def _variables(self, is_golden: bool) -> dict[str, str]:
        seed = os.environ.get("PYTHONHASHSEED", "")
        common = {"PYTHONHASHSEED": seed if seed.isdecimal() else "0", "CODEDAG_CHECKPOINTS": ""}
        return {**common, **({"CODEDAG_DEVICE": "off"} if is_golden else self.variables)}

    def mismatch(self, golden: Run, actual: Run) -> Mismatch | None:
        """The earliest among the values at hand. Raises VerifyError."""
        store, postponed = actual.job.store, []
        for found in self._unequal(golden, actual):
            if isinstance(found, Mismatch):
                return found
            if not (store.has(found.golden) and store.has(found.actual)):
                postponed.append(found)
            elif mismatch := _measured(found, store, actual.job):
                return mismatch
        shares = list(_shares(postponed, store))
        for number, share in enumerate(shares, 1):
            self.log(
                f"The arrays that differ do not fit in --max-disk. Running both again for part "
                f"{number} of {len(shares)}."
            )
            wanted = frozenset(each.digest for item in share for each in (item.golden, item.actual))
            store.clear()
            self.run(actual.job._replace(store=store._replace(wanted=wanted)))
            if not all(store.has(item.golden) for item in share):
                self.run(golden.job._replace(store=store._replace(wanted=wanted)))
            for item in share:
                if mismatch := _measured(item, store, actual.job):
                    return mismatch
        return None

    def _unequal(self, golden: Run, actual: Run) -> Iterator[Mismatch | _Unequal]:
        for pair in align(golden.events, actual.events):
            if not (pair.golden and pair.actual and pair.is_aligned):
                yield Mismatch(pair)
                continue
            theirs, ours = pair.golden.values, pair.actual.values
            # An argument that is a handle on one side has not been read.
            left_out = {key for key in theirs.keys() ^ ours.keys() if key.startswith(ARGUMENT)}
            left_out |= {label for site, label in self.ignored if site == pair.golden.site}
            theirs, ours = (
                {k: side[k] for k in side if k not in left_out} for side in (theirs, ours)
            )
            if found := difference.of_labels(theirs, ours):
                yield Mismatch(pair, found)
                continue
            for label, stored in _inputs_first(theirs):
                first, second = (Described(s.shape, s.dtype) for s in (stored, ours[label]))
                if found := difference.of_form(first, second, label):
                    yield Mismatch(pair, found)
                elif stored != ours[label]:
                    yield _Unequal(pair, label, stored, ours[label])


def _inputs_first(values: dict[str, Stored]) -> list[tuple[str, Stored]]:
    """If an input differs, that is the earlier difference. A destination is not an input."""
    results = {stored for label, stored in values.items() if not label.startswith(ARGUMENT)}
    return sorted(values.items(), key=lambda item: item[1] in results)


def _measured(item: _Unequal, store: Store, job: Job) -> Mismatch | None:
    golden, actual = store.get(item.golden), store.get(item.actual)
    if golden is None or actual is None:
        raise VerifyError(
            "The arrays that differ do not fit in --max-disk, and the script does not give the "
            "same bits when it runs again, so they cannot be compared. Raise --max-disk."
        )
    found = difference.of_parts(golden, actual, job.tolerance, item.label)
    return Mismatch(item.pair, found, (golden, actual)) if found and found.is_mismatch else None


def _shares(items: list[_Unequal], store: Store) -> Iterator[list[_Unequal]]:
    """As many as fit in the store at once, and at least one."""
    share: list[_Unequal] = []
    sizes: dict[str, int] = {}
    total = 0
    for item in items:
        needed = {
            each.digest: blocks(each.size)
            for each in (item.golden, item.actual)
            if not (store.shared and store.shared.has(each))
        }
        if share and total + sum(needed[key] for key in needed.keys() - sizes.keys()) > store.limit:
            yield share
            share, sizes, total = [], {}, 0
        total += sum(needed[key] for key in needed.keys() - sizes.keys())
        sizes |= needed
        share.append(item)
    if share:
        yield share
