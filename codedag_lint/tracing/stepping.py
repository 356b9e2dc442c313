"""Calls back before the instructions of one running frame, which cannot be given probes."""

import ctypes
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Protocol

from codedag_lint.tracing.user_code import INLINED

#: The ids of `sys.monitoring` that no kind of tool has reserved.
_TOOLS = (4, 3)


class Listener(Protocol):
    def step(self, frame: FrameType, offset: int) -> bool:
        """Returns whether this instruction is still of interest."""

    def begin_row(self, frame: FrameType) -> bool:
        """Returns whether the instructions of the frame's row are of interest."""


if sys.version_info >= (3, 12):

    class Stepper:
        """`sys.monitoring` costs other code nothing, and leaves debuggers and coverage alone."""

        def __init__(self, frame: FrameType, listener: Listener) -> None:
            self._frame, self._listener = frame, listener
            self._tool: int | None = None

        def start(self) -> bool:
            monitoring = sys.monitoring
            self._tool = next((each for each in _TOOLS if not monitoring.get_tool(each)), None)
            if self._tool is None:
                return False
            event = monitoring.events.INSTRUCTION
            monitoring.use_tool_id(self._tool, "codedag")
            monitoring.register_callback(self._tool, event, self._on_instruction)
            monitoring.set_local_events(self._tool, self._frame.f_code, event)
            return True

        def _on_instruction(self, _code: object, offset: int) -> object:
            if sys._getframe(1) is not self._frame or self._listener.step(self._frame, offset):
                return None
            return sys.monitoring.DISABLE

        def stop(self) -> None:
            tool, self._tool, monitoring = self._tool, None, sys.monitoring
            if tool is not None:
                monitoring.set_local_events(tool, self._frame.f_code, 0)
                monitoring.register_callback(tool, monitoring.events.INSTRUCTION, None)
                monitoring.free_tool_id(tool)

        def suspend(self) -> Callable[[], None] | None:
            return None

else:

    class Stepper:
        """A trace function slows every frame down, so it is suspended inside probed calls."""

        def __init__(self, frame: FrameType, listener: Listener) -> None:
            self._frame, self._listener = frame, listener
            self._is_on = False
            #: The rows that have been of no interest since any row last was.
            self._idle: set[int] = set()

        def start(self) -> bool:
            if sys.gettrace() is not None:
                return False
            self._is_on = self._frame.f_trace_opcodes = True
            self._frame.f_trace = self._on_event
            sys.settrace(self._on_call)
            return True

        def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
            if frame.f_code.co_name not in INLINED:
                return None
            caller = frame.f_back
            return self._on_event if caller and caller.f_trace == self._on_event else None

        def _on_event(self, frame: FrameType, event: str, _argument: object) -> None:
            if event == "line":
                if frame.f_lineno in self._idle and frame is self._frame:
                    return
                frame.f_trace_opcodes = is_wanted = self._listener.begin_row(frame)
                if is_wanted:
                    self._idle.clear()
                elif frame is self._frame:
                    self._idle.add(frame.f_lineno)
            elif event == "opcode":
                self._listener.step(frame, frame.f_lasti)

        def stop(self) -> None:
            self._is_on = False
            if sys.gettrace() == self._on_call:
                sys.settrace(None)
            if self._frame.f_trace == self._on_event:
                self._frame.f_trace, self._frame.f_trace_opcodes = None, False

        def suspend(self) -> Callable[[], None] | None:
            """Returns what ends the suspension."""
            if sys.gettrace() != self._on_call:
                return None
            sys.settrace(None)
            return self._resume

        def _resume(self) -> None:
            if self._is_on and sys.gettrace() is None:
                sys.settrace(self._on_call)


def local_variables(frame: FrameType) -> Any:
    """Leaves no copy in the frame, which would keep arrays alive and make `resize` refuse."""
    found = frame.f_locals
    if sys.version_info >= (3, 13) or not frame.f_code.co_flags & 1:
        return found
    variables = dict(found)
    if sys.version_info < (3, 12):
        # Otherwise Python writes the emptied copy back when the trace function returns.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
    if sys.getrefcount(found) <= 3:  # With more, the program holds it as its `locals()`.
        code = frame.f_code
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            found.pop(name, None)
    return variables
