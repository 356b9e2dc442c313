"""The switches that let probes rest where there are no arrays, and a function's own probes.

Probed code reads `on` and then runs one of two copies of an expression. A switch goes off after a
run of evaluations without an array. Any work on arrays turns every switch on again for a while.
"""

import sys
from collections.abc import Callable
from time import perf_counter
from types import FrameType
from typing import Any

from codedag_lint.tracing import recorder as recording
from codedag_lint.tracing.arrays import KINDS, find_arrays
from codedag_lint.tracing.events import Event, Span, Spot
from codedag_lint.tracing.places import Activation
from codedag_lint.tracing.recorder import Recorder, get_frame
from codedag_lint.tracing.user_code import is_user_file

#: The evaluations without an array that a switch allows: at first, and after each waking.
PATIENCE = 256
_AFTER_WAKING = 4
#: A call that takes longer by itself is timed even without arrays, since that costs it little.
_SLOW_SECONDS = 50e-6
#: Memory is read around these first calls, and then around calls whose number is a power of two.
_ALWAYS_MEASURED = 4

_all: list["Guard"] = []
resting: list["Guard"] = []


def next_measured(calls: int) -> int:
    """The number of the first call after this one around which memory is read."""
    return calls + 1 if calls < _ALWAYS_MEASURED else 1 << calls.bit_length()


class Probe:
    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        # Of the standard library alone, since the pickle may be loaded where we are not installed.
        return type, ("probe", (), dict.fromkeys(("on", "is_awake", "open", "skipped"), 0))


class Guard(Probe):
    __slots__ = ("function", "left", "on", "resets")

    def __init__(self, function: "Function | None" = None) -> None:
        self.on, self.left = recording.current is not None, PATIENCE
        self.function = function
        #: What makes each of its probes forget an earlier trace.
        self.resets: list[Callable[[], None]] = []
        if function:
            function.guards.append(self)
        _all.append(self)

    def spend(self) -> None:
        self.left -= 1
        if self.left <= 0 and self.on:
            self.on = False
            resting.append(self)
            if function := self.function:
                function.is_awake = any(guard.on for guard in function.guards)

    def switch(self, on: bool, left: int) -> None:
        self.on, self.left = on, left
        if self.function:
            self.function.is_awake = on


def wake() -> None:
    while resting:
        try:
            guard = resting.pop()
        except IndexError:  # Another thread took the last.
            return
        guard.switch(True, _AFTER_WAKING)


def switch_all(on: bool) -> None:
    resting.clear()
    for guard in _all:
        guard.switch(on, PATIENCE)
        for reset in guard.resets:
            reset()
        if type(guard) is Function:
            guard.open = guard.skipped = guard.calls = guard.measured = 0
            guard.spot = None


def report_skipped(recorder: Recorder) -> None:
    for guard in list(_all):
        if type(guard) is Function and guard.skipped:
            guard.report_skipped(recorder)


class Function(Guard):
    """Times a function. While it rests, its calls are only counted, in `skipped`."""

    __slots__ = ("calls", "guards", "is_awake", "measured", "open", "skipped", "span", "spot")

    def __init__(self, span: Span) -> None:
        #: Its own switch and those in its body, and whether any of them is on.
        self.guards: list[Guard] = []
        self.is_awake = recording.current is not None
        super().__init__(self)
        self.span = span
        self.open = self.skipped = self.calls = self.measured = 0
        #: Its stage when it was last seen.
        self.spot: Spot | None = None

    def begin(self, recorder: Recorder, frame: FrameType, count: int) -> Activation:
        if self.skipped:
            self.report_skipped(recorder)
        self.calls += count
        measure = False
        if count and self.calls >= self.measured:
            measure, self.measured = True, next_measured(self.calls)
        activation = recorder.enter(frame, self, count, measure)
        self.spot = activation.place.spot
        self.open += 1
        return activation

    def report_skipped(self, recorder: Recorder) -> None:
        count, self.skipped = self.skipped, 0
        if self.spot and self.spot.process == recorder.process:
            event = Event(self.spot, recorder.ledger.next_id(), 0, perf_counter(), count=count)
            for sink in recorder.sinks:
                sink.add(event)

    def enter(self) -> None:
        if recorder := recording.current:
            try:
                frame = get_frame(1)
                activation = self.begin(recorder, frame, 1)
                if block := recorder.local.clocks.block:
                    activation.resume = block.entered(frame)
                self.spend()
                if not self.on and self.open > 1:
                    self._let_go(recorder, frame)
            except RecursionError:
                pass
            except Exception as error:
                recorder.failed(error, self.span)

    def _let_go(self, recorder: Recorder, frame: FrameType | None) -> None:
        """In a recursion, the open calls would keep `leave` running for all the inner ones."""
        while frame is not None and sys.gettrace() is None:
            activation = recorder.live.get(id(frame))
            if activation and activation.owner is self and frame.f_trace is None:
                activation.owner = None
                self.open -= 1
                frame.f_trace = _Ending(self, recorder, activation, id(frame))
            frame = frame.f_back

    def end(self, recorder: Recorder, key: int) -> None:
        end = perf_counter()
        activation = recorder.live.pop(key, None)
        if activation is None:
            return
        self.open -= activation.owner is self
        try:
            event = recorder.leave(activation, end)
            if recorder.local.clocks.work != activation.work:
                self.switch(True, PATIENCE)
            elif event.own > _SLOW_SECONDS:
                self.left += 1
        except RecursionError:
            pass
        except Exception as error:
            recorder.failed(error, self.span)
        finally:
            if callable(activation.resume):
                activation.resume()

    def leave(self) -> None:
        if recorder := recording.current:
            try:
                frame = get_frame(1)
                self.end(recorder, id(frame))
                # If an operand has raised, its operation never began.
                for site in recorder.holding.pop(id(frame), ()):
                    site.take(frame)
            except RecursionError:
                pass

    def returned(self, value: Any) -> Any:
        if recorder := recording.current:
            self._hand_over(recorder, get_frame(1), value)
        return value

    def _hand_over(self, recorder: Recorder, frame: FrameType, value: Any) -> None:
        """What a library receives from the user's code is an input of the library's call."""
        try:
            caller = frame.f_back
            if not KINDS[type(value)] or caller is None:
                return
            if is_user_file(caller.f_code.co_filename):
                if block := recorder.local.clocks.block:
                    block.receives(caller, value)
                return
            entries = filter(None, map(recorder.ledger.find, find_arrays(value)))
            if versions := [version for entry in entries for version in entry.current()]:
                recorder.local.clocks.returns.append((perf_counter(), versions))
        except RecursionError:
            pass
        except Exception as error:
            recorder.failed(error, self.span)

    def paused(self, value: Any) -> Any:
        """Before a `yield` or an `await`."""
        if recorder := recording.current:
            frame = get_frame(1)
            self._hand_over(recorder, frame, value)
            self.end(recorder, id(frame))
        return value

    def resumed(self, value: Any) -> Any:
        if self.on and (recorder := recording.current):
            try:
                frame = get_frame(1)
                if id(frame) not in recorder.live:
                    self.begin(recorder, frame, 0)
                    self.spend()
            except RecursionError:
                pass
            except Exception as error:
                recorder.failed(error, self.span)
        return value


class _Ending:
    """Ends a call when its frame goes. It sits in `f_trace`, the one free field of a frame."""

    def __init__(
        self, function: Function, recorder: Recorder, activation: Activation, key: int
    ) -> None:
        self._state = function, recorder, activation, key

    def __call__(self, *_event: object) -> None:
        return None

    def __del__(self) -> None:
        function, recorder, activation, key = self._state
        if recorder.live.get(key) is activation:
            function.end(recorder, key)
