"""The graph of single calls that `EnhancedTracer` shows. It has no cycle."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from codedag_lint.graph.builder import DAGBuilder
from codedag_lint.graph.dag import CALLS, CREATES, PRODUCES, USES
from codedag_lint.tracing import graphs
from codedag_lint.tracing.arrays import unknown_value
from codedag_lint.tracing.events import MAX_VALUES, Event, Spot, Version

#: A call path, and the variables that stand for a value.
Path = tuple[str, ...]
Variables = tuple[int, ...]


class CallGraph:
    """An operation that is not shown gives its time to its function, and passes its inputs on."""

    def __init__(self, builder: DAGBuilder, is_shown: Callable[[Spot], bool], start: Path) -> None:
        self._builder, self._is_shown, self._start = builder, is_shown, start
        #: By the id of an event or a version, and by stage for those that were only added up.
        self._callers: dict[object, int] = {}
        self._variables: dict[object, Variables] = {}
        self._versions: Counter[str] = Counter()

    def add(self, events: Iterable[Event]) -> None:
        shown: dict[Spot, bool] = {}
        for event in sorted(events, key=lambda each: each.at):
            if event.spot not in shown:
                shown[event.spot] = self._is_shown(event.spot)
            if shown[event.spot]:
                self._add_shown(event)
            else:
                self._add_hidden(event)

    def _caller(self, event: Event) -> int | None:
        caller, around = self._callers.get(event.parent), event.spot.parent
        while caller is None and around:
            caller, around = self._callers.get(around.key), around.parent
        return caller

    def _inputs(self, event: Event, is_shown: bool) -> Variables:
        found = [node for each in event.reads for node in self._variables_of(each, is_shown)]
        if event.spot.kind == "loader" and event.count:
            key = "batch", event.spot.key
            found += self._variables.get((*key, event.indices)) or self._variables.get(key, ())
        return tuple(dict.fromkeys(found))

    def _variables_of(self, version: Version, is_shown: bool) -> Variables:
        found = self._variables.get(version.id)
        if found is None and version.spot:
            found = self._variables.get((version.spot.key, version.output))
        if not found and is_shown:
            found = self._variables[version.id] = (self._add_variable(version),)
        return found or ()

    def _add_variable(self, version: Version) -> int:
        name = version.name or graphs.TEMPORARY
        self._versions[name] += 1
        snapshot = graphs.snapshot(version.value)
        return self._builder.add_variable_node(name, self._versions[name] - 1, snapshot)

    def _bind(self, event: Event, version: Version, variables: Variables) -> None:
        self._variables[version.id] = self._variables[event.spot.key, version.output] = variables

    def _send(self, event: Event, loader: Spot, variables: Variables) -> None:
        key = "batch", loader.key
        self._variables[key] = self._variables[*key, event.indices] = variables

    def _add_hidden(self, event: Event) -> None:
        inputs, caller = self._inputs(event, is_shown=False), self._caller(event)
        for version in event.outputs:
            self._bind(event, version, inputs[-MAX_VALUES:])
        if event.feeds:
            self._send(event, event.feeds, inputs)
        if caller is None:
            return
        self._callers[event.id] = caller
        node = self._builder.dag.nodes[caller]
        if node.attributes["process"] == event.spot.process:
            node.performance["execution_time"] += event.own
            node.performance["execution_time_ms"] = node.performance["execution_time"] * 1000

    def _add_shown(self, event: Event) -> None:
        builder, spot = self._builder, event.spot
        inputs = self._inputs(event, is_shown=True)
        total = None if spot.kind == "operator" else event.total
        performance = graphs.performance(event.own, total, event.memory, event.count)
        performance["memory_usage"] += event.more_memory
        node_type = graphs.node_type(spot.kind)
        node = builder.add_node(spot.name, node_type, performance, self._attributes(event))
        if (caller := self._caller(event)) is not None:
            builder.add_edge(caller, node, CALLS)
        if spot.kind == "function":
            self._callers[event.id] = self._callers[spot.key] = node
        for variable in inputs:
            builder.add_edge(variable, node, USES)
        for version in event.outputs:
            variable = self._add_variable(version)
            builder.add_edge(node, variable, PRODUCES if inputs else CREATES)
            self._bind(event, version, (variable,))
        if event.feeds:
            variable = self._add_variable(Version(0, spot, 0, unknown_value(), "batch"))
            builder.add_edge(node, variable, PRODUCES if inputs else CREATES)
            self._send(event, event.feeds, (variable,))

    def _attributes(self, event: Event) -> dict[str, Any]:
        spot, skipped = event.spot, len(self._start)
        path = spot.path[skipped:] if spot.path[:skipped] == self._start else spot.path
        found = graphs.attributes(path, spot.name, spot.span, spot.process, spot.in_loader)
        found |= {"kind": spot.kind, "module": spot.module}
        if spot.kind in ("call", "operator"):
            found |= {"writes": event.writes, "is_view": event.is_view}
        if event.indices:
            found["indices"] = list(event.indices)
        return found
