"""Tracing in force in this process, and in the processes that it starts."""

import multiprocessing
import multiprocessing.util
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter, thread_time, time
from typing import Any, NamedTuple

from codedag_lint.tracing import guards, swapping, user_code
from codedag_lint.tracing import recorder as recording
from codedag_lint.tracing.events import Sink, Spot
from codedag_lint.tracing.filtering import is_in_module
from codedag_lint.tracing.hooks import COMPILERS, Hooks
from codedag_lint.tracing.loaders import INHERITANCE, Loaders
from codedag_lint.tracing.monitors import resident_bytes
from codedag_lint.tracing.recorder import Recorder
from codedag_lint.tracing.samples import Sampler
from codedag_lint.tracing.shipping import SHIPPERS
from codedag_lint.tracing.trace import Loader, Process

_PACKAGE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_PERIOD_SECONDS = 0.25
#: Saving may take this much processor time, and this share of the run besides.
_ALLOWANCE_SECONDS = 0.05
_ALLOWANCE_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Subscription:
    """One trace that is being made."""

    sink: Sink
    #: Where each process keeps a `Part`.
    folder: str
    track_memory: bool = True
    #: The libraries to probe as if they were the user's.
    modules: tuple[str, ...] = ()
    sampler: Sampler | None = None
    max_batches: int | None = None
    #: Whether the first process saves too, because it may be killed.
    saves_main: bool = False


class Part(NamedTuple):
    """What one process has recorded so far."""

    pid: int
    started: float
    sink: Any
    loaders: dict[Spot, Loader]
    notes: list[str]
    stopped: bool


def read_parts(folder: str) -> Iterator[Part]:
    """In the order in which their processes began."""
    for path in sorted(Path(folder).glob("*.part")):
        with suppress(OSError):
            yield pickle.loads(path.read_bytes())


class Session:
    def __init__(self, first: Subscription, process: Process) -> None:
        # Its first call imports a module, which must not happen inside the hook on imports.
        if first.track_memory:
            resident_bytes()
        self.subscriptions: list[Subscription] = []
        self.recorder = recording.current = Recorder(process)
        self.recorder.sampler = first.sampler
        self.loaders = Loaders(first.max_batches, self.save)
        self._pid = os.getpid()
        self._begin_saving()
        guards.switch_all(True)
        self._hooks = Hooks([*self.loaders.hooks(), *COMPILERS, *SHIPPERS], self._wants)
        _inherited_config()[INHERITANCE] = _Inheritance()
        multiprocessing.util.register_after_fork(self, Session._save_at_exit)

    def _begin_saving(self) -> None:
        self._started, self._clock = time(), perf_counter()
        self._spent = self.recorder.due = 0.0
        self._saving = threading.Lock()

    def _wants(self, filename: str, module: str) -> bool:
        if user_code.is_user_file(filename):
            return True
        names = (name for each in self.subscriptions for name in each.modules)
        return any(is_in_module(module, name) for name in names) and not filename.startswith(
            _PACKAGE
        )

    def _subscribe(self, subscriptions: list[Subscription]) -> None:
        self.subscriptions, recorder = subscriptions, self.recorder
        recorder.sinks = [each.sink for each in subscriptions]
        recorder.track_memory = any(each.track_memory for each in subscriptions)
        recorder.checkpoint = self._checkpoint if self._saved() else None

    def _saved(self) -> list[Subscription]:
        is_worker = self.recorder.process != "main"
        return [each for each in self.subscriptions if each.saves_main or is_worker]

    def probe_loaded(self) -> None:
        frame, running = sys._getframe(), set()
        while frame.f_back:
            frame = frame.f_back
            running.add(frame.f_code.co_filename)

        def wanted(filename: str, namespace: dict[str, Any]) -> bool:
            if not self._wants(filename, str(namespace.get("__name__"))):
                return False
            # Libraries generate code under such names too.
            is_cell = "__name__" in namespace and user_code.is_user_namespace(namespace)
            if filename.startswith("<") and filename != user_code.GENERATED and not is_cell:
                return False
            # pytest has loaded every test module, and the others will not run now.
            is_test = swapping.PYTEST_MARK in namespace and not filename.endswith("conftest.py")
            return not is_test or filename in running or self.recorder.process != "main"

        swapping.swap_in(wanted)

    def _checkpoint(self) -> None:
        if self._spent < _ALLOWANCE_SECONDS + _ALLOWANCE_SHARE * (perf_counter() - self._clock):
            self.save(wait=False)
        else:
            self.recorder.due = 0.0

    def save(self, wait: bool = True) -> None:
        """Replaces this process's parts. A worker that is killed runs no exit handler."""
        if not self._saving.acquire(blocking=wait):
            return
        start = thread_time()
        try:
            guards.report_skipped(self.recorder)
            for each in self._saved():
                self._write(each)
        finally:
            self._spent += thread_time() - start
            self.recorder.due = perf_counter() + _PERIOD_SECONDS
            self._saving.release()

    def _write(self, subscription: Subscription) -> None:
        loaders, path = (
            self.loaders,
            os.path.join(subscription.folder, f"{self._started:.6f}-{self._pid}"),
        )
        state = dict(loaders.seen), list(self.recorder.notes), loaders.stopped
        try:
            data = pickle.dumps(Part(self._pid, self._started, subscription.sink, *state))
            with _open(path, "wb") as file:
                file.write(data)
            _replace(path, f"{path}.part")
        except FileNotFoundError:  # The trace is finished, and this worker has outlived it.
            leave(subscription)
        except OSError as error:
            self.recorder.note(f"A part of the trace could not be saved ({error.strerror}).")

    def _save_at_exit(self) -> None:
        if self is active:
            multiprocessing.util.Finalize(None, self.save, exitpriority=0)

    def after_fork(self) -> None:
        recorder, self._pid = self.recorder, os.getpid()
        epoch = recorder.local.clocks.epoch
        recorder.local.clocks.epoch = None
        self.loaders.served = epoch.spot if epoch else None
        self.loaders.seen = {}
        recorder.after_fork()
        guards.report_skipped(recorder)  # Those are the parent's, and this drops them.
        if block := recorder.local.clocks.block:
            block.stop()
        self._begin_saving()
        self._subscribe([replace(each, sink=each.sink.fresh()) for each in self.subscriptions])

    def stop(self) -> None:
        recording.current = None
        guards.switch_all(False)
        self._hooks.remove()
        _inherited_config().pop(INHERITANCE, None)
        swapping.swap_out()
        self.recorder.ledger.clear()


# The program's mocks of these must not reach the tracer.
_open, _replace = open, os.replace

active: Session | None = None
_lock = threading.RLock()


def join(subscription: Subscription, process: Process = "main") -> Session:
    global active
    with _lock:
        active = active or Session(subscription, process)
        active._subscribe([*active.subscriptions, subscription])
        return active


def leave(subscription: Subscription) -> None:
    global active
    with _lock:
        if active is None:
            return
        guards.report_skipped(active.recorder)
        active._subscribe(
            [each for each in active.subscriptions if each.folder != subscription.folder]
        )
        if not active.subscriptions:
            session, active = active, None
            session.stop()


def _inherited_config() -> dict[str, Any]:
    """multiprocessing copies this into each new process, and pickles it for one that it spawns."""
    return multiprocessing.current_process()._config  # type: ignore[attr-defined,no-any-return]


class _Inheritance:
    """Unpickling it, which a spawned process does before its work, starts the tracing there."""

    def __reduce__(self) -> tuple[Any, ...]:
        if active is None:
            return tuple, ()
        recorder = active.recorder
        place, epoch = recorder.locate(sys._getframe()).place, recorder.local.clocks.epoch
        fresh = [replace(each, sink=each.sink.fresh()) for each in active.subscriptions]
        return _resume, (fresh, place.path, place.depth, place.spot, epoch and epoch.spot)


def _resume(
    subscriptions: list[Subscription],
    path: tuple[str, ...],
    depth: int,
    around: Spot | None,
    served: Spot | None,
) -> _Inheritance:
    for subscription in subscriptions:
        session = join(subscription, "spawned")
    session.recorder.inherit(path, depth, around)
    session.loaders.served = served
    session.probe_loaded()
    session._save_at_exit()
    return _Inheritance()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    if active:
        active.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
