"""Finds ranks that share a GPU, and GPUs that their node does not have."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codedag_lint.reporting.simulation import rank_list
from codedag_lint.reporting.terminal import counted
from codedag_lint.simulator.cluster import events
from codedag_lint.simulator.cluster.events import Choice
from codedag_lint.simulator.job import Cluster
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.outcome import Problem
from codedag_lint.simulator.wording import (
    MAX_GROUPS,
    Note,
    grouped,
    last_matches,
    named,
    notes_at,
    problem,
)

_BINDING = (events.MODEL, events.COLLECTIVE, events.BOUND)
_VERBS = {
    events.SET_DEVICE: "selects {} here",
    events.DATA: "puts data on {} here",
    events.MODEL: "has a DDP model on {}",
    events.BOUND: "binds a group to {} here",
    events.COLLECTIVE: "communicates from {} here",
    events.OBJECTS: "sends objects through the current device, {}, here",
    events.HIDDEN: "asks for {} here",
}


class _Use(NamedTuple):
    member: Member
    choice: Choice


def _choices(member: Member, *ways: str) -> list[Choice]:
    return [each for each in member.events if isinstance(each, Choice) and each.how in ways]


def _devices(member: Member, *ways: str) -> set[int]:
    return {choice.device for choice in _choices(member, *ways)}


def _homes(member: Member) -> set[int]:
    """A rank may put the odd tensor anywhere, but it must communicate from a GPU of its own."""
    objects = () if _devices(member, events.BOUND) else (events.OBJECTS,)
    if bound := _devices(member, *_BINDING, *objects):
        return bound
    used = _devices(member, events.DATA) or _devices(member, events.SET_DEVICE)
    return used if len(used) == 1 else set()


def _uses(members: Sequence[Member], device: int) -> list[_Use]:
    """The first one in each way, and the earliest first."""
    return [
        _Use(member, choice)
        for member in members
        for choice in _choices(member, *_VERBS)
        if choice.device == device
    ]


def _gpus(devices: set[int]) -> str:
    return f"GPU{'s' * (len(devices) > 1)} {rank_list(devices)}"


def _notes(uses: Sequence[_Use]) -> Iterator[Note]:
    for side in grouped(uses, lambda use: (use.choice.how, use.choice.site.lines))[:MAX_GROUPS]:
        _, how, site = side[0].choice
        verb = _VERBS[how].format(_gpus({use.choice.device for use in side}))
        yield from notes_at(site, named((use.member for use in side), verb))


def _shared(nodes: Sequence[Sequence[Member]], per_node: int) -> Iterator[Problem]:
    crowds: list[tuple[int, list[Member]]] = []
    for node in nodes:
        homes = {member: _homes(member) for member in node}
        used = set[int]().union(*homes.values())
        # A launcher that starts more ranks than the node has GPUs leaves them no choice.
        for device in sorted(used) if len(node) <= per_node or len(used) < per_node else ():
            crowd = [member for member in node if device in homes[member]]
            if len(crowd) > 1:
                crowds.append((device, crowd))
    if crowds:
        device, crowd = crowds[0]
        uses = [use for index, some in crowds for use in _uses(some, index)]
        others = [member for _, some in crowds[1:] for member in some]
        message = f"{named(crowd)} use the same device, GPU {device} of their node"
        if others:
            message += f"; {named(others)} share devices too"
        # The last of them is the one that has strayed, where the first is rightly on GPU 0.
        site = _uses(crowd[-1:], device)[0].choice.site
        yield problem("shared-device", message, site, _notes(uses), last_matches(crowd))


def _capacity(first: Sequence[Member], per_node: int) -> int:
    """A GPU for each rank, unless the first node's ranks show that the script expects more."""
    listed = [device + 1 for member in first for device in _devices(member, events.LISTED)]
    used = [_devices(member, events.DATA) for member in first]
    each = min(map(len, used))
    is_split = sum(map(len, used)) == len(set[int]().union(*used))
    return max(per_node, len(first) * (max(each, 1) if is_split else 1), *listed)


def _missing(world: Sequence[Member], capacity: int) -> Iterator[Problem]:
    firsts = []
    for member in world:
        choices = _choices(member, *_VERBS)
        absent = (each for each in choices if each.how == events.HIDDEN or each.device >= capacity)
        if choice := next(absent, None):
            firsts.append(_Use(member, choice))
    for side in grouped(firsts, lambda use: use.choice.site.lines[:1])[:MAX_GROUPS]:
        members, (_, how, site) = [use.member for use in side], side[0].choice
        asked = named(members, f"asks for {_gpus({use.choice.device for use in side})}")
        message = f"{asked}, but a node has {counted(capacity, 'GPU')}, numbered from 0"
        if how == events.HIDDEN:
            message = f"{asked}, but `CUDA_VISIBLE_DEVICES` has too few entries for that"
        elif all(use.choice.device == use.member.label for use in side):
            message += ": use the local rank, not the global one"
        yield problem("missing-device", message, site, _notes(side), last_matches(members))


def problems(cluster: Cluster, world: Sequence[Member]) -> Iterator[Problem]:
    nodes = grouped(world, lambda member: member.origin // cluster.per_node)
    yield from _missing(world, cluster.gpus or _capacity(nodes[0], cluster.per_node))
    yield from _shared(nodes, cluster.per_node)
