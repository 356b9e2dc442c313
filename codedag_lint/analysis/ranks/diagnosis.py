"""Says what is wrong with events, and where."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from codedag_lint.analysis import trees
from codedag_lint.analysis.ranks import shapes, worlds
from codedag_lint.analysis.ranks.events import (
    A_MESH,
    COLLECTIVES,
    Event,
    Guard,
    Kind,
    Problem,
    Site,
)
from codedag_lint.analysis.ranks.values import Mark, Value
from codedag_lint.analysis.ranks.worlds import ALL, COUNT, LARGE, UNSURE

UNEVEN = "uneven-iterations"
Notes = tuple[tuple[str, Site], ...]


def path(event: Event, start: Site | None = None) -> Notes:
    """The calls from `start` down to the event. The first is left out if it is `start`."""
    trail = event.trail[event.trail.index(start) :] if start in event.trail else event.trail
    notes = [(f"This calls `{b.scope.host.qualified_name}`", a) for a, b in pairwise(trail)]
    notes.append((f"{_capital(event.label)} is here", trail[-1]))
    return tuple(note for note in notes if note[1] != start)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _who(mask: int, marks: Mark) -> str:
    return "only a part of the ranks" if Mark.GUESS in marks else worlds.describe(mask)


def _guard_note(guard: Guard, present: int) -> tuple[str, Site]:
    if guard.on_data:
        return "This test depends on each rank's own data", guard.test
    if Mark.GUESS in guard.marks:
        return "This test differs by rank", guard.test
    going, rest = worlds.describe(present), worlds.describe(ALL & ~present)
    return f"Here {going} goes one way, and {rest} the other", guard.test


def _blamed(event: Event) -> Site:
    """The call under the guard. Under a decorator's guard, that of the decorated function."""
    trail = event.trail[event.trail.index(event.guarded) :] if event.guarded in event.trail else ()
    inside = (site for site in trail if not _only_passes_on(site))
    return next(inside, event.guarded or event.trail[0])


def _only_passes_on(site: Site) -> bool:
    """A decorator, or a wrapper's call of the function that its decorator was given."""
    node, outer = site.node, site.scope.host.parent
    if any(node in each.decorators for each in site.scope.children.values()):
        return True
    if (
        not isinstance(node, ast.Call)
        or outer is None
        or not isinstance(outer.node, trees.Function)
    ):
        return False
    return trees.last_name(node.func) in {each.arg for each in trees.parameters(outer.node)}


def _is_certain(event: Event) -> bool:
    """In a group whose members are not known, the ranks that are here may be all of them."""
    guard = event.guard
    if guard is None or not worlds.splits(event.mask, (event.members or ALL) & LARGE):
        return False
    is_optional = any(isinstance(each, tuple) for each in event.conditions)
    if guard.exit and is_optional and Mark.GUESS in guard.marks and not guard.on_data:
        return False  # The test for leaving and the test for calling may well exclude each other.
    if event.members is not None:
        return not (guard.on_data and event.kind is Kind.BUFFERS)
    if not event.group_text:
        return False
    if Mark.GROUP in guard.marks:
        return event.group_text in guard.test.text
    present = LARGE & (~guard.mask if guard.exit else guard.mask)
    return guard.on_data or (Mark.GUESS not in guard.marks and present.bit_count() == 1)


def of_unmatched(events: list[Event]) -> Iterator[Problem]:
    """`events` are those that only some ranks of their group have."""
    certain = [event for event in events if _is_certain(event)]
    by_test: dict[Site, list[Event]] = {}
    for event in certain:
        assert event.guard
        by_test.setdefault(event.guard.test, []).append(event)
    for first, *others in by_test.values():
        rival = next((each for each in others if not each.mask & first.mask), None)
        found = [_unmatched(each) for each in (first, *others)]
        if (
            rival
            and {first.kind, rival.kind} == {Kind.COLLECTIVE}
            and first.guard
            and not first.guard.on_data
        ):
            found = [of_order(first, rival)]
        for problem, event in zip(found, (first, *others), strict=False):
            yield problem._replace(entrance=event.trail[0])


def _unmatched(event: Event) -> Problem:
    guard = event.guard
    assert guard
    note = _guard_note(guard, event.mask)
    test = f"`{guard.test.text}`"
    if guard.exit and event.kind is not Kind.NEW_GROUP:
        notes = (note, *path(event))
        if guard.on_data:
            message = f"A rank can leave here on its own data, under {test}, "
            message += f"while the others wait in {event.label}"
            return Problem("data-dependent-skip", guard.exit, message, notes)
        who = _capital(_who(guard.mask, guard.marks))
        message = f"{who} can leave here under {test}, while the others wait in {event.label}"
        return Problem("rank-early-exit", guard.exit, message, notes)
    site = _blamed(event)
    notes = (note, *path(event, site))
    if guard.on_data:
        message = f"Whether a rank reaches {event.label} depends on its own data, under {test}"
        return Problem("data-dependent-skip", site, message, notes)
    who = _who(event.mask, guard.marks)
    who = f"only {who}" if who.startswith(("rank", "local", "the")) else who
    message = f"{_capital(who)} reaches {event.label}, under {test}"
    if event.kind is Kind.NEW_GROUP:
        return Problem(
            "new-group-subset", site, f"{message}, but non-members must call it too", notes
        )
    if event.kind is Kind.COLLECTIVE:
        return Problem("rank-guarded-collective", site, f"{message}, and waits for the rest", notes)
    message = f"{message}. It is a collective, so it waits for the rest"
    return Problem("rank-guarded-implicit-collective", site, message, notes)


def of_order(one: Event, other: Event) -> Problem:
    """Two events that different ranks are in at the same time."""
    if one.guard is None or other.guard is None:
        common, apart = (one, other) if one.guard is None else (other, one)
        assert apart.guard
        who = worlds.describe(apart.mask)
        message = f"The other ranks call {common.label} here while {who} waits in {apart.label}"
        notes = (_guard_note(apart.guard, apart.mask), *path(apart), *path(common, common.trail[0]))
        return Problem("collective-order-mismatch", common.trail[0], message, notes)
    one, other = sorted((one, other), key=lambda event: trees.start(_blamed(event).node))
    assert one.guard
    site, marks = _blamed(one), one.guard.marks
    rest = "the others are" if Mark.GUESS in marks else f"{worlds.describe(other.mask)} is"
    message = f"{_capital(_who(one.mask, marks))} is in {one.label} while {rest} in {other.label}"
    notes = (_guard_note(one.guard, one.mask), *path(one, site), *path(other, other.guarded))
    notes += ((f"The others reach {other.label} here", _blamed(other)),)
    return Problem("collective-order-mismatch", site, message, notes)


def of_arguments(events: list[Event]) -> Iterator[Problem]:
    """`events` are one collective, as each class of ranks calls it."""
    first = events[0]
    if first.members is None:
        return
    for name in dict(first.arguments):
        entries: list[object] = [UNSURE] * COUNT
        for event in events:
            lanes = dict(event.arguments).get(name, (UNSURE,) * COUNT)
            for lane in worlds.lanes_of(event.mask & first.members):
                entries[lane] = lanes[lane]
        among = LARGE if first.mask & LARGE else ALL
        if name == "shape":
            wrong = shapes.clash(tuple(entries), among)
        else:
            wrong = _difference(name, entries, among)
        if wrong:
            yield _disagreement(name, events, wrong)
            return


def _difference(name: str, entries: list[object], among: int) -> str:
    lanes = tuple(UNSURE if isinstance(e, tuple) and None in e else e for e in entries)
    if not worlds.certainly_differ(lanes, among):
        return ""
    large = (lanes[lane] for lane in worlds.lanes_of(LARGE))
    known = [(rank, each) for rank, each in enumerate(large) if each is not UNSURE]
    other = next(pair for pair in known if pair[1] != known[0][1])
    both = " and ".join(f"{each} on rank {rank}" for rank, each in (known[0], other))
    return f"needs the same `{name}` on all ranks, but has {both}"


def _disagreement(name: str, events: list[Event], wrong: str) -> Problem:
    first = events[0]
    site = _blamed(first) if len(events) > 1 else first.trail[-1]
    notes = tuple(("The other ranks call it here", _blamed(each)) for each in events[1:])
    rule = "shape-mismatch" if name == "shape" else "collective-arg-mismatch"
    rule = "new-group-subset" if first.kind is Kind.NEW_GROUP else rule
    return Problem(rule, site, f"{first.label} {wrong}", notes)


def of_loop(over: Site, items: Value, events: list[Event], *, joined: bool) -> Iterator[Problem]:
    counted = [
        event
        for event in events
        if event.kind in COLLECTIVES
        and event.kind is not Kind.BUFFERS
        and (event.members == ALL or event.group_text == A_MESH)
    ]
    counted = [each for each in counted if not (joined and each.kind is Kind.IMPLICIT)]
    if counted and items.ragged:
        label = counted[0].label
        message = f"Ranks can run this loop a different number of times, and each turn has {label}"
        yield Problem(UNEVEN, over, message, path(counted[0]))
    moving = [
        e for e in counted if e.kind is Kind.COLLECTIVE and not e.operation.endswith("barrier")
    ]
    if moving and Mark.UNORDERED in items.marks:
        label = moving[0].label
        message = f"Each process orders a set its own way, so {label} mixes up different items"
        yield Problem("collective-order-mismatch", over, message, path(moving[0]))


def of_skipped_batch(jump: Site, tried: list[Event]) -> Iterator[Problem]:
    """`tried` are the events of a block that one rank can leave for want of memory."""
    for event in [e for e in tried if "backward" in e.operation and e.mask == e.members == ALL][:1]:
        message = (
            f"A rank that runs out of memory leaves here, while the others wait in {event.label}"
        )
        yield Problem("data-dependent-skip", jump, message, path(event))
