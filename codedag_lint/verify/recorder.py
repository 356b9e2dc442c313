"""Inside the user's program: decides how each migrated call runs, and logs what it gives."""

import multiprocessing
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from time import monotonic_ns
from types import FrameType
from typing import Any, NamedTuple

from codedag_lint.migration.redirect import Runner
from codedag_lint.tracing.user_code import is_user_file
from codedag_lint.verify import difference, trial
from codedag_lint.verify.difference import Difference, Tolerance
from codedag_lint.verify.events import ARGUMENT, LOG_SUFFIX, Event, Kind, Lane, Site
from codedag_lint.verify.store import Store
from codedag_lint.verify.values import TEXT, Part, is_bulk, is_kept, parts

#: A file that exists before the run, so that even a full disk can be reported in it.
FAILURE = "failure"
#: The exit code of a run that has made far more calls than the golden one.
RUNAWAY = 97
EQUAL = "equal"
PINNED = "pinned"

#: A larger argument is more likely a whole data set than the call's own input.
_MAX_ARGUMENT_BYTES = 32 << 20
_SKETCHED = 1 << 14
_real_path = cache(os.path.realpath)


class Job(NamedTuple):
    """What one run does."""

    #: For its logs. Without one, nothing is recorded.
    folder: str
    store: Store
    tolerance: Tolerance
    #: What stands in for a device that this machine lacks, by that device's name.
    devices: Mapping[str, str]
    is_golden: bool = False
    #: Every call is tried alone, and the program goes on with the original's result.
    is_trial: bool = False
    #: These run the original.
    pinned: frozenset[Site] = frozenset()
    #: The main thread is stopped after so many events.
    most_events: float = float("inf")
    #: `device="off"` in the source holds against `CODEDAG_DEVICE`.
    keeps_off: bool = False


class Call(NamedTuple):
    site: Site
    original: Runner
    moved: Runner
    approximate: bool = False
    #: The result may stay on the device, so it does not leave the migrated work.
    kept: bool = False


class _Thread(threading.local):
    #: Within a migrated call. Within the replacement of one, or the trial of that.
    nested = moving = trying = False
    #: `ops` is to run the original.
    off = False
    #: A DataLoader is making a batch.
    loading = False
    #: What `ops` last counted: None for the device.
    reason: str | None = None


def user_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if is_user_file(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def site_here(kind: Kind, name: str) -> Site:
    for frame in user_frames():
        return Site(kind, name, _real_path(frame.f_code.co_filename), frame.f_lineno)
    return Site(kind, name, "", 0)


def _sample() -> int | None:
    """The index that the innermost Dataset on the stack was asked for."""
    for frame in user_frames():
        code = frame.f_code
        if code.co_name == "__getitem__" and code.co_argcount == 2:
            index = frame.f_locals.get(code.co_varnames[1])
            return index if type(index) is int else None
    return None


@cache
def _weights() -> Any:
    import numpy as np

    return np.random.default_rng(0).standard_normal((4, _SKETCHED))


def _sketch(found: Mapping[str, Part]) -> list[float]:
    import numpy as np

    total = np.zeros(4)
    with np.errstate(all="ignore"):
        for array, _ in found.values():
            if array.dtype.kind in "biufc":
                few = array.flat[:: array.size // _SKETCHED + 1].real.astype(np.float64)
                total += (_weights()[:, : few.size] * np.nan_to_num(few, posinf=0, neginf=0)).sum(1)
    return list(map(float, np.nan_to_num(total)))


def _outcome(name: str, result: Any, args: Any, kwargs: Any) -> dict[str, Part]:
    """What a call has left in its arguments, which it may have written to, and its result."""
    function = name.rpartition(".")[2]
    found: dict[str, Part] = {}
    given = [] if function.endswith("_like") else [*enumerate(args, 1), *kwargs.items()]
    for key, value in given:
        if not is_kept(value) and is_bulk(value):
            with suppress(Exception):  # An image that is closed, say.
                found |= parts(value, f"{ARGUMENT}{key}")
    found = {key: part for key, part in found.items() if part.array.nbytes <= _MAX_ARGUMENT_BYTES}
    # The values of `empty` are whatever the memory held.
    return found if "empty" in function else parts(result) | found


def _scalars(result: Any) -> dict[str, Part]:
    """What leaves the device even with `keep=True`, such as a mean or a threshold's level."""
    items = result if type(result) in (list, tuple) else [result]
    return parts([None if is_kept(item) or is_bulk(item) else item for item in items])


class Recorder:
    def __init__(self, job: Job, process: str) -> None:
        self.job = job
        self.thread = _Thread()
        self.begin(process)

    def begin(self, process: str) -> None:
        """Also for a process that has just been forked."""
        self.process = process
        self._lock = threading.RLock()
        self._calls: Counter[Site] = Counter()
        self._events = 0
        self._log: int | None = None
        self._has_failed = False
        #: The sites that have had a mismatch in a trial. Only the first one's arrays are saved.
        self._wrong: set[Site] = set()

    @contextmanager
    def state(self, **changes: bool) -> Iterator[None]:
        before = {name: getattr(self.thread, name) for name in changes}
        vars(self.thread).update(changes)
        try:
            yield
        finally:
            vars(self.thread).update(before)

    def call(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        job, thread = self.job, self.thread
        stays = job.is_golden or call.site in job.pinned
        if thread.moving:
            return (call.original if stays else call.moved)(args, kwargs)
        event = self._event(call.site)
        event.approximate, thread.reason = call.approximate, PINNED
        is_tried = job.is_trial and not stays
        tried = self._try(call, args, kwargs) if is_tried else None
        moves, reason = not (stays or is_tried), thread.reason
        with self.state(nested=True, moving=moves):
            result = (call.moved if moves else call.original)(args, kwargs)
        event.reason = (thread.reason if moves else reason) or ""
        name, is_judged = call.site.name, tried is not None and not event.reason
        is_hidden = call.kept or event.lane == Lane.NESTED
        found = {} if is_hidden and not is_judged else _outcome(name, result, args, kwargs)
        with self._guarded():
            if tried is not None and is_judged:
                event.trial = self._judge(call.site, found, tried)
            self._write(event, _scalars(result) if is_hidden else found)
        return result

    def _try(self, call: Call, args: Any, kwargs: Any) -> dict[str, Part] | Difference | None:
        try:
            args, kwargs = trial.duplicate((args, kwargs), {})
        except Exception:
            self.thread.reason = None
            return None
        with self.state(nested=True, moving=True, trying=True), trial.same_random_numbers_after():
            try:
                found = _outcome(call.site.name, call.moved(args, kwargs), args, kwargs)
            except Exception as error:
                self.thread.reason = None
                message = f"it raises {type(error).__name__} ({error}), and the original does not"
                return Difference("exception", message=message)
        return {label: Part(array.copy(), dtype) for label, (array, dtype) in found.items()}

    def _judge(
        self, site: Site, golden: dict[str, Part], tried: dict[str, Part] | Difference
    ) -> Any:
        if isinstance(tried, Difference):
            return {"difference": asdict(tried)}
        if wrong_length := difference.of_labels(golden, tried):
            return {"difference": asdict(wrong_length)}
        tolerance = self.job.tolerance
        each = (difference.of_parts(golden[key], tried[key], tolerance, key) for key in golden)
        differences = sorted(filter(None, each), key=lambda found: not found.is_mismatch)
        if not differences:
            return EQUAL
        found = differences[0]
        is_first = found.is_mismatch and site not in self._wrong
        if is_first:
            self._wrong.add(site)
        pair = [self.job.store.put(side[found.part]) for side in (golden, tried) if is_first]
        return {"difference": asdict(found), "arrays": pair}

    def note(self, kind: Kind, name: str, value: Any) -> None:
        """Logs a batch, a checkpoint or what the program saves."""
        if self.thread.trying:
            return
        event, found = self._event(site_here(kind, name)), parts(value, objects=True)
        if kind is not Kind.CHECKPOINT:  # Text there is often a temporary path.
            found = {label: part for label, part in found.items() if part.dtype != TEXT}
        with self._guarded():
            self._write(event, found)

    def _event(self, site: Site) -> Event:
        ask = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
        worker = ask().id if ask and ask() else None
        with self._lock:
            self._calls[site] += 1
            event = Event(site, self._lane(worker), self.process, self._calls[site], monotonic_ns())
        event.worker, event.sample = worker, _sample()
        self._events += event.lane == Lane.MAIN
        if self._events > self.job.most_events:
            for child in multiprocessing.active_children():
                child.terminate()
            os._exit(RUNAWAY)
        return event

    def _lane(self, worker: int | None) -> Lane:
        thread = threading.current_thread()
        is_first = thread is threading.main_thread()
        if self.thread.nested:
            return Lane.NESTED
        if is_first and (worker is not None or self.thread.loading):
            return Lane.LOADER
        if is_first and not self.process:
            return Lane.MAIN
        is_daemon = thread.daemon or multiprocessing.current_process().daemon
        return Lane.DAEMON if is_daemon or self.thread.loading else Lane.SHARED

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """The program must not see, and perhaps handle, an error that is the recorder's."""
        try:
            yield
        except OSError as error:
            self._has_failed = True
            with suppress(OSError), open(os.path.join(self.job.folder, FAILURE), "r+b") as file:
                file.write(str(error.errno or 0).encode().ljust(8))

    def _write(self, event: Event, found: dict[str, Part]) -> None:
        if self._has_failed or not self.job.folder:
            return
        if event.lane in (Lane.SHARED, Lane.DAEMON):
            # Two calls with the same result are interchangeable there, whatever they were given.
            found = {key: part for key, part in found.items() if not key.startswith(ARGUMENT)}
            event.sketch = _sketch(found)
        store = self.job.store
        event.values = {label: store.put(part) for label, part in found.items()}
        line = event.line()
        with self._lock:
            if self._log is None:
                name = f"{os.getpid()}-{os.urandom(4).hex()}{LOG_SUFFIX}"
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
                self._log = os.open(os.path.join(self.job.folder, name), flags, 0o600)
            while line:  # A worker can be terminated, so nothing waits in a buffer.
                line = line[os.write(self._log, line) :]
