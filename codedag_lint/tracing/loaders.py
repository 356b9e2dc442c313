"""Times the wait for each batch of a DataLoader, and links the batch to its samples."""

import _thread
import atexit
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from numbers import Integral
from time import perf_counter
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from codedag_lint.tracing import guards
from codedag_lint.tracing import recorder as recording
from codedag_lint.tracing.arrays import KINDS, find_arrays
from codedag_lint.tracing.events import MAX_VALUES, Event, Span, Spot, Version
from codedag_lint.tracing.hooks import Function, Hook
from codedag_lint.tracing.places import Activation, span_at
from codedag_lint.tracing.recorder import Recorder, get_frame
from codedag_lint.tracing.trace import Loader
from codedag_lint.tracing.user_code import is_user_file

NAME = "torch.utils.data.DataLoader"
#: A worker's own share of a batch: collating, and the work of a library's dataset.
FETCH = f"{NAME}.fetch"

_MODULE = "torch.utils.data.dataloader"
_FETCHERS = "torch.utils.data._utils.fetch"
_DATASETS = "torch.utils.data.dataset"
_MAX_DATASETS = 1000
_FIRST_BATCHES = 8
#: A script that has caught `Stopped` this often will go on catching it.
_MAX_STOPS = 8


class Stopped(SystemExit):
    """Ends the script after `max_batches`. Its `finally` blocks run, and nothing is printed."""


@dataclass
class _Epoch:
    spot: Spot
    loader: Loader
    #: When the last wait ended.
    clock: float
    has_begun: bool = False
    #: The indices of the batches that have been asked for, and have not arrived.
    ahead: deque[tuple[int, ...] | None] = field(default_factory=deque)


class Loaders:
    def __init__(self, max_batches: int | None, save: Callable[[], None]) -> None:
        self.max_batches, self._save = max_batches, save
        self.stopped = False
        self._stops = 0
        #: In a worker, where its tasks come from.
        self._tasks: Any = None
        self.seen: dict[Spot, Loader] = {}
        #: Those that may run on one rank only, as for validation.
        self._unsharded: set[Spot] = set()
        #: In a worker, the loader that started it.
        self.served: Spot | None = None
        self._epochs: WeakKeyDictionary[Any, _Epoch] = WeakKeyDictionary()

    def hooks(self) -> list[Hook]:
        return [
            Hook(_MODULE, "DataLoader", "__iter__", self._iter),
            Hook(_MODULE, "_BaseDataLoaderIter", "__next__", self._next),
            Hook(_MODULE, "_BaseDataLoaderIter", "_next_index", self._next_index),
            Hook(_FETCHERS, "_MapDatasetFetcher", "fetch", self._fetch),
            Hook(_FETCHERS, "_IterableDatasetFetcher", "fetch", self._fetch),
        ]

    def _new_epoch(self, recorder: Recorder, frame: FrameType | None, loader: Loader) -> _Epoch:
        place = recorder.locate(frame).place
        while frame and not is_user_file(frame.f_code.co_filename):
            frame = frame.f_back
        span = span_at(frame) if frame else Span("", 0, 0, 0, 0)
        variant = loader.dataset, loader.workers, loader.batch_size
        if (span, variant) not in place.spots:
            spot = place.new_spot("loader", NAME, span, NAME.rpartition(".")[0])
            place.spots[span, variant] = replace(spot, variant=variant)
        spot = place.spots[span, variant]
        return _Epoch(spot, self.seen.setdefault(spot, loader), perf_counter())

    @contextmanager
    def _waiting(
        self, recorder: Recorder, frame: FrameType, spot: Spot, epoch: _Epoch | None
    ) -> Iterator[Event]:
        """Whatever runs below the frame is the loader's. The event has its times afterwards."""
        clocks, around = recorder.local.clocks, recorder.locate(frame)
        event = Event(spot, recorder.ledger.next_id(), around.id, 0.0, count=0)
        place = around.place.within(epoch.spot if epoch else self.served or spot)
        recorder.live[id(frame)] = Activation(place, around.id)
        outer, clocks.epoch = clocks.epoch, epoch
        accounted, lost, start = clocks.accounted, clocks.lost, perf_counter()
        try:
            yield event
        finally:
            event.at = perf_counter()
            recorder.live.pop(id(frame), None)
            event.own, event.total = clocks.shares(event.at - start, accounted, lost)
            event.reads = clocks.returned_since(start)
            clocks.accounted += event.own
            clocks.epoch = outer
            clocks.work += 1
            if epoch:
                epoch.loader.loop_seconds += event.at - epoch.clock
                epoch.loader.start_seconds += 0 if epoch.has_begun else event.total
                epoch.clock = event.at

    def _iter(self, original: Function, loader: Any) -> Any:
        recorder = recording.current
        if recorder is None:
            return original(loader)
        size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None)
        epoch = self._new_epoch(
            recorder, get_frame(), _record(loader.dataset, loader.num_workers, size)
        )
        with self._waiting(recorder, get_frame(), epoch.spot, epoch) as event:
            iterator = original(loader)
        self._epochs[iterator] = epoch
        if _is_unsharded(loader):
            self._unsharded.add(epoch.spot)
        if loader.num_workers:
            context = loader.multiprocessing_context or multiprocessing
            epoch.loader.start_method = context.get_start_method()
        recorder.emit(event)
        return iterator

    def _next_index(self, original: Function, iterator: Any) -> Any:
        index = original(iterator)
        if recording.current and (epoch := recording.current.local.clocks.epoch):
            epoch.ahead.append(_indices(index))
        return index

    def _next(self, original: Function, iterator: Any) -> Any:
        recorder = recording.current
        if recorder is None:
            return original(iterator)
        epoch = self._epochs.get(iterator)
        self._stop_if_done(epoch)
        if epoch is None:
            record = _record(iterator._dataset, iterator._num_workers, None)
            epoch = self._epochs[iterator] = self._new_epoch(recorder, get_frame(), record)
            epoch.ahead += [None] * getattr(iterator, "_tasks_outstanding", 0)
        if epoch.loader.workers and not self._are_traced(iterator):
            recorder.note("The workers of a DataLoader were started earlier, and were not traced.")
        try:
            with self._waiting(recorder, get_frame(), epoch.spot, epoch) as event:
                batch = original(iterator)
        except StopIteration:
            recorder.emit(event)
            raise
        try:
            self._deliver(recorder, epoch, event, batch)
        except Exception as error:
            recorder.failed(error, epoch.spot.span)
        return batch

    def _are_traced(self, iterator: Any) -> bool:
        processes = (multiprocessing.current_process(), *getattr(iterator, "_workers", ()))
        marks = (each._config.get(INHERITANCE) for each in processes if hasattr(each, "_config"))
        return len(set(marks)) == 1

    def _deliver(self, recorder: Recorder, epoch: _Epoch, event: Event, batch: Any) -> None:
        ledger, record = recorder.ledger, epoch.loader
        entries = [ledger.add(array, KINDS[type(array)]) for array in find_arrays(batch)]
        for index, entry in enumerate(entries):
            output = min(index, MAX_VALUES - 1)
            entry.versions = (Version(ledger.next_id(), epoch.spot, output, entry.value, "batch"),)
        event.outputs = [entry.versions[0] for entry in entries]
        event.inputs = [each.value for each in event.reads]
        event.count, event.indices = 1, epoch.ahead.popleft() if epoch.ahead else None
        values = [entry.value for entry in entries]
        if recorder.track_memory:
            event.memory = sum(value.bytes for value in values)
        record.batches += 1
        epoch.has_begun = True
        rows = next((value.shape[0] for value in values if value.shape), record.batch_size)
        record.samples += len(event.indices or ()) or (record.batch_size and rows) or 1
        if event.indices and len(record.first_batches) < _FIRST_BATCHES:
            record.first_batches.append(list(event.indices))
        guards.wake()
        recorder.emit(event)
        recorder.local.clocks.lose(event.at)

    def _stop_if_done(self, epoch: _Epoch | None) -> None:
        """Ranks must stop at the same step, so they count the loaders that they all read."""
        if self.max_batches is None or self.served:
            return
        seen = dict(self.seen)
        counted = {spot: each for spot, each in seen.items() if spot not in self._unsharded} or seen
        if epoch and epoch.spot not in counted:
            return
        if sum(each.batches for each in counted.values()) >= self.max_batches:
            self.stopped, self._stops = True, self._stops + 1
            if self._stops == 1 and threading.current_thread() is not threading.main_thread():
                _interrupt_main()
            elif self._stops > _MAX_STOPS:
                self._save()
                _exit_at_once()
            raise Stopped(0)

    def _fetch(self, original: Function, fetcher: Any, index: Any) -> Any:
        recorder, served = recording.current, self.served
        if recorder is None or served is None or recorder.local.clocks.epoch:
            return original(fetcher, index)
        place = recorder.locate(get_frame()).place.within(served)
        if FETCH not in place.spots:
            place.spots[FETCH] = place.new_spot("call", FETCH, served.span, served.module)
        with self._waiting(recorder, get_frame(), place.spots[FETCH], None) as event:
            batch = original(fetcher, index)
        event.count, event.indices, event.feeds = 1, _indices(index), served
        recorder.emit(event)
        # A worker may be ended as soon as its last batch has arrived. Until then it is busy.
        if self._tasks is None:
            self._tasks = _task_queue(get_frame())
        if self._tasks is None or self._tasks.empty():
            self._save()
        return batch


#: The key under which a process that multiprocessing starts is told that it is traced.
INHERITANCE = "codedag tracing"


def _record(dataset: object, workers: int, size: object) -> Loader:
    """A sampler of the user's may have anything under the name `batch_size`."""
    batch_size = int(size) if isinstance(size, Integral) else None
    return Loader(0, int(workers), batch_size=batch_size, dataset=" + ".join(_names(dataset)))


def _names(dataset: object) -> list[str]:
    """Of its class, or of those that torch's `Subset`, `ConcatDataset` and the like hold."""
    names, pending = [], [dataset]
    for each in islice(pending, _MAX_DATASETS):
        held = vars(each) if type(each).__module__ == _DATASETS else {}
        if "dataset" in held:
            pending.append(held["dataset"])
        elif type(held.get("datasets")) in (list, tuple):
            pending += held["datasets"]
        else:
            names.append(type(each).__name__)
    return list(dict.fromkeys(names)) or [type(dataset).__name__]


def _is_unsharded(loader: Any) -> bool:
    """Whether this is one rank of several, and the loader reads all of its dataset."""
    sampler = getattr(loader.batch_sampler, "sampler", None)
    is_plain = type(sampler).__name__ in ("SequentialSampler", "RandomSampler")
    return is_plain and os.environ.get("WORLD_SIZE", "1") != "1"


def _interrupt_main() -> None:
    """A thread that prefetches cannot end the script by itself."""
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()


def _exit_at_once() -> None:
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    os._exit(0)


def _task_queue(frame: FrameType | None) -> Any:
    while frame and frame.f_code.co_name != "_worker_loop":
        frame = frame.f_back
    return frame and frame.f_locals.get("index_queue")


def _indices(index: Any) -> tuple[int, ...] | None:
    items = index if type(index) in (list, tuple) else [index]
    if all(type(each).__name__.startswith(("int", "uint")) for each in items):
        return tuple(map(int, items))
    return None
