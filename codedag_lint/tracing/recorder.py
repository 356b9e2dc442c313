"""Knows where each frame is, keeps the clocks, and turns finished work into events."""

import os
import sys
import threading
import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from time import perf_counter
from types import FrameType
from typing import Any, Protocol

from codedag_lint.tracing.events import Event, Sink, Span, Spot, Version
from codedag_lint.tracing.ledger import Ledger
from codedag_lint.tracing.monitors import resident_bytes
from codedag_lint.tracing.places import Activation, Place
from codedag_lint.tracing.trace import Process
from codedag_lint.tracing.user_code import INLINED, is_user_file

#: Past either of these, as in a recursion, a function's call path is only its own name.
_MAX_DEPTH = 64
_MAX_PLACES = 5000
_MAX_RETURNS = 4096
_MAX_NOTES = 50
_SPAWN = "multiprocessing.spawn"


class Timed(Protocol):
    """A function whose calls are events."""

    span: Span
    #: How many of its calls are under way.
    open: int

    def begin(self, recorder: "Recorder", frame: FrameType, count: int) -> Activation: ...


#: By the id of their code.
TIMED: dict[int, Timed] = {}


class Clocks:
    """One thread's totals. The difference between two readings is what happened between them."""

    __slots__ = ("accounted", "block", "epoch", "lost", "returns", "work")

    def __init__(self) -> None:
        #: The seconds that belong to finished events or to the tracer, and the tracer's alone.
        self.accounted = self.lost = 0.0
        #: The operations on arrays.
        self.work = 0
        #: When each of the user's functions returned arrays to a library, and their versions.
        self.returns: deque[tuple[float, Sequence[Version]]] = deque(maxlen=_MAX_RETURNS)
        #: The pass over a DataLoader that the thread is waiting for.
        self.epoch: Any = None
        #: The `with` block that the thread is in, if its frame has no probes.
        self.block: Any = None

    def lose(self, since: float) -> None:
        seconds = perf_counter() - since
        self.accounted += seconds
        self.lost += seconds

    def shares(self, elapsed: float, accounted: float, lost: float) -> tuple[float, float]:
        """The own and the total time of what began at these two readings."""
        own, total = elapsed - self.accounted + accounted, elapsed - self.lost + lost
        own = own if own > 0 else 0.0
        return own, total if total > own else own

    def returned_since(self, start: float) -> list[Version]:
        taken = []
        while self.returns and self.returns[-1][0] >= start:
            taken.append(self.returns.pop()[1])
        return [version for versions in reversed(taken) for version in versions]


class _Local(threading.local):
    def __init__(self) -> None:
        self.clocks = Clocks()


class Recorder:
    def __init__(self, process: Process = "main") -> None:
        self.ledger = Ledger()
        self.local = _Local()
        self.sinks: list[Sink] = []
        self.live: dict[int, Activation] = {}
        #: By the id of a frame, the sites that keep its operands until their operation begins.
        self.holding: defaultdict[int, set[Any]] = defaultdict(set)
        self.notes: list[str] = []
        self.track_memory = False
        #: Saves a call's arguments, if it wants them.
        self.sampler: Any = None
        #: Writes what has been recorded, if it can afford to.
        self.checkpoint: Callable[[], None] | None = None
        #: When the next one is due without news.
        self.due = 0.0
        self.process = process
        self._thread_root = Activation(Place((), process), 0)
        self._process_root = Activation(Place((), process), 0)
        self._places = 0
        self._deep = Place((), process, _MAX_DEPTH)
        self._base = 0

    def inherit(self, path: tuple[str, ...], depth: int, around: Spot | None) -> None:
        """A spawned process continues the call path that started it."""
        self._process_root.place = Place(path, self.process, depth, spot=around)

    def start_at(self, frame: FrameType) -> Place:
        """Call paths begin below this frame, for as long as it is in `live`."""
        self.live[id(frame)] = Activation(place := Place((), self.process), 0)
        return place

    def after_fork(self) -> None:
        self.process = "forked"
        self.ledger.renumber(self.ledger.next_id())
        self.notes = []
        for activation in (*self.live.values(), self._thread_root, self._process_root):
            activation.place = activation.place.after_fork()
        self._deep = self._deep.after_fork()
        self._base = self.ledger.next_id()

    def locate(self, frame: FrameType | None) -> Activation:
        """The frame's place, with the id of the call that it is part of."""
        unknown, activation = [], None
        while frame is not None and (activation := self.live.get(id(frame))) is None:
            code = frame.f_code
            if id(code) in TIMED or is_user_file(code.co_filename):
                unknown.append(frame)
            elif code.co_name == "_main" and frame.f_globals.get("__name__") == _SPAWN:
                activation = self._process_root
                break
            frame = frame.f_back
        activation = activation or self._thread_root
        for each in reversed(unknown):
            if timed := TIMED.get(id(each.f_code)):
                # Its probes were resting when it was called.
                activation = timed.begin(self, each, 0)
            elif each.f_code.co_name not in INLINED:
                activation = Activation(self.child(activation.place, each, None), activation.id)
        return activation

    def child(self, place: Place, frame: FrameType, span: Span | None) -> Place:
        """The place of a frame that was called from `place`. With a span, it is a stage."""
        code = frame.f_code
        key = code.co_qualname, span
        found = place.children.get(key)
        if found is None:
            if place is not self._deep and (
                place.depth >= _MAX_DEPTH or self._places > _MAX_PLACES
            ):
                return self.child(self._deep, frame, span)
            self._places += 1
            own = (code.co_qualname,) if is_user_file(code.co_filename) else ()
            module = str(frame.f_globals.get("__name__", ""))
            spot = (
                place.new_spot("function", code.co_qualname, span, module) if span else place.spot
            )
            depth = place.depth + (span is not None)
            found = Place(place.path + own, place.process, depth, place.in_loader, spot)
            found = place.children.setdefault(key, found)
        return found

    def resident(self) -> int:
        """The process's memory, or 0 if that is not tracked."""
        if not self.track_memory:
            return 0
        start, size = perf_counter(), resident_bytes()
        self.local.clocks.lose(start)
        return size

    def enter(self, frame: FrameType, owner: Timed, count: int, measure: bool) -> Activation:
        around = self.live.get(id(frame.f_back)) or self.locate(frame.f_back)
        place = self.child(around.place, frame, owner.span)
        activation = Activation(place, self.ledger.next_id(), owner)
        activation.parent, activation.count = around.id, count
        clocks, activation.resident = self.local.clocks, self.resident() if measure else 0
        activation.accounted, activation.lost = clocks.accounted, clocks.lost
        activation.work = clocks.work
        self.live[id(frame)] = activation
        activation.start = perf_counter()
        return activation

    def leave(self, activation: Activation, end: float) -> Event:
        clocks, spot = self.local.clocks, activation.place.spot
        assert spot is not None
        elapsed = end - activation.start
        own, total = clocks.shares(elapsed, activation.accounted, activation.lost)
        clocks.accounted += own
        event = Event(spot, activation.id, activation.parent, activation.start, total, own)
        event.count = activation.count
        if activation.resident:
            event.memory = max(resident_bytes() - activation.resident, 0)
        # A call that began before a fork is the parent's to report.
        if activation.id > self._base:
            is_task = self.process != "main" and activation.parent < self._base + 1
            self.emit(event, is_task and not spot.in_loader)
        clocks.lose(end)
        return event

    def emit(self, event: Event, urgent: bool = False) -> None:
        for sink in self.sinks:
            urgent |= sink.add(event)
        if self.checkpoint and (urgent or event.at > self.due):
            self.checkpoint()

    def note(self, sentence: str) -> None:
        if sentence not in self.notes and len(self.notes) < _MAX_NOTES:
            self.notes.append(sentence)

    def failed(self, error: Exception, where: Span | None = None) -> None:
        """A fault of the tracer's must not become the program's."""
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        # A signal handler of the user's raises wherever the program happens to be.
        if os.environ.get("CODEDAG_DEBUG") or any(map(_is_handler, frames)):
            raise error
        at = f" at {where.filename}:{where.row}" if where else ""
        self.note(f"A call{at} was not recorded ({type(error).__name__}: {error}).")


def _is_handler(frame: FrameType) -> bool:
    """Whether it is the user's, and was handed the frame that it interrupted."""
    if not is_user_file(frame.f_code.co_filename):
        return False
    values = list(frame.f_locals.values())
    values += [item for value in values if type(value) is tuple for item in value]
    return any(value is frame.f_back for value in values)


#: The one that probes report to, while anything is traced.
current: Recorder | None = None
get_frame = sys._getframe
