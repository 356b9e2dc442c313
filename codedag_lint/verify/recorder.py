"""Inside the user's program: decides how each migrated call runs, and logs what it gives."""

import multiprocessing
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from time import monotonic_ns
from typing import Any, NamedTuple

from codedag_lint.migration.redirect import Runner
from codedag_lint.verify import difference, places, trial
from codedag_lint.verify.difference import Difference, Tolerance
from codedag_lint.verify.events import ARGUMENT, EQUAL, Event, Kind, Lane, Log, Site
from codedag_lint.verify.job import FAILURE, FAILURE_BYTES, LONG_LOG, RUNAWAY, Job
from codedag_lint.verify.ordering import Ordering
from codedag_lint.verify.outcomes import outcome, packed, scalars, sketch
from codedag_lint.verify.values import TEXT, Part, parts

#: Stands for the reason of a call that counted none.
_IDLE = "nothing to move"


class Call(NamedTuple):
    site: Site
    original: Runner
    moved: Runner
    approximate: bool = False
    #: The result may stay on the device, so it does not leave the migrated work.
    kept: bool = False


class _Thread(threading.local):
    #: The names of the migrated calls that it is in, and whether the innermost is on its device.
    inside: tuple[str, ...] = ()
    moving = False
    #: A call is being tried alone.
    trying = False
    #: `ops` is to run the original.
    off = False
    #: It is in a function whose argument has been logged as saved.
    saving = False
    #: A DataLoader is making a batch.
    loading = False
    #: If that loader may leave its dataset's tail to the batch: the line of its loop, and the one
    #: that made the `Compose` that it is going through.
    deferring: places.Line | None = None
    pipeline: places.Line | None = None
    #: What `ops` last counted: None for the device.
    reason: str | None = None


class Recorder:
    def __init__(self, job: Job, process: str) -> None:
        self.job = job
        self.thread = _Thread()
        self.ordering = Ordering()
        self.begin(process)

    def begin(self, process: str) -> None:
        """Also for a process that has just been forked."""
        self.process = process
        self._lock = threading.RLock()
        self._calls: Counter[Site] = Counter()
        self._events = 0
        self._log = Log(self.job.folder, self.job.log_limit) if self.job.folder else None
        #: The sites that have had a mismatch in a trial. Only the first one's arrays are saved.
        self._wrong: set[Site] = set()

    @contextmanager
    def state(self, **changes: Any) -> Iterator[None]:
        before = {name: getattr(self.thread, name) for name in changes}
        vars(self.thread).update(changes)
        try:
            yield
        finally:
            vars(self.thread).update(before)

    def stays(self, site: Site) -> bool:
        return self.job.is_golden or site in self.job.pinned

    def make(self, call: Call, moves: bool, args: Any, kwargs: Any) -> tuple[Any, str]:
        """The result, and why the original ran if it did."""
        inside = (*self.thread.inside, call.site.name)
        with self.state(inside=inside, moving=moves, off=False, reason=_IDLE):
            result = (call.moved if moves else call.original)(args, kwargs)
            return result, self.thread.reason or ""

    def call(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        thread, name = self.thread, call.site.name
        if name in thread.inside:  # A replacement may call the very function that it replaces.
            return self.make(call, thread.moving, args, kwargs)[0]
        if thread.trying:  # Or the call that is being tried would be blamed for this one.
            return self.make(call, False, args, kwargs)[0]
        event, stays = self._event(call.site), self.stays(call.site)
        is_tried = self.job.is_trial and not stays
        tried, excuse = self._try(call, args, kwargs) if is_tried else (None, "")
        result, reason = self.make(call, not (stays or is_tried), args, kwargs)
        event.approximate, event.reason = call.approximate, excuse if is_tried else reason
        if tried is not None and not excuse:
            event.trial = self._judge(call.site, outcome(name, result, args, kwargs), tried)
        if event.lane == Lane.UNPAIRED:
            self._write(event)
        elif call.kept and not self.job.reads_kept:
            self._write(event, partial(scalars, result))
        else:
            self._write(event, partial(outcome, name, result, args, kwargs))
        return result

    def _try(
        self, call: Call, args: Any, kwargs: Any
    ) -> tuple[dict[str, Part] | Difference | None, str]:
        """What the call gives on its device, and why the original ran if it did."""
        try:
            args, kwargs = trial.duplicate((args, kwargs), {})
        except Exception:
            return None, ""
        with self.state(trying=True), trial.same_random_numbers_after():
            try:
                result, reason = self.make(call, True, args, kwargs)
            except Exception as error:
                message = f"it raises {type(error).__name__} ({error}), and the original does not"
                return Difference("exception", message=message), ""
        found = outcome(call.site.name, result, args, kwargs)
        return {label: Part(array.copy(), dtype) for label, (array, dtype) in found.items()}, reason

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
        found, pair = differences[0], []
        if found.is_mismatch and site not in self._wrong:
            self._wrong.add(site)
            store = self.job.store._replace(known=frozenset())
            with self._guarded():
                pair = [store.put(side[found.part]) for side in (golden, tried)]
        is_faithful = difference.is_rounding(golden[found.part], found)
        # A tolerance that the user has given says what counts as rounding.
        rounds = is_faithful or tolerance != Tolerance()
        verdicts = {"is_faithful": is_faithful, "is_rounding": rounds}
        return {"difference": asdict(found), "arrays": pair, **verdicts}

    def note(self, kind: Kind, name: str, value: Any) -> None:
        """Logs a batch, a checkpoint or what the program saves."""
        if self.thread.trying:
            return
        event = self._event(Site(kind, name, *places.user_line()))

        def read() -> dict[str, Part]:
            found = {} if event.lane == Lane.UNPAIRED else parts(value, objects=True)
            if kind is Kind.BATCH:  # Its text is often a temporary path.
                return {key: part for key, part in found.items() if part.dtype != TEXT}
            return packed(found) if kind is Kind.SAVED else found

        self._write(event, read)

    def mark(self, site: Site, reason: str = "") -> None:
        """Logs what has no counterpart in another run."""
        self._write(Event(site, Lane.UNPAIRED, self.process, time=monotonic_ns(), reason=reason))

    def fail(self, cause: str) -> None:
        """Ends the recording, and not the program."""
        if self._log:
            self._log = None
            with suppress(OSError), open(os.path.join(self.job.folder, FAILURE), "r+b") as file:
                file.write(cause.encode().ljust(FAILURE_BYTES))

    def _event(self, site: Site) -> Event:
        worker = places.loader_worker()
        lane = self._lane(site, worker)
        with self._lock:
            self._calls[site] += 1
            event = Event(site, lane, self.process, self._calls[site], monotonic_ns())
        event.worker, event.sample = worker, places.dataset_index()
        self._events += lane == Lane.MAIN
        if self._events > self.job.most_events:
            for child in multiprocessing.active_children():
                child.terminate()
            os._exit(RUNAWAY)
        event.cost = monotonic_ns() - event.time
        return event

    def _lane(self, site: Site, worker: int | None) -> Lane:
        state, thread = self.thread, threading.current_thread()
        is_loading = worker is not None or state.loading
        is_main = not self.process and self.ordering.is_fixed
        is_ordered = thread is threading.main_thread() and (is_loading or is_main)
        if state.inside:
            return Lane.NESTED if is_ordered and not site.is_operation else Lane.UNPAIRED
        if state.deferring and site.is_operation:
            return Lane.UNPAIRED
        if is_ordered:
            return Lane.LOADER if is_loading else Lane.MAIN
        process = multiprocessing.current_process()
        # A spawned process does not know what it is until it has imported the script.
        is_daemon = thread.daemon or process.daemon or hasattr(process, "_inheriting")
        return Lane.DAEMON if is_daemon or is_loading else Lane.SHARED

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """The program must not see, and perhaps handle, an error that is the recorder's."""
        try:
            yield
        except OSError as error:
            self.fail(str(error.errno or 0))

    def _write(self, event: Event, read: Callable[[], dict[str, Part]] = dict) -> None:
        if (log := self._log) is None:
            return
        start, found = monotonic_ns(), read()
        if event.lane in (Lane.SHARED, Lane.DAEMON):
            # Two calls with the same result are interchangeable there, whatever they were given.
            # A function that returns nothing has its result in its arguments.
            results = {key: part for key, part in found.items() if not key.startswith(ARGUMENT)}
            found = results or found
            event.sketch = sketch(found)
        with self._guarded():
            event.values = {label: self.job.store.put(part) for label, part in found.items()}
            event.cost += monotonic_ns() - start
            if not log.add(event):
                self.fail(LONG_LOG)
