"""One operation on its way: what it has read so far, and the event that it becomes.

This runs for every operation of a traced program, so the usual case makes few calls.
"""

from collections.abc import Sequence
from time import perf_counter
from types import FrameType
from typing import Any

from codedag_lint.tracing.arrays import IMAGE, KINDS, SCALAR
from codedag_lint.tracing.events import MAX_VALUES, Event, Spot, Version
from codedag_lint.tracing.ledger import Entry, Ledger
from codedag_lint.tracing.monitors import resident_bytes
from codedag_lint.tracing.naming import Callee
from codedag_lint.tracing.places import Place
from codedag_lint.tracing.recorder import Clocks, Recorder
from codedag_lint.tracing.shapes import AUGMENTED, CALL, OPERATOR, SET, Shape
from codedag_lint.tracing.trace import Value

_MAX_PASSED_ON = 8


class Operation:
    __slots__ = (
        *("accounted", "callee", "clocks", "held", "inputs", "lost", "reads"),
        *("reads_arrays", "resident", "seen", "start", "target", "values"),
    )
    #: These are set when it begins.
    reads: list[Version]
    seen: list[Value]
    clocks: Clocks
    start: float
    accounted: float
    lost: float
    resident: int

    def __init__(self, callee: Callee) -> None:
        self.callee = callee
        #: Each with its label.
        self.inputs: list[tuple[Entry, str]] = []
        #: Whether any input is more than a NumPy scalar.
        self.reads_arrays = False
        self.target: Entry | None = None
        #: The operands themselves, until the call begins, if it is to be a sample.
        self.values: list[tuple[str, Any]] | None = None
        #: The list or dictionary whose item is about to be updated.
        self.held: Any = None

    def read(self, ledger: Ledger, array: Any, kind: int, label: str, is_target: bool) -> None:
        """An array that is new here was made out of sight, unless it is a view of a known one."""
        entry = ledger.entries.get(id(array))
        if entry is None or entry.kind != kind:
            entry = ledger.add(array, kind)
        if not entry.versions and kind <= IMAGE:
            entry.versions = (Version(ledger.next_id(), None, 0, entry.value, label),)
        self.inputs.append((entry, label))
        if kind != SCALAR:
            self.reads_arrays = True
            if is_target:
                self.target = entry
        if self.callee.shy:
            ledger.release(id(array))

    def begin(self, recorder: Recorder, measure: bool) -> None:
        """All operands are there, and the operation itself comes next."""
        self.reads, self.seen = [], []
        for entry, _ in self.inputs:
            self.reads += entry.versions if entry.memory[0] is None else entry.current()
            self.seen.append(entry.value)
        self.clocks = clocks = recorder.local.clocks
        self.resident = recorder.resident() if measure else 0
        self.accounted = clocks.accounted
        self.lost = clocks.lost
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
                ledger.add(result, SCALAR).versions = list(sources.values())[-_MAX_PASSED_ON:]
        return False

    def spot_in(self, place: Place, shape: Shape) -> Spot:
        name = self.callee.name
        spot = place.spots.get((shape, name))
        if spot is None:
            kind: Any = "call" if shape.form == CALL else "operator"
            spot = place.new_spot(kind, name, shape.span, name.rpartition(".")[0], shape.targets)
            spot = place.spots.setdefault((shape, name), spot)
        return spot

    def finish(
        self, recorder: Recorder, frame: FrameType, shape: Shape, results: list[Entry], end: float
    ) -> None:
        """Records it. Its results get their new versions."""
        clocks, ledger, callee = self.clocks, recorder.ledger, self.callee
        around = recorder.live.get(id(frame)) or recorder.locate(frame)
        spot = around.place.spots.get((shape, callee.name)) or self.spot_in(around.place, shape)
        own = total = end - self.start
        if clocks.accounted != self.accounted:
            own, total = clocks.shares(own, self.accounted, self.lost)
        if clocks.returns:
            self.reads += clocks.returned_since(self.start)
        event = Event(spot, ledger.next_id(), around.id, end, total, own, 1, self.reads, self.seen)
        if self.target or callee.mutates or callee.shares:
            self._add_side_effects(results)
        new_bytes = self._stamp(ledger, event, shape, results)
        if recorder.track_memory:
            grown = self.resident and resident_bytes() - self.resident
            event.memory = grown if grown > new_bytes else new_bytes
        recorder.emit(event)
        clocks.work += 1
        lost = perf_counter() - end
        clocks.accounted += own + lost
        clocks.lost += lost

    def _add_side_effects(self, results: list[Entry]) -> None:
        """What it has written into is a result too, and a result may share memory unseen."""
        first = self.inputs[0][0] if self.inputs else None
        if self.callee.mutates and not results:
            self.target = self.target or first
        if self.target and self.target not in results:
            results.insert(0, self.target)
        if self.callee.shares and first and results and _is_alike(first.value, results[0].value):
            results[0].memory = first.memory

    def _stamp(self, ledger: Ledger, event: Event, shape: Shape, results: list[Entry]) -> int:
        """Gives the event its outputs, and returns the bytes of those that are new."""
        names = shape.targets
        is_paired = len(names) == len(results)
        outputs: list[Version] = []
        event.outputs = outputs
        new_bytes = index = 0
        for entry in results:
            name = names[index] if is_paired else names[-1] if names else ""
            output = index if index < MAX_VALUES else MAX_VALUES - 1
            version = Version(ledger.next_id(), event.spot, output, entry.value, name)
            is_view = False
            for each, label in self.inputs:
                if each is entry:
                    if entry is self.target or self.callee.fills:
                        event.writes, entry.memory[0], version.name = True, version, name or label
                    else:
                        # NumPy may compute an operator's result in a temporary operand.
                        event.is_view = shape.form != OPERATOR
                    break
                if each.memory is entry.memory:
                    is_view = True
            else:
                if is_view:
                    event.is_view = True
                elif entry.value.device == "cpu":
                    new_bytes += entry.value.bytes
            entry.versions = (version,)
            outputs.append(version)
            index += 1  # noqa: SIM113 - `enumerate` costs more than the usual single turn.
        return new_bytes


def _is_alike(one: Value, other: Value) -> bool:
    return (one.dtype, one.device) == (other.dtype, other.device)
