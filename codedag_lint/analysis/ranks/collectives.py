"""The calls of torch.distributed: the events that they are, and what they leave in variables."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis.arguments import by_name
from codedag_lint.analysis.distributed.signatures import SIGNATURES
from codedag_lint.analysis.ranks import shapes, worlds
from codedag_lint.analysis.ranks.events import Event, Kind, Problem
from codedag_lint.analysis.ranks.expressions import Expressions
from codedag_lint.analysis.ranks.habits import keeps_results
from codedag_lint.analysis.ranks.operators import item
from codedag_lint.analysis.ranks.overwriting import synchronise
from codedag_lint.analysis.ranks.state import TURN
from codedag_lint.analysis.ranks.things import Given
from codedag_lint.analysis.ranks.values import (
    GLOBAL_RANK,
    LOCAL_RANK,
    OWN_INDEX,
    UNKNOWN,
    WORLD_SIZE,
    Group,
    Mark,
    Value,
    computed,
    constant,
    sequence,
)
from codedag_lint.analysis.ranks.worlds import ALL, COUNT, UNSURE, Lanes
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import ROOT, Api

#: The beginnings of the names of the collectives whose output is the same on every rank.
_AGREEING = ("all_reduce", "broadcast", "all_gather", "_all_gather")
_ALWAYS_TRUE = ("is_available", "is_initialized")
_DEFAULTS = {"op": "SUM", "dst": 0, "src": 0}


class _Call:
    """A call's arguments, by parameter."""

    def __init__(self, name: str, node: ast.Call, given: Given) -> None:
        self.name = name
        self.parameters, output, shaped = SIGNATURES[name]
        self.nodes = by_name(node, self.parameters)
        self.values = {
            parameter: value
            for index, parameter in enumerate(self.parameters)
            if (value := given.get(index, parameter))
        }
        self.target = self.nodes.get(output)
        self.output = self.values.get(output, UNKNOWN)
        self.shaped = self.values.get(shaped, UNKNOWN)


def distributed_call(state: Expressions, node: ast.Call, api: Api, given: Given) -> Value:
    owner, _, name = api.name.rpartition(".")
    if api.participation == "group-lifecycle":
        return _lifecycle(state, node, name, given)
    if api.participation not in ("collective", "p2p"):
        return _query(name, given) if owner == ROOT else UNKNOWN
    if owner != ROOT or name not in SIGNATURES or name == "batch_isend_irecv":
        return _other(state, node, api, given)
    call = _Call(name, node, given)
    event = _in_group(state, Event(Kind.COLLECTIVE, name, (state.site(node),)), call, given)
    if api.participation == "p2p":
        event = _point_to_point(event, call, given)
        is_waited = getattr(state.scope.parents.get(node), "attr", "") == "wait"
        state.emit(event._replace(blocks=event.blocks or is_waited))
    else:
        state.emit(event._replace(arguments=tuple(_agreed(call, given))))
        _check_shape(state, event, call)
    first = call.nodes.get(call.parameters[0])
    if name.startswith(_AGREEING) and call.target:
        synchronise(state, call.target)
    elif (api.participation == "p2p" or name.startswith("scatter")) and first:
        # Ranks often share a decision this way, so nothing is known of what arrives.
        synchronise(state, first)
    return UNKNOWN


def _other(state: Expressions, node: ast.Call, api: Api, given: Given) -> Value:
    """A functional collective, a method of a group, or another with a signature of its own."""
    name = api.name.rpartition(".")[2]
    if api.participation == "p2p":
        state.emit(Event(Kind.SEND, name, (state.site(node),), members=None, blocks=False))
        return UNKNOWN
    groups = [each.thing for each in given.everything if isinstance(each.thing, Group)]
    named = [value for key, value in given.keywords if "group" in key or key == "no_dist"]
    plain = len(given.positional) < 2 and not named and api.form != "method"
    members = groups[0].members if groups else ALL if plain else None
    written = "a group" if members is None and not groups and api.form != "method" else ""
    state.emit(Event(Kind.COLLECTIVE, name, (state.site(node),), members, written))
    first = given.positional[0] if given.positional else UNKNOWN
    return Value(graph=first.graph)


def _query(name: str, given: Given) -> Value:
    if name in _ALWAYS_TRUE:
        return constant(True)
    if name == "get_node_local_rank":
        return LOCAL_RANK
    if name not in ("get_rank", "get_world_size"):
        return UNKNOWN
    members = members_of(given.get(0, "group"))
    if members == ALL:
        return GLOBAL_RANK if name == "get_rank" else WORLD_SIZE
    if name == "get_world_size":
        return Value(marks=Mark.WORLD)
    if members is None:
        return Value(worlds.GLOBAL, Mark.GROUP | Mark.GUESS)
    ranks: list[object] = [-1] * COUNT
    for world in worlds.WORLDS:
        for index, lane in enumerate(worlds.lanes_of(members & world)):
            ranks[lane] = index
    return Value(tuple(ranks), Mark.GROUP)


def members_of(group: Value | None) -> int | None:
    if group is None:
        return ALL
    if isinstance(group.thing, Group):
        return group.thing.members
    return ALL if group.lanes == (None,) * COUNT else None


def _in_group(state: Expressions, event: Event, call: _Call, given: Given) -> Event:
    group = call.values.get("group")
    if group is None and not given.complete:
        return event._replace(members=None)
    members = members_of(group)
    may_be_default = members is None and group is not None and group.thing is None
    written = call.nodes.get("group") if may_be_default else None
    return event._replace(members=members, group_text=state.site(written).text if written else "")


def _lifecycle(state: Expressions, node: ast.Call, name: str, given: Given) -> Value:
    if name == "init_process_group":
        written = by_name(node, SIGNATURES[name].parameters)
        for parameter, value in (("rank", OWN_INDEX), ("world_size", WORLD_SIZE)):
            target = written.get(parameter)
            if isinstance(target, ast.Name | ast.Attribute) and not state.held(target).firm.lanes:
                state.assign(target, value)
    if name == "split_group":
        return _split(state, node, given)
    if not name.startswith("new_"):
        return UNKNOWN
    local = given.get(4, "use_local_synchronization")
    ranks = (given.get(0, "ranks") or constant(None)).firm
    if ranks.lanes and (given.get(7, "sort_ranks") or constant(True)).constant is not False:
        ranks = ranks._replace(lanes=computed(lambda e: e and tuple(sorted(e)), ranks).lanes)
    if local is None or local.constant is False:
        must_agree = name == "new_group" and not _may_differ(ranks, state.scope)
        agreed = (("ranks", ranks.lanes),) if ranks.lanes and must_agree else ()
        state.emit(Event(Kind.NEW_GROUP, name, (state.site(node),), arguments=agreed))
    if name != "new_group":
        return sequence([Value(thing=Group(None)), UNKNOWN])
    inside = computed(lambda rank, listed: listed is None or rank in listed, GLOBAL_RANK, ranks)
    known = inside.lanes is not None and UNSURE not in inside.lanes and not ranks.by_rank
    return Value(thing=Group(worlds.mask_of(inside.lanes or ()) if known else None))


def _may_differ(ranks: Value, scope: Scope) -> bool:
    """Groups of one may share a name, and a group that is kept may have been made before."""
    return Value(ranks.lengths).constant == 1 or keeps_results(scope.host)


def _split(state: Expressions, node: ast.Call, given: Given) -> Value:
    """All ranks of the parent group have to call it, with the same parts."""
    parent = given.get(0, "parent_pg")
    parts = (given.get(1, "split_ranks") or UNKNOWN).firm.lanes
    event = Event(
        Kind.NEW_GROUP,
        "split_group",
        (state.site(node),),
        members_of(parent) if parent or given.complete else None,
        arguments=(("split_ranks", parts),) if parts else (),
    )
    state.emit(event)
    return Value(thing=Group(None))


def _point_to_point(event: Event, call: _Call, given: Given) -> Event:
    sends = "send" in event.operation
    peer = call.values.get("dst" if sends else "src", constant(None) if given.complete else UNKNOWN)
    relative = any(key.startswith("group_") for key, _ in given.keywords)
    known = None if Mark.GUESS in peer.marks or relative else peer.firm.lanes
    tag = call.values.get("tag", constant(0)).firm.lanes or (UNSURE,) * COUNT
    return event._replace(
        kind=Kind.SEND if sends else Kind.RECEIVE,
        arguments=(("peer", known), ("tag", tag)) if known else (),
        blocks=not event.operation.startswith("i"),
    )


def _agreed(call: _Call, given: Given) -> Iterator[tuple[str, Lanes]]:
    keywords = dict(given.keywords)
    for name, default in _DEFAULTS.items():
        relative = keywords.get(f"group_{name}")
        # Only in the default group is a rank within the group the global one.
        is_comparable = relative is None or members_of(call.values.get("group")) == ALL
        if name in call.parameters and given.complete and is_comparable:
            value = (call.values.get(name) or relative or constant(default)).firm
            # None stands for the default, or for a rank within the group.
            if value.lanes and None not in value.lanes and Mark.GUESS not in value.marks:
                yield name, value.lanes
    tensor = call.shaped
    if tensor.dtype:
        yield "dtype", tensor.dtype
    if tensor.shape and not tensor.ragged and not _sized_for_each(call):
        yield "shape", tensor.shape


def _sized_for_each(call: _Call) -> bool:
    """NCCL can gather tensors of different sizes, if the list has each rank's own."""
    if "all_gather" not in call.name:
        return False
    outputs = call.output
    return bool(outputs.fields) and not item(outputs).ragged and item(outputs).lengths is None


def _check_shape(state: Expressions, event: Event, call: _Call) -> None:
    tensor = call.shaped
    wrong = shapes.clash(tensor.shape, state.active) if tensor.ragged else ""
    if Mark.RAGGED in tensor.marks and state.active == ALL:
        wrong = "needs one shape on all ranks, but this one's length differs by rank"
    is_list = event.operation == "all_gather"
    unsure = _sized_for_each(call) or (is_list and not call.output.fields)
    if wrong and event.members == ALL and TURN not in state.within and not unsure:
        state.problems.append(Problem("shape-mismatch", event.trail[0], f"{event.label} {wrong}"))
