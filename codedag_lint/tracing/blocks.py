"""Follows the frame of a `with` block. It is running already, so its code cannot be swapped."""

import linecache
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from types import FrameType
from typing import Any

from codedag_lint.tracing import swapping
from codedag_lint.tracing.places import Activation, Place
from codedag_lint.tracing.profiling import Profiler
from codedag_lint.tracing.reading import Reader
from codedag_lint.tracing.session import Session
from codedag_lint.tracing.statements import Source
from codedag_lint.tracing.stepping import Stepper
from codedag_lint.tracing.user_code import INLINED


class Block:
    def __init__(self, active: Session, frame: FrameType) -> None:
        self._frame, recorder = frame, active.recorder
        self._recorder, self.defined = recorder, active.probe_loaded
        self._resume: Callable[[], None] | None = None
        self._profiler = Profiler(recorder)
        self._reader: Reader | None = None
        self._stepper: Stepper | None = None
        reason = "has no source"
        self._source, self._first_row = _source(frame), frame.f_lineno
        if source := self._source:
            self._reader = Reader(recorder, source, self)
            self._stepper = Stepper(frame, self._reader)
            if self._stepper.start():
                return
            reason = "runs under a debugger or another tracer"
        loss = "have no dataflow" if self._profiler.start() else "are missing"
        where = frame.f_code.co_filename
        recorder.note(f"The `with` block in {where} {reason}, so its own calls {loss}.")

    def entered(self, frame: FrameType) -> Callable[[], None] | None:
        if self._reader is None or self._stepper is None:
            return None
        self._reader.entered(frame)
        resume, self._resume = self._resume, None
        return resume or self._stepper.suspend()

    def rested(self, frame: FrameType) -> None:
        if self._source and not self._source.has_work_left(self._first_row, frame.f_lineno):
            self.stop()

    def stand_back(self) -> None:
        """While it traces, Python 3.11 holds one more reference to a method's array."""
        self._resume = self._stepper.suspend() if self._stepper else None
        if self._resume:
            self._recorder.note(
                f"After {self._frame.f_code.co_filename}:{self._frame.f_lineno} resizes an array, "
                "the `with` block's own calls are missing until it calls one of your functions."
            )

    def receives(self, caller: FrameType | None, value: Any) -> None:
        while caller and caller.f_code.co_name in INLINED:
            caller = caller.f_back
        if caller is self._frame and self._reader:
            self._reader.received(value)

    def stop(self) -> None:
        self._profiler.stop()
        if self._stepper:
            self._stepper.stop()

    def close(self) -> None:
        """Leaves no cycle, which would keep the frame's variables after it has returned."""
        self.stop()
        self._reader = self._stepper = self._resume = None


_read = lru_cache(maxsize=16)(Source)


def _source(frame: FrameType) -> Source | None:
    linecache.checkcache(frame.f_code.co_filename)
    if lines := swapping.source_lines(frame.f_code, frame.f_globals):
        with suppress(SyntaxError, ValueError, RecursionError):
            return _read(frame.f_code.co_filename, tuple(lines))
    return None


@contextmanager
def watching(active: Session, frame: FrameType) -> Iterator[Place]:
    """Gives the place at which the block's call paths start."""
    recorder = active.recorder
    if id(frame) in recorder.live or swapping.is_probed(frame.f_code):
        yield recorder.locate(frame).place
        return
    if len(active.subscriptions) == 1:
        place = recorder.start_at(frame)
    else:
        place = recorder.locate(frame).place
        recorder.live[id(frame)] = Activation(place, 0)
    clocks = recorder.local.clocks
    outer, block = clocks.block, Block(active, frame)
    clocks.block = block
    try:
        yield place
    finally:
        block.close()
        for site in recorder.holding.pop(id(frame), ()):
            site.take(frame)
        recorder.live.pop(id(frame), None)
        if clocks.block is block:
            clocks.block = outer
