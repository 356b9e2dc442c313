"""Adds events up by stage, and makes one trace of what all processes have added up."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace
from statistics import median_low
from typing import Any

from codedag_lint.tracing.events import MAX_VALUES, Event, Spot
from codedag_lint.tracing.session import Part
from codedag_lint.tracing.trace import Flow, Loader, Stage, Trace, Value

#: The median is that of at most this many calls, evenly spread over the run.
_MAX_TIMES = 128
#: A repeated function without array work is a stage from this own time, and this share of the run.
_SLOW_SECONDS, _SLOW_SHARE = 0.1, 0.02


class _Tally:
    def __init__(self, at: float) -> None:
        self.at = at
        self.calls = self.timed = self.memory = self.input_bytes = self.output_bytes = 0
        self.total = self.own = 0.0
        #: What the first calls of the later processes took beyond their usual time.
        self.restarts = 0.0
        self.times: list[float] = []
        self.stride = 1
        self.inputs: Sequence[Value] = ()
        self.outputs: dict[int, Value] = {}
        self.writes = self.is_view = False

    def add(self, event: Event) -> None:
        self.calls += event.count
        self.total += event.total
        self.own += event.own
        if event.count == 1 and event.total:
            if not self.timed % self.stride:
                self._time(event.total)
            self.timed += 1
        if event.memory > self.memory:
            self.memory = event.memory
        if event.inputs:
            self.inputs = event.inputs
            for value in event.inputs:
                self.input_bytes += value.bytes
        if event.outputs:
            for version in event.outputs:
                self.output_bytes += version.value.bytes
                # A flow may name any output that a call has had.
                self.outputs[version.output] = version.value
            self.writes |= event.writes
            self.is_view = event.is_view

    def _time(self, seconds: float) -> None:
        self.times.append(seconds)
        if len(self.times) > _MAX_TIMES:
            self.times, self.stride = self.times[::2], self.stride * 2

    def absorb(self, other: "_Tally") -> None:
        """Adds that of a later process."""
        if self.times and other.times:
            self.restarts += max(other.times[0] - median_low(other.times), 0)
        for name in ("calls", "timed", "total", "own", "restarts", "input_bytes", "output_bytes"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.at, self.memory = min(self.at, other.at), max(self.memory, other.memory)
        self.inputs, self.outputs = other.inputs or self.inputs, self.outputs | other.outputs
        self.writes, self.is_view = self.writes or other.writes, self.is_view or other.is_view
        stride = max(self.stride, other.stride)
        self.times, self.stride = self.times[:: stride // self.stride], stride
        for index, seconds in enumerate(other.times, self.timed):
            if not self.times or not index % (self.stride // other.stride):
                self._time(seconds)


class Folder:
    def __init__(self) -> None:
        self.tallies: dict[Spot, _Tally] = {}
        #: The count and the bytes, by producer, output and consumer.
        self.flows: dict[tuple[Spot, int, Spot], list[int]] = {}

    def fresh(self) -> "Folder":
        return Folder()

    def __getstate__(self) -> dict[str, Any]:
        # Other threads go on adding.
        return {"tallies": dict(self.tallies), "flows": dict(self.flows)}

    def add(self, event: Event) -> bool:
        tally = self.tallies.get(event.spot)
        is_new = tally is None
        if tally is None:
            tally = self.tallies.setdefault(event.spot, _Tally(event.at))
        tally.add(event)
        consumer = event.feeds or event.spot
        counted = set()
        for version in event.reads:
            if version.spot and version.id not in counted:
                counted.add(version.id)
                key = version.spot, version.output, consumer
                flow = self.flows.get(key) or self.flows.setdefault(key, [0, 0])
                flow[0] += 1
                flow[1] += version.value.bytes
        return is_new and event.spot.kind != "function"


class Sum:
    """All processes together. There may be no end of them, so it takes one at a time."""

    def __init__(self) -> None:
        self._spots: dict[object, Spot] = {}
        self.tallies: dict[Spot, _Tally] = {}
        self.flows: dict[tuple[Spot, int, Spot], list[int]] = {}
        self.loaders: dict[Spot, Loader] = {}
        self.notes: dict[str, None] = {}

    def _own(self, spot: Spot) -> Spot:
        if spot.key not in self._spots:
            self._spots[spot.key] = replace(spot, parent=spot.parent and self._own(spot.parent))
        return self._spots[spot.key]

    def add(self, part: Part) -> None:
        for spot, tally in part.sink.tallies.items():
            if (known := self.tallies.setdefault(self._own(spot), tally)) is not tally:
                known.absorb(tally)
        for (producer, output, consumer), (count, size) in part.sink.flows.items():
            flow = self.flows.setdefault((self._own(producer), output, self._own(consumer)), [0, 0])
            flow[:] = flow[0] + count, flow[1] + size
        for spot, loader in part.loaders.items():
            if (first := self.loaders.setdefault(self._own(spot), loader)) is not loader:
                first.batches += loader.batches
                first.samples += loader.samples
                first.loop_seconds += loader.loop_seconds
                first.start_seconds += loader.start_seconds
        self.notes |= dict.fromkeys(part.notes)


def _stage(number: int, spot: Spot, tally: _Tally) -> Stage:
    stage = Stage(number, spot.kind, spot.name, spot.path, *spot.span, spot.process, spot.in_loader)
    stage.target = ", ".join(filter(None, spot.targets))
    stage.calls = tally.calls if spot.kind == "loader" else max(tally.calls, 1)
    stage.total_seconds, stage.own_seconds = tally.total, tally.own
    if tally.times:
        stage.first_seconds = tally.times[0] + tally.restarts
        stage.median_seconds = median_low(tally.times)
    stage.memory_bytes, stage.writes, stage.is_view = tally.memory, tally.writes, tally.is_view
    stage.input_bytes, stage.output_bytes = tally.input_bytes, tally.output_bytes
    stage.inputs = [replace(each) for each in tally.inputs[:MAX_VALUES]]
    stage.outputs = [replace(tally.outputs[index]) for index in sorted(tally.outputs)]
    return stage


def _around(spot: Spot | None) -> Iterable[Spot]:
    while spot:
        yield spot
        spot = spot.parent


def _slow(spots: list[Spot], whole: Sum) -> Iterable[Spot]:
    """Those that may hold up a pipeline. One that ran once is more likely to be set-up."""
    tallies = {spot: tally for spot in spots if (tally := whole.tallies[spot]).calls > 1}
    least = max(_SLOW_SECONDS, _SLOW_SHARE * sum(each.own for each in tallies.values()))
    return (spot for spot, tally in tallies.items() if tally.own > least)


def fill(trace: Trace, whole: Sum) -> None:
    """Gives the trace its stages, flows, loaders and notes."""
    ends = [end for flow in whole.flows for end in (flow[0], flow[2])]
    work = sorted(whole.tallies, key=lambda spot: whole.tallies[spot].at)
    stages: dict[Spot, Stage] = {}
    arrays = [each for each in work if each.kind != "function"]
    for spot in (*arrays, *ends, *(_slow(work, whole) if arrays else ())):
        for each in reversed(list(_around(spot))):
            if each not in stages:
                stage = stages[each] = _stage(len(stages), each, whole.tallies.get(each, _Tally(0)))
                stage.parent = stages[each.parent].id if each.parent else None
    for spot in work:
        # Any other function without work on arrays is part of its caller's own time.
        kept = next((stages[each] for each in _around(spot) if each in stages), None)
        if spot not in stages and kept and kept.process == spot.process:
            kept.own_seconds += whole.tallies[spot].own
    trace.stages = list(stages.values())
    _cover_open_calls(trace.stages)
    flows = [
        Flow(stages[producer].id, stages[consumer].id, output, *amounts)
        for (producer, output, consumer), amounts in whole.flows.items()
        if output < len(stages[producer].outputs)
    ]
    trace.flows = sorted(flows, key=astuple)
    loaders = whole.loaders.items()
    trace.loaders = [replace(each, stage=stages[at].id) for at, each in loaders if at in stages]
    trace.notes += whole.notes


def _cover_open_calls(stages: list[Stage]) -> None:
    """A function that was running when its process was killed has reported no time."""
    inside = [0.0] * len(stages)
    for stage in reversed(stages):
        if not stage.total_seconds:
            stage.total_seconds = stage.own_seconds + inside[stage.id]
        if stage.parent is not None and stages[stage.parent].process == stage.process:
            inside[stage.parent] += stage.total_seconds
