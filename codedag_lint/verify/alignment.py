"""Pairs the events of two runs, however their threads and workers were scheduled."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from codedag_lint.verify.events import Event, Kind, Lane


class Pair(NamedTuple):
    """Unless both are there and have one site, the control flow differs."""

    golden: Event | None
    actual: Event | None

    @property
    def is_aligned(self) -> bool:
        return bool(self.golden and self.actual and self.golden.site == self.actual.site)

    @property
    def event(self) -> Event:
        found = self.golden or self.actual
        assert found
        return found


def _groups(events: Sequence[Event]) -> dict[Hashable, list[Event]]:
    groups = defaultdict(list)
    for event in events:
        process = event.process if event.lane in (Lane.LOADER, Lane.NESTED) else None
        # A script may save by the clock, so a save's place among the other events is free.
        is_placed = event.lane in (Lane.MAIN, Lane.LOADER) and event.site.kind != Kind.SAVED
        site = None if is_placed else event.site
        if event.lane != Lane.UNPAIRED:
            groups[event.lane, process, site].append(event)
    return groups  # type: ignore[return-value]


def _in_sequence(golden: list[Event], actual: list[Event]) -> Iterator[Pair]:
    for pair in map(Pair._make, zip_longest(golden, actual)):
        yield pair
        if not pair.is_aligned:
            return


def _by_content(golden: list[Event], actual: list[Event]) -> Iterator[Pair]:
    """Equal results go together, and each other one goes with the nearest that is left."""
    unpaired: dict[Hashable, list[Event]] = defaultdict(list)
    for event in reversed(actual):
        unpaired[tuple(event.values.items())].append(event)
    others = []
    for event in golden:
        if equal := unpaired[tuple(event.values.items())]:
            yield Pair(event, equal.pop())
        else:
            others.append(event)
    left = [event for events in unpaired.values() for event in events]
    sketches, free = np.array([event.sketch for event in left]), np.arange(len(left))
    for event in others:
        if not free.size:
            yield Pair(event, None)
            continue
        with np.errstate(all="ignore"):
            nearest = np.abs(sketches[free] - event.sketch).max(axis=1).argmin()
        yield Pair(event, left[free[nearest]])
        free = np.delete(free, nearest)
    yield from (Pair(None, left[index]) for index in free)


def _lost_checkpoints(ours: Sequence[Event], theirs: Sequence[Event]) -> Iterator[Event]:
    """Where single calls may go unpaired, a checkpoint must at least be reached."""
    reached = {event.site for event in theirs}
    for event in ours:
        is_loose = event.lane in (Lane.LOADER, Lane.DAEMON)
        if is_loose and event.site.kind == Kind.CHECKPOINT and event.site not in reached:
            reached.add(event.site)
            yield event


def _counts(pair: Pair) -> bool:
    """A worker or a daemon may have been stopped a little sooner in one of the runs."""
    event = pair.event
    is_whole = event.lane in (Lane.MAIN, Lane.SHARED)
    return all(pair) or is_whole or (event.lane == Lane.LOADER and not event.process)


def align(golden: Sequence[Event], actual: Sequence[Event]) -> list[Pair]:
    """In the golden run's order."""
    theirs, ours = _groups(golden), _groups(actual)
    pairs = [Pair(event, None) for event in _lost_checkpoints(golden, actual)]
    pairs += [Pair(None, event) for event in _lost_checkpoints(actual, golden)]
    for key in theirs | ours:
        both = theirs.get(key, []), ours.get(key, [])
        lane = (both[0] or both[1])[0].lane
        found = (_by_content if lane in (Lane.SHARED, Lane.DAEMON) else _in_sequence)(*both)
        pairs += filter(_counts, found)
    return sorted(pairs, key=lambda pair: (pair.golden is None, pair.event.time))
