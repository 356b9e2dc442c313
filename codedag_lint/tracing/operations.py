"""One operation on its way: what it has read so far, and the event that it becomes."""

from collections.abc import Sequence
from time import perf_counter
from types import FrameType
from typing import Any, NamedTuple

from codedag_lint.tracing.arrays import KINDS, SCALAR
from codedag_lint.tracing.events import MAX_VALUES, Event, Span, Spot, Version
from codedag_lint.tracing.ledger import Entry
from codedag_lint.tracing.monitors import resident_bytes
from codedag_lint.tracing.naming import Callee
from codedag_lint.tracing.places import Place
from codedag_lint.tracing.recorder import Recorder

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
        *("accounted", "callee", "held", "inputs", "keys", "lost", "reads", "resident", "start"),
        *("target", "values"),
    )
    start: float
    accounted: float
    lost: float

    def __init__(self, callee: Callee) -> None:
        self.callee = callee
        self.inputs: list[tuple[Entry, str]] = []
        self.reads: list[Version] = []
        #: The ids of the inputs.
        self.keys: list[int] = []
        self.target: tuple[Entry, str] | None = None
        self.resident = 0
        #: The operands themselves, until the call begins, if it is to be a sample.
        self.values: list[tuple[str, Any]] | None = None
        #: The list or dictionary whose item is about to be updated.
        self.held: Any = None

    def take(self, entry: Entry, label: str, is_target: bool = False) -> None:
        self.inputs.append((entry, label))
        if is_target and entry.kind != SCALAR:
            self.target = entry, label

    def read(self, recorder: Recorder, arrays: list[Any], label: str, is_target: bool) -> None:
        for array in arrays:
            self.take(recorder.ledger.read(array, label), label, is_target)
            self.keys.append(id(array))

    def begin(self, recorder: Recorder, measure: bool) -> None:
        """All operands are there, and the operation itself comes next."""
        for entry, _ in self.inputs:
            self.reads += entry.current()
        if self.callee.shy:
            for key in self.keys:
                recorder.ledger.release(key)
        if measure and recorder.track_memory:
            self.resident = resident_bytes()
        clocks = recorder.local.clocks
        self.accounted, self.lost = clocks.accounted, clocks.lost
        self.start = perf_counter()

    @property
    def reads_arrays(self) -> bool:
        return any(entry.kind != SCALAR for entry, _ in self.inputs)

    def is_work(self, recorder: Recorder, results: list[Any], form: int) -> bool:
        """Whether it is work on arrays. Arithmetic on their scalars only passes them on."""
        ledger = recorder.ledger
        if form == SET or form == AUGMENTED:
            if self.target:
                return True
            if form == SET:
                return False
        if not self.callee.passive and self.reads_arrays:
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
        self,
        recorder: Recorder,
        frame: FrameType,
        shape: Shape,
        results: Sequence[Entry],
        end: float,
    ) -> Event:
        """The event. Its results get their new versions."""
        ledger, clocks, callee = recorder.ledger, recorder.local.clocks, self.callee
        place, parent = recorder.locate(frame)
        spot = self.spot_in(place, shape)
        elapsed = end - self.start
        own = max(elapsed - (clocks.accounted - self.accounted), 0.0)
        total = max(elapsed - (clocks.lost - self.lost), own)
        clocks.accounted += own
        clocks.work += 1
        event = Event(spot, ledger.next_id(), parent, end, total, own)
        event.reads = self.reads + clocks.returned_since(self.start)
        event.inputs = [entry.value for entry, _ in self.inputs if entry.value]
        labels = {id(entry): label for entry, label in self.inputs}
        written = {id(each) for each in results if callee.fills and id(each) in labels}
        target = self.target or (
            self.inputs[0] if callee.mutates and not results and labels else None
        )
        if target:
            written.add(id(target[0]))
            results = results if target[0] in results else [target[0], *results]
        if callee.shares and self.inputs and results and _is_alike(self.inputs[0][0], results[0]):
            results[0].memory = self.inputs[0][0].memory
        shared = {id(entry.memory) for entry, _ in self.inputs}
        names = (
            shape.targets
            if len(shape.targets) == len(results)
            else shape.targets[-1:] * len(results)
        )
        outputs, new_bytes = [], 0
        for index, entry in enumerate(results):
            is_written = id(entry) in written
            name = (names[index] if names else "") or (labels[id(entry)] if is_written else "")
            outputs.append(ledger.stamp(entry, spot, min(index, MAX_VALUES - 1), name, is_written))
            if id(entry.memory) not in shared:
                new_bytes += entry.value.bytes if entry.value and entry.value.device == "cpu" else 0
            elif not is_written and (shape.form != OPERATOR or id(entry) not in labels):
                # NumPy computes an operator's result in a temporary operand, which is no view.
                event.is_view = True
        event.outputs, event.writes = outputs, bool(written)
        if recorder.track_memory:
            event.memory = max(new_bytes, resident_bytes() - self.resident if self.resident else 0)
        return event


def _is_alike(first: Entry, second: Entry) -> bool:
    one, other = first.value, second.value
    return bool(one and other and (one.dtype, one.device) == (other.dtype, other.device))
