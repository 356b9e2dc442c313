"""What probed code calls around one operation. Each probe returns the value that it is given.

The operation itself stays in the user's frame, so that `super()`, `locals()`, warnings and
tracebacks are what they were. At the recursion limit a probe can call nothing, and does nothing.
"""

from functools import partial
from time import perf_counter
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType
from typing import Any

from codedag_lint.tracing import naming
from codedag_lint.tracing import recorder as recording
from codedag_lint.tracing.arrays import (
    KINDS,
    LIBRARIES,
    LIST,
    NDARRAY,
    SCALAR,
    TENSOR,
    UNSEEN,
    find_arrays,
)
from codedag_lint.tracing.guards import PATIENCE, Guard, Probe, is_measured, resting, wake
from codedag_lint.tracing.naming import Callee
from codedag_lint.tracing.operations import ATTRIBUTE, AUGMENTED, CALL, GET, Operation, Shape
from codedag_lint.tracing.recorder import Recorder, get_frame

#: A loop over single elements is recorded for this many of them.
_MAX_ELEMENTS = 2000
_MAX_CALLEES = 256
#: Operations that an exception has left behind are dropped when there are this many.
_MAX_PENDING = 20_000

#: The ids of the code that has been through the instrumenter, with or without gaining probes.
SEEN: set[int] = set()


def is_seen_inside(function: Any) -> bool:
    """Whether a call runs the user's own code, which speaks for itself."""
    if issubclass(type(function), type):
        return naming.is_user_class(function)
    inner = naming.python_function(function)
    return inner is not None and id(inner.__code__) in SEEN


class Site(Probe):
    __slots__ = (
        *("_callees", "_calls", "_elements", "_form", "_guard", "_is_root", "_last", "_operands"),
        *("_operator", "_pending", "shape"),
    )

    def __init__(self, shape: Shape, guard: Guard, is_root: bool) -> None:
        self.shape, self._guard, self._is_root = shape, guard, is_root
        self._form, self._operands = shape.form, shape.operands
        #: By the id of the frame.
        self._pending: dict[int, Operation] = {}
        self._callees: dict[object, Callee | None] = {}
        self._operator = Callee(shape.name)
        self._last = len(shape.operands) - 1
        self._calls = self._elements = 0
        guard.resets.append(self._reset)

    def _reset(self) -> None:
        self._calls = self._elements = 0
        self._pending.clear()
        self._callees.clear()

    def callee(self, function: Any) -> Any:
        if recorder := recording.current:
            try:
                self.on_callee(recorder, get_frame(1), function)
            except RecursionError:
                pass
            except Exception as error:
                self._fail(recorder, get_frame(1), error)
        return function

    def on_callee(
        self, recorder: Recorder, frame: FrameType, given: Any, receiver: Any = None
    ) -> Callee | None:
        """`receiver` is for a method that could not be bound."""
        function, callee = given, None
        if type(given) is not BuiltinFunctionType:
            function = naming.unwrap(given)
        inner = given.__func__ if type(given) is MethodType else given
        if type(inner) is not FunctionType or id(inner.__code__) not in SEEN:
            key = naming.identity(function)
            callee = self._callees[key] if key in self._callees else self._name(recorder, function)
        if callee is None:
            self._pending.pop(id(frame), None)
            return None
        operation = self._open(recorder, frame, callee)
        if callee.bound:
            receiver = naming.receiver_of(function)
        if receiver is not None and 0 < (kind := KINDS[type(receiver)]) < LIST:
            operation.read(recorder.ledger, receiver, kind, self.shape.receiver, False)
        if operation.values is not None:
            operation.values += [("", receiver)] * callee.bound
            if type(given) is partial:
                operation.values += [("*", given.args), ("**", given.keywords)]
        if self._last < 0:
            self._begin(recorder, frame, operation)
        return callee

    def on_unknown_callee(self, recorder: Recorder, frame: FrameType) -> None:
        """It is named as the source spells it."""
        operation = self._open(recorder, frame, Callee(self.shape.name or "call"))
        if self._last < 0:
            self._begin(recorder, frame, operation)

    def _name(self, recorder: Recorder, function: Any) -> Callee | None:
        start = perf_counter()
        if len(self._callees) > _MAX_CALLEES:
            self._callees.clear()
        callee = None if is_seen_inside(function) else naming.callee_of(function, self.shape.name)
        self._callees[naming.identity(function)] = callee
        recorder.local.clocks.lose(start)
        return callee

    def _open(self, recorder: Recorder, frame: FrameType, callee: Callee) -> Operation:
        if len(self._pending) > _MAX_PENDING:
            self._pending.clear()
        operation = self._pending[id(frame)] = Operation(callee)
        if recorder.sampler and callee.name in recorder.sampler.names:
            spot = operation.spot_in(recorder.locate(frame)[0], self.shape)
            operation.values = [] if recorder.sampler.wants(spot) else None
        return operation

    def _begin(self, recorder: Recorder, frame: FrameType, operation: Operation) -> None:
        if operation.values is not None:
            start, values, operation.values = perf_counter(), operation.values, None
            if operation.inputs or self._form == CALL:
                spot = operation.spot_in(recorder.locate(frame)[0], self.shape)
                recorder.sampler.save(spot, values)
            recorder.local.clocks.lose(start)
        # Reading the process's memory costs too much to do it where there may be no array.
        self._calls += operation.reads_arrays
        operation.begin(recorder, operation.reads_arrays and is_measured(self._calls))

    def operand(self, value: Any, index: int) -> Any:
        if recorder := recording.current:
            frame = get_frame(1)
            try:
                self.on_operand(recorder, frame, value, index)
            except RecursionError:
                pass
            except Exception as error:
                self._fail(recorder, frame, error)
        return value

    def on_operand(self, recorder: Recorder, frame: FrameType, value: Any, index: int) -> None:
        form, kind = self._form, KINDS[type(value)]
        if index or form == CALL:
            operation = self._pending.get(id(frame))
            if operation is None:
                return
        elif form == GET and kind >= SCALAR:
            self._pending.pop(id(frame), None)
            return
        else:
            callee = self._operator
            if form == ATTRIBUTE and kind in (UNSEEN, NDARRAY, TENSOR):
                owner = LIBRARIES["torch" if kind == TENSOR else "numpy"]
                callee = Callee(f"{owner}.{callee.name}")
            operation = self._open(recorder, frame, callee)
        label, keyword, is_target = self._operands[index]
        if form == AUGMENTED:
            if is_target:
                value = self._updated(operation, value, keyword)
            elif operation.held is not None:
                value, operation.held = stored_item(operation.held, value), None
                label, is_target = self._operands[0].label, True
            elif keyword == "[]":
                operation.values = None
            kind = KINDS[type(value)]
        if kind:
            if kind < LIST:
                operation.read(recorder.ledger, value, kind, label, is_target)
            elif form == CALL:
                for array in find_arrays(value):
                    operation.read(recorder.ledger, array, KINDS[type(array)], label, is_target)
        if operation.values is not None and operation.held is None:
            operation.values.append((keyword if form == CALL else "", value))
        if index == self._last:
            self._begin(recorder, frame, operation)

    def _updated(self, operation: Operation, owner: Any, how: str) -> Any:
        """What `owner.name -= x` or `owner[key] -= x` updates, without evaluating it twice."""
        if how.startswith("."):
            return stored_attribute(owner, how[1:])
        if how == "[" and type(owner) in (list, dict):
            operation.held = owner
            return None
        return owner

    def done(self, result: Any) -> Any:
        end = perf_counter()
        if recorder := recording.current:
            frame = get_frame(1)
            try:
                if self._is_root:
                    self._guard.left -= 1
                operation = self._pending.pop(id(frame), None)
                if operation and (
                    operation.inputs or KINDS[type(result)] or operation.callee.holds
                ):
                    self.on_done(recorder, frame, operation, result, end)
                if self._guard.left <= 0:
                    self._guard.spend()
            except RecursionError:
                pass
            except Exception as error:
                self._fail(recorder, frame, error)
        return result

    def take(self, frame: FrameType) -> Operation | None:
        return self._pending.pop(id(frame), None)

    def on_done(
        self, recorder: Recorder, frame: FrameType, operation: Operation, result: Any, end: float
    ) -> None:
        form, kind, ledger = self._form, KINDS[type(result)], recorder.ledger
        results = [result] if 0 < kind < LIST else find_arrays(result) if form == CALL else []
        if not operation.is_work(ledger, results, form):
            return
        if form >= AUGMENTED and self._is_element(operation, kind):
            self._elements += 1
            if self._elements > _MAX_ELEMENTS:
                span = self.shape.span
                recorder.note(
                    f"{span.filename}:{span.row} reads or writes single elements, and only the "
                    f"first {_MAX_ELEMENTS} were recorded."
                )
                return
        else:
            self._guard.left = PATIENCE
            if resting:
                wake()
        operation.finish(recorder, frame, self.shape, list(map(ledger.add, results)), end)

    def _is_element(self, operation: Operation, kind: int) -> bool:
        if self._form == GET:
            return kind in (0, SCALAR)
        return self.shape.by_index and sum(each.kind != SCALAR for each in operation.inputs) == 1

    def _fail(self, recorder: Recorder, frame: FrameType, error: Exception) -> None:
        self._pending.pop(id(frame), None)
        recorder.failed(error, self.shape.span)


def stored_attribute(owner: Any, name: str) -> Any:
    """An attribute that is simply stored in the object, or None. No property runs."""
    try:
        return object.__getattribute__(owner, "__dict__").get(name)
    except (AttributeError, TypeError):
        return None


def stored_item(container: Any, key: Any) -> Any:
    """An item of a plain container, or None."""
    if type(container) is dict and type(key) in (str, int):
        return container.get(key)
    if type(container) in (list, tuple) and type(key) is int:
        return container[key] if -len(container) <= key < len(container) else None
    return None
