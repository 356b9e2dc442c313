"""What probed code calls around one operation. Each probe returns the value that it is given.

The operation itself stays in the user's frame, so that `super()`, `locals()`, warnings and
tracebacks are what they were.
"""

from functools import partial
from time import perf_counter
from types import FrameType, FunctionType, MethodType
from typing import Any

from codedag_lint.tracing import naming
from codedag_lint.tracing import recorder as recording
from codedag_lint.tracing.arrays import KINDS, LIST, NDARRAY, SCALAR, TENSOR, find_arrays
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
        *("_callees", "_calls", "_elements", "_guard", "_is_root", "_last", "_operator"),
        *("_pending", "shape"),
    )

    def __init__(self, shape: Shape, guard: Guard, is_root: bool) -> None:
        self.shape, self._guard, self._is_root = shape, guard, is_root
        #: By the id of the frame.
        self._pending: dict[int, Operation] = {}
        self._callees: dict[object, Callee | None] = {}
        self._operator = Callee(shape.name)
        self._last = len(shape.operands) - 1
        self._calls = self._elements = 0

    def callee(self, function: Any) -> Any:
        if recorder := recording.current:
            try:
                self._on_callee(recorder, get_frame(1), function)
            except Exception as error:
                self._fail(recorder, get_frame(1), error)
        return function

    def _on_callee(self, recorder: Recorder, frame: FrameType, given: Any) -> None:
        inner = given.__func__ if type(given) is MethodType else given
        if type(inner) is FunctionType and id(inner.__code__) in SEEN:
            self._pending.pop(id(frame), None)
            return
        function = naming.unwrap(given)
        key = naming.identity(function)
        if key not in self._callees:
            if len(self._callees) > _MAX_CALLEES:
                self._callees.clear()
            is_own = is_seen_inside(function)
            self._callees[key] = None if is_own else naming.callee_of(function, self.shape.name)
        callee = self._callees[key]
        if callee is None:
            self._pending.pop(id(frame), None)
            return
        operation = self._open(recorder, frame, callee)
        if callee.bound:
            receiver = naming.receiver_of(function)
            if 0 < KINDS[type(receiver)] < LIST:
                operation.read(recorder, [receiver], self.shape.receiver, False)
            if operation.values is not None:
                operation.values.append(("", receiver))
        if operation.values is not None and type(given) is partial:
            operation.values += [("*", given.args), ("**", given.keywords)]
        if self._last < 0:
            self._begin(recorder, frame, operation)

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
            if operation.inputs or self.shape.form == CALL:
                spot = operation.spot_in(recorder.locate(frame)[0], self.shape)
                recorder.sampler.save(spot, values)
            recorder.local.clocks.lose(start)
        self._calls += 1
        operation.begin(recorder, is_measured(self._calls))

    def operand(self, value: Any, index: int) -> Any:
        if recorder := recording.current:
            frame = get_frame(1)
            try:
                self._on_operand(recorder, frame, value, index)
            except Exception as error:
                self._fail(recorder, frame, error)
        return value

    def _on_operand(self, recorder: Recorder, frame: FrameType, value: Any, index: int) -> None:
        form, kind = self.shape.form, KINDS[type(value)]
        if index or form == CALL:
            operation = self._pending.get(id(frame))
            if operation is None:
                return
        elif form == GET and kind >= SCALAR:
            self._pending.pop(id(frame), None)
            return
        else:
            callee = self._operator
            if form == ATTRIBUTE and kind in (NDARRAY, TENSOR):
                callee = Callee(
                    f"{'torch.Tensor' if kind == TENSOR else 'numpy.ndarray'}.{callee.name}"
                )
            operation = self._open(recorder, frame, callee)
        label, keyword, is_target = self.shape.operands[index]
        if form == AUGMENTED and is_target:
            value, kind = self._updated(operation, value, keyword)
        elif operation.held is not None:
            label = self.shape.operands[0].label
            value, kind, is_target = *self._item(operation, value), True
        elif form == AUGMENTED and keyword == "[]":
            operation.values = None
        if kind and (form == CALL or kind < LIST):
            operation.read(recorder, find_arrays(value), label, is_target)
        if operation.values is not None and operation.held is None:
            operation.values.append((keyword if form == CALL else "", value))
        if index == self._last:
            self._begin(recorder, frame, operation)

    def _updated(self, operation: Operation, owner: Any, how: str) -> tuple[Any, int]:
        """What `owner.name -= x` or `owner[key] -= x` updates, without evaluating it twice."""
        if how.startswith("."):
            owner = stored_attribute(owner, how[1:])
        elif how == "[" and type(owner) in (list, dict):
            operation.held = owner
            return None, 0
        return owner, KINDS[type(owner)]

    def _item(self, operation: Operation, key: Any) -> tuple[Any, int]:
        container, operation.held = operation.held, None
        item = stored_item(container, key)
        return item, KINDS[type(item)]

    def done(self, result: Any) -> Any:
        end = perf_counter()
        if recorder := recording.current:
            frame = get_frame(1)
            try:
                operation = self._pending.pop(id(frame), None)
                if operation is not None and (operation.inputs or KINDS[type(result)]):
                    self._on_done(recorder, frame, operation, result, end)
                if self._is_root:
                    self._guard.spend()
            except Exception as error:
                self._fail(recorder, frame, error)
        return result

    def _on_done(
        self, recorder: Recorder, frame: FrameType, operation: Operation, result: Any, end: float
    ) -> None:
        form = self.shape.form
        results = find_arrays(result) if form == CALL or KINDS[type(result)] < LIST else []
        if not operation.is_work(recorder, results, form):
            return
        if self._is_element(operation, result):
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
        entries = [recorder.ledger.add(each) for each in results]
        event = operation.finish(recorder, frame, self.shape, entries, end)
        recorder.emit(event)
        recorder.local.clocks.lose(end)

    def _is_element(self, operation: Operation, result: Any) -> bool:
        if self.shape.form == GET:
            return KINDS[type(result)] in (0, SCALAR)
        return self.shape.by_index and sum(each.kind != SCALAR for each, _ in operation.inputs) == 1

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
