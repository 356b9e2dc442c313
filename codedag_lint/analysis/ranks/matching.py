"""Pairs the collectives that some ranks call with those that the others call."""

from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis.ranks import diagnosis, worlds
from codedag_lint.analysis.ranks.events import COLLECTIVES, Event, Kind, Problem
from codedag_lint.analysis.ranks.state import OVERFLOW
from codedag_lint.analysis.ranks.worlds import ALL, LARGE


class Settled(NamedTuple):
    #: The events, with one for all ranks in place of each set that matched.
    events: list[Event]
    problems: list[Problem]
    #: No event is left that only some ranks of its group have.
    whole: bool


def is_partial(event: Event) -> bool:
    members = ALL if event.members is None else event.members
    return event.kind in COLLECTIVES and worlds.splits(event.mask, members)


def _covers(events: list[Event]) -> bool:
    members = events[0].members or ALL
    masks = [each.mask for each in events]
    mask = worlds.union(masks)
    is_whole = not worlds.splits(mask, members & LARGE) and bool(mask & LARGE)
    return is_whole or worlds.is_for_two(masks)


def _sort(event: Event) -> tuple[object, ...]:
    return event.identity, event.members, event.group_text


def _without_alternatives(events: list[Event]) -> list[Event]:
    """In `if rank == 0 and cached: ... else: ...`, rank 0 makes either call, and not both."""
    optional: dict[object, int] = {}
    for event in events:
        if event.optional and event.kind in COLLECTIVES and not is_partial(event):
            optional[_sort(event)] = optional.get(_sort(event), 0) | event.optional
    if not optional:
        return events
    kept, replaced = [], set()
    for event in events:
        if is_partial(event) and not event.mask & ~optional.get(_sort(event), 0):
            replaced.add(_sort(event))
        else:
            kept.append(event)
    return [each._replace(optional=0) if _sort(each) in replaced else each for each in kept]


def settle(events: list[Event]) -> Settled:
    events = _without_alternatives(events)
    partial = [index for index, event in enumerate(events) if is_partial(event)]
    if not partial:
        return Settled(events, [], True)
    opaque = [each for each in events if each.kind is Kind.OPAQUE]
    if any(each.operation == OVERFLOW for each in opaque):
        return Settled([_for_all(each) for each in events], [], True)
    sets: dict[object, list[int]] = {}
    for index in partial:
        sets.setdefault(_sort(events[index]), []).append(index)
    matched: list[list[int]] = []
    forgiven: list[list[int]] = []
    for indices in sets.values():
        alike = [events[index] for index in indices]
        if _is_excused(alike, opaque):
            forgiven.append(indices)
        else:
            matched += [
                each for each in _slots(events, indices) if _covers([events[i] for i in each])
            ]
    whole = sum(map(len, matched + forgiven)) == len(partial)
    order = (
        list(_order(events, {i for each in matched for i in each}))
        if whole and not forgiven
        else []
    )
    problems = order or [
        problem for each in matched for problem in diagnosis.of_arguments([events[i] for i in each])
    ]
    dropped = {index for each in matched + forgiven for index in each[1:]}
    firsts = {each[0] for each in matched + forgiven}
    kept = [(i, event) for i, event in enumerate(events) if i not in dropped]
    return Settled([_for_all(e) if i in firsts else e for i, e in kept], problems, whole)


def _for_all(event: Event) -> Event:
    return event._replace(mask=ALL, optional=0, guard=None, guarded=None, arguments=())


def _is_excused(alike: list[Event], opaque: list[Event]) -> bool:
    """Whether the other ranks may have a counterpart that cannot be counted."""
    mask = worlds.union(each.mask for each in alike)
    others = worlds.union(each.mask for each in opaque if worlds.splits(each.mask))
    if others & ~mask and not worlds.splits(mask | others):
        return True
    on_data = {each.guard.test for each in alike if each.guard and each.guard.on_data}
    uncounted = len({each.conditions for each in alike}) > 1
    return (uncounted or len(on_data) > 1) and _covers(alike)


def _slots(events: list[Event], indices: list[int]) -> list[list[int]]:
    """Each rank's first call goes with the others' first, its second with their second."""
    slots: list[list[int]] = []
    for index in indices:
        for slot in slots:
            if not any(events[each].mask & events[index].mask for each in slot):
                slot.append(index)
                break
        else:
            slots.append([index])
    return slots


def _order(events: list[Event], paired: set[int]) -> Iterator[Problem]:
    """All have a partner. Does every rank come to them in one order?"""
    if not paired:
        return
    first, last = min(paired), max(paired)
    if len({events[index].conditions for index in paired}) > 1:
        return
    span = [e for e in events[first : last + 1] if e.kind in COLLECTIVES and e.members == ALL]
    span = [each for each in span if each.kind is not Kind.BUFFERS]
    leader, *others = ([e for e in span if e.mask >> lane & 1] for lane in worlds.lanes_of(LARGE))
    for other in others:
        for one, two in zip(leader, other, strict=False):
            if one.identity != two.identity:
                yield diagnosis.of_order(one, two)
                return
