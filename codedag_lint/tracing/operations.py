"""One operation on its way: what it has read so far, and the event that it becomes."""

from collections.abc import Sequence
from time import perf_counter
from types import FrameType
from typing import Any, NamedTuple

from codedag_lint.tracing.arrays import KINDS, SCALAR
from codedag_lint.tracing.events import MAX_VALUES, Event, Span, Spot, Version
from codedag_lint.tracing.ledger import Entry, Ledger
from codedag_lint.tracing.monitors import resident_bytes
from codedag_lint.tracing.naming import Callee
from codedag_lint.tracing.places import Place
from codedag_lint.tracing.recorder import Recorder
from codedag_lint.tracing.trace import Value

CALL, OPERATOR, AUGMENTED, GET, SET, ATTRIBUTE = range(6)
_MAX_PASSED_ON = 8


class Operand(NamedTuple):
    #: The variable or attribute that it is, if it is that simple.
    label: str = ""
    #: Its keyword, or `*` or `**`.
    keyword: str = ""
    #: Whether the operation writes into it.
    is_target: bool = False


class Shape(NamedTuple):
    """What the source says of an operation."""

    form: int
    #: An operator's name, or the end of a callee's spelling.
    name: str
    span: Span
    operands: tuple[Operand, ...]
    targets: tuple[str, ...]
    #: The label of what a method is called on.
    receiver: str = ""
    #: Whether it writes to an item that no slice selects, which may be a single element.
    by_index: bool = False


class Operation:
    __slots__ = (
        *("accounted", "callee", "held", "inputs", "labels", "lost", "reads", "reads_arrays"),
        *("resident", "start", "target", "values"),
    )
    start: float
    accounted: float
    lost: float

    def __init__(self, callee: Callee) -> None:
        self.callee = callee
        self.inputs: list[Entry] = []
        self.labels: list[str] = []
        self.reads: list[Version] = []
        #: Whether any input is more than a NumPy scalar.
        self.reads_arrays = False
        self.target: Entry | None = None
        self.resident = 0
        #: The operands themselves, until the call begins, if it is to be a sample.
        self.values: list[tuple[str, Any]] | None = None
        #: The list or dictionary whose item is about to be updated.
        self.held: Any = None

    def read(self, ledger: Ledger, array: Any, kind: int, label: str, is_target: bool) -> None:
        entry = ledger.read(array, kind, label)
        self.inputs.append(entry)
        self.labels.append(label)
        if kind != SCALAR:
            self.reads_arrays = True
            if is_target:
                self.target = entry
        if self.callee.shy:
            ledger.release(id(array))

    def begin(self, recorder: Recorder, measure: bool) -> None:
        """All operands are there, and the operation itself comes next."""
        for entry in self.inputs:
            self.reads += entry.versions if entry.memory[0] is None else entry.current()
        clocks = recorder.local.clocks
        if measure and recorder.track_memory:
            start, self.resident = perf_counter(), resident_bytes()
            clocks.lose(start)
        self.accounted, self.lost = clocks.accounted, clocks.lost
        self.start = perf_counter()

    def is_work(self, ledger: Ledger, results: Sequence[Any], form: int) -> bool:
        """Whether it is work on arrays. Arithmetic on their scalars only passes them on."""
        if form == SET or (form == AUGMENTED and self.target):
            return self.target is not None
        if (self.reads_arrays and not self.callee.passive) or self.callee.holds:
            return True
        for result in results:
            if KINDS[type(result)] != SCALAR:
                entry = ledger.find(result)
                if entry is None or not entry.versions:
                    return True
            elif self.reads and ledger.find(result) is None:
                sources = {version.id: version for version in self.reads}
                ledger.add(result).versions = list(sources.values())[-_MAX_PASSED_ON:]
        return False

    def spot_in(self, place: Place, shape: Shape) -> Spot:
        name = self.callee.name
        spot = place.spots.get((id(shape), name))
        if spot is None:
            kind: Any = "call" if shape.form == CALL else "operator"
            spot = place.new_spot(kind, name, shape.span, name.rpartition(".")[0], shape.targets)
            spot = place.spots.setdefault((id(shape), name), spot)
        return spot

    def finish(
        self, recorder: Recorder, frame: FrameType, shape: Shape, results: list[Entry], end: float
    ) -> None:
        """Records it. Its results get their new versions."""
        clocks = recorder.local.clocks
        place, parent = recorder.locate(frame)
        own = total = end - self.start
        if clocks.accounted != self.accounted:
            own = max(own - (clocks.accounted - self.accounted), 0.0)
            total = max(total - (clocks.lost - self.lost), own)
        if clocks.returns:
            self.reads += clocks.returned_since(self.start)
        spot, inputs = self.spot_in(place, shape), [entry.value for entry in self.inputs]
        event = Event(
            spot, recorder.ledger.next_id(), parent, end, total, own, 1, self.reads, inputs
        )
        new_bytes = self._stamp(recorder.ledger, event, shape, results)
        if recorder.track_memory:
            grown = self.resident and resident_bytes() - self.resident
            event.memory = grown if grown > new_bytes else new_bytes
        recorder.emit(event)
        clocks.work += 1
        lost = perf_counter() - end
        clocks.accounted += own + lost
        clocks.lost += lost

    def _stamp(self, ledger: Ledger, event: Event, shape: Shape, results: list[Entry]) -> int:
        """Gives the event its outputs, and returns the bytes of those that are new."""
        callee, inputs, target = self.callee, self.inputs, self.target
        if callee.mutates and inputs and not results and target is None:
            target = inputs[0]
        if target is not None and target not in results:
            results.insert(0, target)
        if callee.shares and inputs and results and _is_alike(inputs[0].value, results[0].value):
            results[0].memory = inputs[0].memory
        names = shape.targets
        if len(names) != len(results):
            names = (names[-1] if names else "",) * len(results)
        outputs: list[Version] = []
        event.outputs = outputs
        new_bytes = index = 0
        for entry in results:
            name, is_input = names[len(outputs)], entry in inputs
            is_written = entry is target or (is_input and callee.fills)
            if is_written:
                event.writes, name = True, name or self.labels[inputs.index(entry)]
            elif is_input:
                # NumPy computes an operator's result in a temporary operand, which is no view.
                event.is_view = shape.form != OPERATOR
            else:
                for each in inputs:
                    if each.memory is entry.memory:
                        event.is_view = True
                        break
                else:
                    new_bytes += entry.value.bytes if entry.value.device == "cpu" else 0
            outputs.append(ledger.stamp(entry, event.spot, index, name, is_written))
            index += index < MAX_VALUES - 1
        return new_bytes


def _is_alike(one: Value, other: Value) -> bool:
    return (one.dtype, one.device) == (other.dtype, other.device)
