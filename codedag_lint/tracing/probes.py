"""What probed code calls around one operation. Each probe returns the value that it is given.

The operation itself stays in the user's frame, so that `super()`, `locals()`, warnings and
tracebacks are what they were. At the recursion limit a probe can call nothing, and does nothing.
A probe takes a `frame` only from the reader of a `with` block, which stands in for probed code.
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
from codedag_lint.tracing.guards import PATIENCE, Guard, Probe, next_measured, resting, wake
from codedag_lint.tracing.members import stored_attribute, stored_item
from codedag_lint.tracing.naming import Callee
from codedag_lint.tracing.operations import Operation
from codedag_lint.tracing.recorder import Recorder, get_frame
from codedag_lint.tracing.shapes import ATTRIBUTE, AUGMENTED, CALL, GET, Shape

#: A loop over single elements is recorded for this many of them.
_MAX_ELEMENTS = 2000
_MAX_CALLEES = 256
#: Operations that an exception has left behind are dropped when there are this many.
_MAX_PENDING = 20_000

#: The ids of the code that has been through the instrumenter, with or without gaining probes.
SEEN: set[int] = set()


def _is_seen_inside(function: Any) -> bool:
    """Whether a call runs the user's own code, which speaks for itself."""
    if issubclass(type(function), type):
        return naming.is_user_class(function)
    inner = naming.python_function(function)
    return inner is not None and id(inner.__code__) in SEEN


class Site(Probe):
    __slots__ = (
        *("_callees", "_calls", "_elements", "_form", "_guard", "_is_root", "_last", "_measured"),
        *("_operands", "_operator", "_pending", "shape"),
    )

    def __init__(self, shape: Shape, guard: Guard, is_root: bool) -> None:
        self.shape, self._guard, self._is_root = shape, guard, is_root
        self._form, self._operands = shape.form, shape.operands
        #: By the id of the frame.
        self._pending: dict[int, Operation] = {}
        self._callees: dict[object, Callee | None] = {}
        self._operator = Callee(shape.name)
        self._last = len(shape.operands) - 1
        self._reset()
        guard.resets.append(self._reset)

    def _reset(self) -> None:
        self._calls = self._elements = self._measured = 0
        self._pending.clear()
        self._callees.clear()

    def callee(self, function: Any) -> Any:
        if recorder := recording.current:
            try:
                self.on_callee(recorder, get_frame(1), function)
            except RecursionError:
                pass
            except Exception as error:
                self._fail(recorder, error)
        return function

    def on_callee(
        self, recorder: Recorder, frame: FrameType, given: Any, receiver: Any = None
    ) -> Callee | None:
        """`receiver` is for a method that could not be bound."""
        function, callee, kind = given, None, type(given)
        inner = given.__func__ if kind is MethodType else given
        if type(inner) is not FunctionType or id(inner.__code__) not in SEEN:
            if kind is not BuiltinFunctionType and kind is not FunctionType:
                function = naming.unwrap(given)
            key = naming.identity(function)
            callee = self._callees[key] if key in self._callees else self._name(recorder, function)
        if callee is None:
            if self._pending:
                self._pending.pop(id(frame), None)
            return None
        operation = self._open(recorder, frame, callee)
        if callee.bound:
            receiver = naming.receiver_of(function)
        if receiver is not None and 0 < (held := KINDS[type(receiver)]) < LIST:
            operation.read(recorder.ledger, receiver, held, self.shape.receiver, False)
        if operation.values is not None:
            operation.values += [("", receiver)] * callee.bound
            if kind is partial:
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
        callee = None if _is_seen_inside(function) else naming.callee_of(function, self.shape.name)
        self._callees[naming.identity(function)] = callee
        recorder.local.clocks.lose(start)
        return callee

    def _open(self, recorder: Recorder, frame: FrameType, callee: Callee) -> Operation:
        pending, key = self._pending, id(frame)
        if pending and len(pending) > _MAX_PENDING:
            pending.clear()
        operation = pending[key] = Operation(callee)
        if (sampler := recorder.sampler) and callee.name in sampler.names:
            place = (recorder.live.get(key) or recorder.locate(frame)).place
            if place.spots.get((self.shape, callee.name)) not in sampler.finished:
                operation.values = []
                recorder.holding[key].add(self)
        return operation

    def _begin(self, recorder: Recorder, frame: FrameType, operation: Operation) -> None:
        if operation.values is not None:
            if operation.inputs or self._form == CALL:
                self._sample(recorder, frame, operation, operation.values)
            operation.values = None
        measure = False
        # Reading the process's memory costs too much to do it where there may be no array.
        if operation.reads_arrays:
            self._calls += 1
            if self._calls >= self._measured:
                measure, self._measured = True, next_measured(self._calls)
        operation.begin(recorder, measure)

    def _sample(
        self, recorder: Recorder, frame: FrameType, operation: Operation, values: list[Any]
    ) -> None:
        start, first = perf_counter(), len(values) - len(self._operands)
        for position, keyword, value in self.shape.literals:
            values.insert(first + position, (keyword, value))
        recorder.sampler.save(operation.spot_in(recorder.locate(frame).place, self.shape), values)
        recorder.local.clocks.lose(start)

    def operand(self, value: Any, index: int, frame: FrameType | None = None) -> Any:
        if not (recorder := recording.current):
            return value
        try:
            frame = frame or get_frame(1)
            form, kind, seen = self._form, KINDS[type(value)], value
            if index or form == CALL:
                operation = self._pending.get(id(frame))
                if operation is None:
                    return value
            elif form == GET and kind >= SCALAR:
                if self._pending:
                    self._pending.pop(id(frame), None)
                return value
            elif form == ATTRIBUTE and kind in (UNSEEN, NDARRAY, TENSOR):
                owner = LIBRARIES["torch" if kind == TENSOR else "numpy"]
                operation = self._open(recorder, frame, Callee(f"{owner}.{self.shape.name}"))
            else:
                operation = self._open(recorder, frame, self._operator)
            label, keyword, is_target = self._operands[index]
            if form == AUGMENTED:
                seen, label, is_target = self._updated(operation, value, index)
                kind = KINDS[type(seen)]
                if operation.held is not None:
                    recorder.holding[id(frame)].add(self)
            if kind:
                if kind < LIST:
                    operation.read(recorder.ledger, seen, kind, label, is_target)
                elif form == CALL:
                    for each in find_arrays(seen):
                        operation.read(recorder.ledger, each, KINDS[type(each)], label, is_target)
            if operation.values is not None and operation.held is None:
                operation.values.append((keyword if form == CALL else "", seen))
            if index == self._last:
                self._begin(recorder, frame, operation)
        except RecursionError:
            pass
        except Exception as error:
            self._fail(recorder, error)
        return value

    def _updated(self, operation: Operation, value: Any, index: int) -> tuple[Any, str, bool]:
        """An operand of `owner.name -= x` or `owner[key] -= x`, its label, and if it is written.

        What is updated is found without evaluating it twice.
        """
        label, how, is_target = self.shape.operands[index]
        if not is_target:
            if operation.held is not None:
                item, operation.held = stored_item(operation.held, value), None
                return item, self.shape.operands[0].label, True
            if how == "[]":
                operation.values = None
        elif how[:1] == ".":
            value = stored_attribute(value, how[1:])
        elif how == "[" and type(value) in (list, dict):
            operation.held, value = value, None
        return value, label, is_target

    def done(self, result: Any) -> Any:
        end = perf_counter()
        if recorder := recording.current:
            try:
                guard = self._guard
                if self._is_root:
                    guard.left -= 1
                if self._pending:
                    frame = get_frame(1)
                    operation = self._pending.pop(id(frame), None)
                    if operation and (
                        operation.inputs or KINDS[type(result)] or operation.callee.holds
                    ):
                        self.on_done(recorder, frame, operation, result, end)
                if guard.left <= 0:
                    guard.spend()
            except RecursionError:
                pass
            except Exception as error:
                self._fail(recorder, error)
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
        if 0 < kind < LIST:
            entries = [ledger.add(result, kind)]
        else:
            entries = [ledger.add(each, KINDS[type(each)]) for each in results]
        operation.finish(recorder, frame, self.shape, entries, end)

    def _is_element(self, operation: Operation, kind: int) -> bool:
        if self._form == GET:
            return kind in (0, SCALAR)
        return self.shape.by_index and sum(e.kind != SCALAR for e, _ in operation.inputs) == 1

    def _fail(self, recorder: Recorder, error: Exception) -> None:
        self._pending.clear()
        recorder.failed(error, self.shape.span)
