"""Times the calls of code that cannot be stepped through, as at a prompt. It sees no arguments."""

import sys
from time import perf_counter
from types import FrameType
from typing import Any

from codedag_lint.tracing import naming, swapping
from codedag_lint.tracing.arrays import LIBRARIES
from codedag_lint.tracing.guards import Function
from codedag_lint.tracing.operations import Operation
from codedag_lint.tracing.places import span_at, span_of_code
from codedag_lint.tracing.recorder import Recorder
from codedag_lint.tracing.shapes import CALL, Shape
from codedag_lint.tracing.user_code import GENERATED, INLINED, is_user_file, is_user_namespace


class Profiler:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._hook = self._on_event
        self._functions: dict[object, Function] = {}
        self._callees: dict[object, naming.Callee] = {}
        self._shapes: dict[object, Shape] = {}
        #: The library calls that are under way, by the id of the user's frame.
        self._open: dict[int, Operation] = {}

    def start(self) -> bool:
        if sys.getprofile() is not None:
            return False
        sys.setprofile(self._hook)
        return True

    def stop(self) -> None:
        if sys.getprofile() is self._hook:
            sys.setprofile(None)

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            if not _is_bare(frame):
                caller = frame.f_back
                if event == "call" and caller and _is_bare(caller):
                    self._begin(caller, frame.f_globals.get(frame.f_code.co_name))
                elif event == "return" and caller:
                    self._end(caller)
            elif event == "c_call":
                self._begin(frame, argument)
            elif event.startswith("c_"):
                self._end(frame)
            elif frame.f_code.co_name not in INLINED:
                self._time_function(frame, event)
        except Exception as error:
            self._recorder.failed(error)

    def _time_function(self, frame: FrameType, event: str) -> None:
        code = frame.f_code
        if event == "call":
            if code not in self._functions:
                self._functions[code] = Function(span_of_code(code))
            # Python reports each continuation of a generator as a call.
            is_new = code.co_code[frame.f_lasti + 1] == 0
            self._functions[code].begin(self._recorder, frame, int(is_new))
        elif code in self._functions:
            self._functions[code].end(self._recorder, id(frame))

    def _begin(self, frame: FrameType, function: Any) -> None:
        if not callable(function):
            return
        key = naming.identity(function)
        if key not in self._callees:
            self._callees[key] = naming.callee_of(function, "")
        library, *inner = self._callees[key].name.split(".")
        if library in LIBRARIES and not any(each.startswith("_") for each in inner):
            operation = self._open[id(frame)] = Operation(self._callees[key])
            operation.begin(self._recorder, measure=False)

    def _end(self, frame: FrameType) -> None:
        end = perf_counter()
        if operation := self._open.pop(id(frame), None):
            key = frame.f_code, frame.f_lasti
            if key not in self._shapes:
                self._shapes[key] = Shape(CALL, "", span_at(frame))
            operation.finish(self._recorder, frame, self._shapes[key], [], end)


def _is_bare(frame: FrameType) -> bool:
    code = frame.f_code
    if code.co_filename == GENERATED and not is_user_namespace(frame.f_globals):
        return False
    return is_user_file(code.co_filename) and not swapping.is_probed(code)
