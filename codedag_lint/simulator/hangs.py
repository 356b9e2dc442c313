"""Describes who waits for whom, in a run that cannot go on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codedag_lint.simulator.matching import Board
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.messages import INIT, NEW_GROUP, Call, Site
from codedag_lint.simulator.outcome import Problem
from codedag_lint.simulator.wording import (
    MAX_GROUPS,
    Note,
    called,
    grouped,
    joined,
    last_matches,
    named,
    notes_at,
    precedence,
    problem,
)


class Waiter(NamedTuple):
    member: Member
    #: A call, or the key of a store.
    call: Call | str
    site: Site
    awaited: tuple[int, ...]


def waiters(board: Board, members: Sequence[Member]) -> list[Waiter]:
    return [
        Waiter(member, member.open[number], site, tuple(board.awaited(member, number)))
        for member in members
        for (number, site, *_), _ in member.waits
        if number in member.open
    ]


def _waiting(side: Sequence[Waiter]) -> str:
    call = side[0].call
    who = named((each.member for each in side), "waits")
    if isinstance(call, str):
        return f"{who} for the key `{call}` of a store"
    awaited = {rank for each in side for rank in each.awaited}
    is_any = call.operation == "recv" and call.root is None
    whom = " for any rank" if is_any else f" for {named(awaited)}" if awaited else ""
    tag = f" with tag {call.tag}" if call.tag and call.is_p2p else ""
    world = f" of a world of {len(call.group.members)}" if call.operation == INIT else ""
    return f"{who} in {called(call)}{tag}{world}{whom}"


def _sides(waiting: Sequence[Waiter]) -> list[list[Waiter]]:
    """A few ranks that wait for different peers are told apart. A crowd is not."""

    def place(each: Waiter) -> tuple[object, ...]:
        call = each.call
        return each.site, call if isinstance(call, str) else (call.operation, call.group, call.tag)

    exact = grouped(waiting, lambda each: (place(each), each.awaited))
    return exact if len(exact) <= 4 else grouped(waiting, place)


def waiting_notes(waiting: Sequence[Waiter]) -> Iterator[Note]:
    for side in _sides(waiting)[:MAX_GROUPS]:
        yield from notes_at(side[0].site, _waiting(side))
        call = side[0].call
        if not isinstance(call, str) and call.site != side[0].site:
            yield from notes_at(call.site, f"That {called(call)} was started here")


def _first(waiting: Sequence[Waiter]) -> Waiter:
    return min(
        waiting,
        key=lambda each: (False, []) if isinstance(each.call, str) else precedence(each.call),
    )


def _exit_site(member: Member) -> Site | None:
    """Where it chose to exit. `sys.exit(main())` says nothing of where `main` returned."""
    site = member.ended.site if member.ended else None
    if not site or not site.lines:
        return None
    before = member.last_call.site.lines if member.last_call else ()
    return None if site.lines[0][:2] in [line[:2] for line in before] else site


def _left_early(left: Sequence[Member], stranded: Sequence[Waiter], notes: list[Note]) -> Problem:
    first = _first(stranded)
    assert not isinstance(first.call, str)
    same = [each.member for each in stranded if each.site == first.site]
    message = (
        f"{named(left, 'has')} exited without the {called(first.call)} that "
        f"{named(same, 'waits')} in"
    )
    exits = [member for member in left if _exit_site(member)]
    for side in grouped(exits, _exit_site)[:MAX_GROUPS]:
        notes += notes_at(_exit_site(side[0]), named(side, "exits here"))
    silent = [member for member in left if member not in exits and member.last_call]
    for side in grouped(silent, lambda each: each.last_call and each.last_call.site)[:MAX_GROUPS]:
        call = side[0].last_call
        assert call
        notes += notes_at(call.site, named(side, f"makes no call after this {called(call)}"))
    site = _exit_site(exits[0]) if exits else first.site
    return problem("rank-exited-early", message, site, notes, last_matches([*same, *left]))


def explain(waiting: Sequence[Waiter], members: Sequence[Member]) -> Problem:
    ranks = {member.label: member for member in members if not member.is_launcher}
    gone = {rank for rank, member in ranks.items() if not member.is_live}

    def is_stranded(each: Waiter) -> bool:
        call = each.call
        if not isinstance(call, str) and call.operation == "recv":
            return bool(each.awaited) and gone.issuperset(each.awaited)
        return not gone.isdisjoint(each.awaited)

    notes = list(waiting_notes(waiting))
    if stranded := list(filter(is_stranded, waiting)):
        left = sorted(gone.intersection(rank for each in stranded for rank in each.awaited))
        return _left_early([ranks[rank] for rank in left], stranded, notes)
    message = f"Deadlock: {joined(list(map(_waiting, _sides(waiting))))}"
    if absent := {rank for each in waiting for rank in each.awaited} - set(ranks):
        message += f". Nothing starts {named(absent)}"
    first = _first(waiting)
    involved = [first.member, *members]
    return problem("rank-deadlock", message, first.site, notes, last_matches(involved))


def unanswered(board: Board, members: Sequence[Member]) -> Iterator[Problem]:
    """Calls that nobody waited for, and that the other ranks never made."""
    calls = [
        Waiter(member, call, call.site, tuple(board.awaited(member, number)))
        for member in members
        for number, call in member.open.items()
        if not isinstance(call, str) and call.operation != NEW_GROUP
    ]
    if calls:
        side = _sides(calls)[0]
        call, awaited = side[0].call, {rank for each in side for rank in each.awaited}
        assert not isinstance(call, str)
        callers = [each.member for each in side]
        message = (
            f"{named(awaited or [member.label for member in members], 'has')} exited without "
            f"matching the {called(call)} that {named(callers, 'starts')}"
        )
        notes = notes_at(call.site, named(callers, f"starts {called(call)}"))
        yield problem("rank-exited-early", message, call.site, notes, last_matches(callers))


def stalls(
    stalled: Sequence[Member], waiting: Sequence[Waiter], seconds: float
) -> Iterator[Problem]:
    """Ranks in one function are in one loop, at whichever of its lines they were caught."""

    def function(member: Member) -> object:
        lines = member.stack.lines if member.stack else ()
        return lines and (lines[0].filename, lines[0].function, lines[1:])

    for side in grouped(stalled, function)[:MAX_GROUPS]:
        first = side[0]
        where = f", in {first.innermost}" if first.innermost else ""
        message = f"{named(side, 'is')} still running{where} after {seconds:g} s without a call"
        if waiting:
            message += f", while {named((each.member for each in waiting), 'waits')}"
        site = first.stack if first.stack and first.stack.lines else None
        stacks = (
            notes_at(same[0].stack, named(same, "is here"))
            for same in grouped(side, lambda member: member.stack)[:MAX_GROUPS]
        )
        yield problem(
            "rank-stalled",
            f"{message}. If it is only slow, raise --timeout",
            site or (first.last_call and first.last_call.site),
            *stacks,
            waiting_notes(waiting),
            last_matches(side),
        )
