"""Adds events up by stage, and makes one trace of what all processes have added up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from codedag_lint.tracing.events import MAX_VALUES, Event, Spot
from codedag_lint.tracing.session import Part
from codedag_lint.tracing.trace import Flow, Loader, Stage, Trace, Value

#: The median is that of at most this many calls, evenly spread over the run.
_MAX_TIMES = 128


class _Tally:
    def __init__(self, at: float) -> None:
        self.at = at
        self.calls = self.timed = self.memory = self.input_bytes = self.output_bytes = 0
        self.total = self.own = self.first = 0.0
        self.times: list[float] = []
        self.stride = 1
        self.inputs: Sequence[Value] = ()
        self.outputs: Sequence[Value] = ()
        self.writes = self.is_view = False

    def add(self, event: Event) -> None:
        self.calls += event.count
        self.total += event.total
        self.own += event.own
        if event.count == 1 and event.total:
            self._time(event.total)
        if event.memory > self.memory:
            self.memory = event.memory
        if event.inputs:
            self.inputs = event.inputs[:MAX_VALUES]
            for value in event.inputs:
                self.input_bytes += value.bytes
        if event.outputs:
            outputs = [each.value for each in event.outputs if each.value]
            for value in outputs:
                self.output_bytes += value.bytes
            # A flow may name any output that a call has had.
            self.outputs = [*outputs[:MAX_VALUES], *self.outputs[len(outputs) :]]
            self.writes |= event.writes
            self.is_view = event.is_view

    def _time(self, seconds: float) -> None:
        if not self.timed:
            self.first = seconds
        if not self.timed % self.stride:
            self.times.append(seconds)
            if len(self.times) > _MAX_TIMES:
                self.times, self.stride = self.times[::2], self.stride * 2
        self.timed += 1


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
        for version in {each.id: each for each in event.reads}.values():
            if version.spot:
                flow = self.flows.setdefault((version.spot, version.output, consumer), [0, 0])
                flow[0] += 1
                flow[1] += version.value.bytes if version.value else 0
        return is_new and event.spot.kind != "function"


def _median(tallies: list[_Tally]) -> float:
    weighted = sorted((seconds, each.stride) for each in tallies for seconds in each.times)
    left = sum(weight for _, weight in weighted) / 2
    for seconds, weight in weighted:
        left -= weight
        if left <= 0:
            return seconds
    return 0.0


def _stage(number: int, spot: Spot, tallies: list[_Tally]) -> Stage:
    stage = Stage(number, spot.kind, spot.name, spot.path, *spot.span, spot.process, spot.in_loader)
    stage.target = ", ".join(filter(None, spot.targets))
    stage.median_seconds = _median(tallies)
    stage.first_seconds = tallies[0].first if tallies else 0.0
    for each in tallies:
        stage.calls += each.calls
        stage.total_seconds += each.total
        stage.own_seconds += each.own
        stage.memory_bytes = max(stage.memory_bytes, each.memory)
        stage.input_bytes += each.input_bytes
        stage.output_bytes += each.output_bytes
        stage.inputs = list(each.inputs or stage.inputs)
        stage.outputs = [*each.outputs, *stage.outputs[len(each.outputs) :]]
        stage.writes |= each.writes
        stage.is_view |= each.is_view
    if spot.kind != "loader":
        stage.calls = max(stage.calls, 1)
    return stage


def _around(spot: Spot | None) -> Iterable[Spot]:
    while spot:
        yield spot
        spot = spot.parent


def fill(trace: Trace, parts: Sequence[Part]) -> None:
    """Gives the trace the stages, flows, loaders and notes of these processes."""
    tallies: dict[Any, list[_Tally]] = defaultdict(list)
    spots: dict[Any, Spot] = {}
    for part in parts:
        for spot, tally in part.sink.tallies.items():
            tallies[spot.key].append(tally)
            spots[spot.key] = spot
    ends = [end for part in parts for flow in part.sink.flows for end in (flow[0], flow[2])]
    work = sorted(spots.values(), key=lambda spot: min(each.at for each in tallies[spot.key]))
    stages: dict[Any, Stage] = {}
    for spot in (*(each for each in work if each.kind != "function"), *ends):
        for each in reversed(list(_around(spot))):
            if each.key not in stages:
                stage = stages[each.key] = _stage(len(stages), each, tallies[each.key])
                stage.parent = stages[each.parent.key].id if each.parent else None
    for spot in work:
        # A function without work on arrays is part of its caller's own time.
        kept = next((stages[each.key] for each in _around(spot) if each.key in stages), None)
        if spot.key not in stages and kept and kept.process == spot.process:
            kept.own_seconds += sum(each.own for each in tallies[spot.key])
    trace.stages = list(stages.values())
    _cover_open_calls(trace.stages)
    trace.flows = _flows(parts, stages)
    trace.loaders = _loaders(parts, stages)
    trace.notes += dict.fromkeys(note for part in parts for note in part.notes)


def _cover_open_calls(stages: list[Stage]) -> None:
    """A function that was running when its process was killed has reported no time."""
    inside = [0.0] * len(stages)
    for stage in reversed(stages):
        if not stage.total_seconds:
            stage.total_seconds = stage.own_seconds + inside[stage.id]
        if stage.parent is not None and stages[stage.parent].process == stage.process:
            inside[stage.parent] += stage.total_seconds


def _flows(parts: Sequence[Part], stages: dict[Any, Stage]) -> list[Flow]:
    flows: dict[tuple[int, int, int], Flow] = {}
    for part in parts:
        for (producer, output, consumer), (count, size) in part.sink.flows.items():
            if output < len(stages[producer.key].outputs):
                key = stages[producer.key].id, stages[consumer.key].id, output
                flow = flows.setdefault(key, Flow(*key))
                flow.count += count
                flow.bytes += size
    return [flows[key] for key in sorted(flows)]


def _loaders(parts: Sequence[Part], stages: dict[Any, Stage]) -> list[Loader]:
    loaders: dict[int, Loader] = {}
    for part in parts:
        for spot, loader in part.loaders.items():
            if spot.key not in stages:
                continue
            number = stages[spot.key].id
            if number in loaders:
                loaders[number].batches += loader.batches
                loaders[number].samples += loader.samples
                loaders[number].loop_seconds += loader.loop_seconds
            else:
                loaders[number] = replace(loader, stage=number)
    return list(loaders.values())
