"""Keeps the first calls of each stage apart, and adds the later ones to the last of those."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

from codedag_lint.tracing.events import Event, Spot

#: How many calls of one stage get a node of their own.
SEPARATE_CALLS = 24


@dataclass(eq=False, slots=True)
class _Calls:
    kept: int = 0
    last: Event | None = None
    #: The stages, with the number of the result, that a kept call has read from.
    sources: "set[tuple[_Calls, int]]" = field(default_factory=set)


class Unroller:
    def __init__(self) -> None:
        #: In the order in which they ended.
        self.events: list[Event] = []
        self._by_spot: dict[Spot, _Calls] = {}
        self._by_key: dict[object, _Calls] = {}
        #: The ids of the open calls in which a kept event ran.
        self._awaited: set[int] = set()

    def fresh(self) -> "Unroller":
        return Unroller()

    def __reduce__(self) -> tuple[Any, ...]:
        # Other threads go on adding.
        return Unroller, (), {"events": list(self.events)}

    def _calls_of(self, spot: Spot) -> _Calls:
        calls = self._by_spot[spot] = self._by_key.setdefault(spot.key, _Calls())
        return calls

    def add(self, event: Event) -> bool:
        by_spot = self._by_spot
        calls = by_spot.get(event.spot) or self._calls_of(event.spot)
        last, sources = calls.last, calls.sources
        known = len(sources)
        for version in event.reads:
            if spot := version.spot:
                sources.add((by_spot.get(spot) or self._calls_of(spot), version.output))
        # A call is also kept if it shows an edge that no other does.
        is_news = len(sources) > known or event.id in self._awaited
        if last is None or is_news or (calls.kept < SEPARATE_CALLS and event.total and event.count):
            self._awaited.discard(event.id)
            self._awaited.add(event.parent)
            calls.last = copy(event)  # It is added to, and other sinks have the same one.
            calls.kept += 1
            self.events.append(calls.last)
            return last is None and event.spot.kind != "function"
        last.count += event.count
        last.total += event.total
        last.own += event.own
        memory = event.memory
        if memory > last.memory:
            last.memory, memory = memory, last.memory
        last.more_memory += event.more_memory + memory
        return False

    def absorb(self, other: "Unroller") -> None:
        """Adds another process's events."""
        for event in other.events:
            self.add(event)
        self._by_spot.clear()
