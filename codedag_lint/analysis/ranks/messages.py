"""Plays sends and receives through, to see whether every rank comes to its end."""

from collections.abc import Iterator
from operator import eq
from typing import NamedTuple

from codedag_lint.analysis.ranks import diagnosis, worlds
from codedag_lint.analysis.ranks.events import POINT_TO_POINT, Event, Kind, Problem
from codedag_lint.analysis.ranks.values import Mark
from codedag_lint.analysis.ranks.worlds import ALL, UNSURE


class _Step(NamedTuple):
    event: Event
    rank: int
    peer: object = None
    tag: object = None


def deadlocks(events: list[Event], *, is_program: bool) -> Iterator[Problem]:
    """Only a whole program is blamed for a message that has no counterpart at all."""
    transfers = [each for each in events if each.kind in POINT_TO_POINT]
    if not transfers or any(each.kind is Kind.OPAQUE for each in events):
        return
    guessed = any(each.guard and Mark.GUESS in each.guard.marks for each in transfers)
    if guessed or len({each.conditions for each in transfers}) > 1:
        return
    if not all(each.arguments and each.members == ALL for each in transfers):
        return
    if not is_program and any(map(_names_itself, transfers)):
        return  # The function is one side's, and its callers choose the ranks.
    played = [
        each
        for each in events
        if each in transfers
        or (
            (each.kind is Kind.COLLECTIVE and each.members == each.mask == ALL and each.blocks)
            and each.conditions == transfers[0].conditions
        )
    ]
    # It may be written for either size of job, so it has to be stuck in each that it runs in.
    outcomes = [o for world in worlds.WORLDS if (o := _play(played, world)) is not None]
    if not outcomes or not all(outcomes):
        return
    stuck = outcomes[0]
    first = next(step for step in stuck.values() if step.event.kind in POINT_TO_POINT)
    other = stuck.get(first.peer) if isinstance(first.peer, int) else None
    site = first.event.guarded or first.event.trail[-1]
    waits = f"Rank {first.rank} waits in {first.event.label} for "
    waits += "any rank" if first.peer is None else f"rank {first.peer}"
    notes = diagnosis.path(first.event, site)
    if other is not None:
        message = f"{waits}, which is itself waiting in {other.event.label}"
        notes += ((f"Rank {other.rank} waits here", other.event.trail[-1]),)
    elif is_program:
        message = f"{waits}, which never makes the matching call"
    else:
        return
    yield Problem("p2p-deadlock", site, message, notes, first.event.trail[0])


def _names_itself(transfer: Event) -> bool:
    peers = dict(transfer.arguments)["peer"]
    return transfer.mask == ALL and any(map(eq, peers, worlds.GLOBAL))


def _play(events: list[Event], world: int) -> dict[int, _Step] | None:
    """The step at which each rank is stuck. None if the program is not for a job of this size."""
    lanes = list(worlds.lanes_of(world))
    queues: list[list[_Step]] = [[] for _ in lanes]
    for event in events:
        arguments = dict(event.arguments) if event.kind in POINT_TO_POINT else {}
        for rank, lane in enumerate(lanes):
            if event.mask >> lane & 1:
                step = _Step(event, rank, *(each[lane] for each in arguments.values()))
                if step.peer is not None and step.peer not in range(len(lanes)):
                    return None
                queues[rank].append(step)
    if not any(step.event.kind in POINT_TO_POINT for queue in queues for step in queue):
        return None
    posted: list[_Step] = []
    while _advance(queues, posted):
        pass
    return {queue[0].rank: queue[0] for queue in queues if queue and _is_stuck(queues)}


def _is_stuck(queues: list[list[_Step]]) -> bool:
    return any(queue and queue[0].event.kind in POINT_TO_POINT for queue in queues)


def _advance(queues: list[list[_Step]], posted: list[_Step]) -> bool:
    for queue in queues:
        if queue and not queue[0].event.blocks:
            posted.append(queue.pop(0))
            return True
    heads = [queue[0] for queue in queues if queue]
    if len(heads) == len(queues) and all(step.event.kind is Kind.COLLECTIVE for step in heads):
        for queue in queues:
            queue.pop(0)
        return True
    ready = [*posted, *heads]
    for send in (step for step in ready if step.event.kind is Kind.SEND):
        for receive in ready:
            if _pairs(send, receive):
                for step in (send, receive):
                    (posted if step in posted else queues[step.rank]).remove(step)
                return True
    return False


def _pairs(send: _Step, receive: _Step) -> bool:
    return (
        receive.event.kind is Kind.RECEIVE
        and send.peer == receive.rank
        and receive.peer in (None, send.rank)
        and (send.tag == receive.tag or UNSURE in (send.tag, receive.tag))
    )
